"""`auto` against outside solvers on least squares and logistic regression, to a gap of 1e-10.

SciPy's Newton-CG, three trust-region methods and L-BFGS-B get the problem's own cached operations.
On least squares there are also CG, LSQR, LSMR, `lstsq` and scikit-learn's Cholesky solver, and on
logistic regression the peers of that race. Every run starts from zero, so a seed changes only our
samples; `rlqn` runs on one, and on inputs of up to 600,000 entries. The optimum of a logistic
problem is the best value of `newton`.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes, load_digits, load_sample_image
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures, minmax_scale, scale

import stepbench as sb
from benchmarks.peers.inputs import described, photograph
from benchmarks.peers.logistic_peers import logistic_peers
from benchmarks.peers.race import BEATEN, Entrant, Heat, fewest_iterations, trial
from benchmarks.peers.report import report_auto
from benchmarks.peers.screening import finalists, screen
from benchmarks.peers.specialists import DIRECT, KRYLOV
from benchmarks.peers.targets import against_known, contenders, race_ours, seconds_of, value_at_gap
from stepbench.problems.datasets import breast_cancer, mnist
from stepbench.problems.smooth.least_squares import LeastSquares, least_squares

_GAP = 1e-10
_SEEDS = 3
_BUDGET = 2**14
_OUR_BUDGET = 100
_MINIMIZERS = ["trust-ncg", "newton-cg", "lbfgs[memory=50]", "lbfgs", "trust-krylov", "trust-exact"]
# Beyond this order, one dense factorization outlasts the other methods' whole runs.
_LARGEST_DENSE = 1000
_LARGEST_FOR_RLQN = 600_000


def _simulated(
    samples: int, features: int, conditioning: float, star: str = "", **shape: Any
) -> sb.Problem:
    spectrum = ", ".join(f"{name} {value}" for name, value in shape.items())
    label = f"least squares, simulated, {spectrum}, conditioning {conditioning:.0e}{star}"
    sizes = {"samples": samples, "features": features, "conditioning": conditioning}
    return sb.problem("least-squares", data_seed=1, label=label, **sizes, **shape)


def _least_squares(name: str, data: Any) -> sb.Problem:
    """On real data, with a simulated response that can be fitted exactly."""
    data = data / np.linalg.norm(data, 2)
    response = data @ np.random.default_rng(1).standard_normal(size := data.shape[1])
    return LeastSquares(name=f"least squares, {name}", size=size, data=data, response=response)


def _logistic(name: str, data: Any, labels: Any, ridge: float) -> sb.Problem:
    label = f"logistic, {name}, ridge {ridge:.0e}"
    return sb.problem("logistic", data=data, labels=labels, ridge=ridge, label=label)


def _low_rank() -> Iterator[sb.Problem]:
    yield _simulated(200, 500, 1e6, rank=20)
    yield _simulated(2000, 300, 1e7, rank=40)
    yield _simulated(1000, 2000, 1e8, rank=45)
    yield _simulated(300, 10000, 1e6, rank=30)
    yield _simulated(800, 1500, 1e8, spectrum="cluster", rank=40)
    yield _simulated(500, 1000, 1e10, spectrum="power")
    images, digits = load_digits(return_X_y=True)
    yield _logistic("8 x 8 digits", images / 16, digits % 2, 1e-6)
    rng = np.random.default_rng(1)
    data = least_squares(samples=4000, features=500, rank=40).data
    labels = 30 * data @ rng.standard_normal(500) > rng.logistic(size=4000)
    yield _logistic("simulated, rank 40", data, labels, 1e-12)
    yield _simulated(80, 150, 1e8, rank=10)
    yield _simulated(2500, 700, 1e9, rank=90)
    colours = rng.permutation(load_sample_image("flower.jpg").reshape(-1, 3))[:2000] / 255
    yield _least_squares(
        "kernel of a photograph's colours", rbf_kernel(colours, colours[:600], gamma=1)
    )
    tumours, diagnoses = breast_cancer()
    kernel = rbf_kernel(scale(tumours), gamma=1e-3)
    yield _logistic("kernel of breast cancer data", kernel, diagnoses, 1e-7)
    images, digits = (part[::2] for part in mnist())
    axes = np.linalg.eigh(images.T @ images)[1][:, -50:]
    yield _logistic("MNIST cut to rank 50", images @ axes @ axes.T, digits < 5, 1e-8)
    patients = load_diabetes().data[:, [0, 2, 3]]
    powers = PolynomialFeatures(8).fit_transform(minmax_scale(patients))
    yield _least_squares("polynomials of diabetes data", powers)
    # No solver was tuned to the inputs with a star.
    yield _simulated(900, 700, 1e10, " *", rank=28)
    yield _simulated(250, 2500, 1e7, " *", spectrum="cluster", rank=15)
    pixels = load_sample_image("china.jpg").reshape(-1, 3) / 255
    places = rng.choice(len(pixels), 3000)
    kernel = rbf_kernel(pixels[places], pixels[places[:400]], gamma=2)
    is_upper = places < len(pixels) / 2
    yield _logistic("upper half of a photograph by colour *", kernel, is_upper, 1e-8)


def _full_rank() -> Iterator[sb.Problem]:
    yield _simulated(1000, 500, 10, spectrum="even")
    yield _least_squares("photograph", photograph("china"))
    images, digits = (part[::4] for part in mnist())
    yield _logistic("MNIST", images, digits < 5, 1e-3)
    yield _simulated(350, 1400, 300, " *", spectrum="even")
    yield _simulated(1500, 600, 1e8, " *", spectrum="power")
    yield _least_squares("MNIST *", mnist()[0][2::3])
    tumours, diagnoses = breast_cancer()
    pairs = PolynomialFeatures(2).fit_transform(minmax_scale(tumours))
    yield _logistic("products of breast cancer measurements *", pairs, diagnoses, 1e-4)


def _peers(problem: Any, target: float) -> list[Entrant]:
    """Each group gets the time that the best so far has taken, and a margin."""
    found: list[Entrant] = []

    def limit() -> float:
        return BEATEN * min(map(seconds_of, found), default=1.0)

    features = problem.data.shape[1]
    if problem.model == "least-squares":
        found += contenders(problem, DIRECT, 0, target, 1)
        found += contenders(problem, KRYLOV, 0, target, _BUDGET, limit())
    names = [f"scipy-{name}" for name in _MINIMIZERS[: None if features <= _LARGEST_DENSE else -1]]
    found += [
        (run.entrant, fewest_iterations(run.entrant, target, run.calls["values"]))
        for run in finalists(screen(problem, names, 0, target, limit()))
    ]
    if problem.model == "logistic":
        found += contenders(problem, logistic_peers(features), 0, target, _BUDGET, limit())
    return found


def _heats(problem: Any) -> list[dict[str, Heat]]:
    optimum = problem.optimum
    if optimum is None:
        optimum = sb.solve(problem, "newton", iterations=30, tolerance=1e-9).trace.objective.min()
    target = value_at_gap(trial(problem, "auto", 0), _GAP, optimum)
    ours = ["auto", "newton-cg-rpcholesky"]
    ours += ["rlqn"] * (math.prod(problem.data.shape) <= _LARGEST_FOR_RLQN)
    heats = [race_ours(problem, ours, 0, target, _OUR_BUDGET, _peers(problem, target))]
    for seed in range(1, _SEEDS):
        entrant = trial(problem, "auto", seed)
        needed = fewest_iterations(entrant, target, _OUR_BUDGET)
        heats.append({"auto": against_known((entrant, needed), heats[0]["auto"])})
    return heats


def main() -> None:
    problems: Iterator[Any] = chain(_low_rank(), _full_rank())
    rows = ((described(one.name, one.data), _heats(one)) for one in problems)
    report_auto("Least squares and Newton", rows, target=2)
