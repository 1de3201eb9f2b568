"""`newton-cg-rpcholesky` and `rlqn` against SciPy and scikit-learn, to a gap of 1e-10.

SciPy gets the best of linear CG, `lstsq`, Newton-CG, three trust-region methods and L-BFGS-B, on
the problem's own cached operations. "All peers" adds scikit-learn's Cholesky solvers and its
Newton-CG, which get the data itself. Every run starts from zero, so a seed changes only our
pivots; `rlqn` runs on one, and on inputs of up to 600,000 entries. The optimum of a logistic
problem is the best value of `newton`.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes, load_digits, load_sample_image
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures, minmax_scale, scale

import stepbench as sb
from benchmarks.peers.race import BEATEN, Entrant, Heat, fewest_iterations, race, trial
from benchmarks.peers.report import report
from benchmarks.peers.screening import finalists, screen
from benchmarks.peers.specialists import LSTSQ, SCIKIT_LEARN
from benchmarks.peers.targets import against_known, contenders, seconds_of, value_at_gap
from stepbench.problems.datasets import breast_cancer, mnist
from stepbench.problems.smooth.least_squares import LeastSquares, least_squares

_GAP = 1e-10
_FAST = "newton-cg-rpcholesky"
_SEEDS = 3
_BUDGET = 2**14
_OUR_BUDGET = 100
_ON_NUMPY = ["scipy-trust-ncg", "scipy-newton-cg"]
_ON_LAPACK = ["scipy-lbfgs[memory=50]", "scipy-lbfgs", "scipy-trust-krylov", "scipy-trust-exact"]
# Beyond this order, one dense factorization outlasts the other methods' whole runs.
_LARGEST_DENSE = 1000
_LARGEST_FOR_RLQN = 600_000


def _simulated(samples: int, features: int, conditioning: float, **shape: Any) -> sb.Problem:
    spectrum = ", ".join(f"{name} {value}" for name, value in shape.items())
    label = f"least squares, simulated, {spectrum}, conditioning {conditioning:.0e}"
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
    # No solver was tuned to the inputs from here on.
    yield _simulated(900, 700, 1e10, rank=28)
    yield _simulated(250, 2500, 1e7, spectrum="cluster", rank=15)
    pixels = load_sample_image("china.jpg").reshape(-1, 3) / 255
    places = rng.choice(len(pixels), 3000)
    kernel = rbf_kernel(pixels[places], pixels[places[:400]], gamma=2)
    yield _logistic("upper half of a photograph by colour", kernel, places < len(pixels) / 2, 1e-8)


def _full_rank() -> Iterator[sb.Problem]:
    yield _simulated(1000, 500, 10, spectrum="even")
    yield _least_squares("photograph", load_sample_image("china.jpg").mean(axis=2))
    images, digits = (part[::4] for part in mnist())
    yield _logistic("MNIST", images, digits < 5, 1e-3)


def _best_of_scipy(problem: Any, target: float) -> list[Entrant]:
    """Threads can slow SciPy's own LAPACK down, so the best method without it is always raced."""

    def minimizers(settings: list[str], rivals: list[Entrant]) -> list[Entrant]:
        limit = BEATEN * min(map(seconds_of, rivals), default=1.0)
        return [
            (run.entrant, fewest_iterations(run.entrant, target, run.calls["values"]))
            for run in finalists(screen(problem, settings, 0, target, limit))
        ]

    others = _ON_LAPACK[: None if problem.data.shape[1] <= _LARGEST_DENSE else -1]
    if problem.model == "logistic":
        found = minimizers(_ON_NUMPY, [])
        return found + minimizers(others, found)
    found = contenders(problem, [LSTSQ], 0, target, 1)
    limit = 3 * min(map(seconds_of, found), default=1.0)
    found += contenders(problem, ["scipy-linear-cg"], 0, target, _BUDGET, limit)
    return found + minimizers(_ON_NUMPY + others, found)


def _heats(problem: Any) -> dict[str, list[Heat]]:
    optimum = problem.optimum
    if optimum is None:
        optimum = sb.solve(problem, "newton", iterations=30, tolerance=1e-9).trace.objective.min()
    target = value_at_gap(trial(problem, _FAST, 0), _GAP, optimum)

    def ours(solver: str, seed: int = 0) -> Entrant:
        entrant = trial(problem, solver, seed)
        return entrant, fewest_iterations(entrant, target, _OUR_BUDGET)

    first, *others = (ours(_FAST, seed) for seed in range(_SEEDS))

    scipy = race(first, _best_of_scipy(problem, target))
    models = contenders(
        problem, SCIKIT_LEARN[problem.model], 0, target, 64, 2 * scipy[min(scipy)].peer
    )
    sklearn = race(first, models or [(first[0], None)])
    seeds = [scipy, *(against_known(entrant, scipy) for entrant in others)]
    heats = {
        f"{_FAST} against SciPy": seeds,
        f"{_FAST} against all peers": [_faster(heat, sklearn) for heat in seeds],
    }
    if math.prod(problem.data.shape) <= _LARGEST_FOR_RLQN:
        heats["rlqn against SciPy"] = [against_known(ours("rlqn"), scipy)]
    return heats


def _faster(heat: Heat, other: Heat) -> Heat:
    """Our times from the first, against the faster peer of the two."""
    return {
        threads: min(times, other[threads]._replace(ours=times.ours))
        for threads, times in heat.items()
    }


def _report(group: str, problems: Iterable[Any], target: float | None = None) -> None:
    heats = {"{}, {} x {}".format(one.name, *one.data.shape): _heats(one) for one in problems}
    for place, title in enumerate(next(iter(heats.values()))):
        rows = [(name, found[title]) for name, found in heats.items() if title in found]
        report(f"{group}: {title}", rows, None if place else target)


def main() -> None:
    _report("Low numerical rank", _low_rank(), 5)
    _report("Full rank", _full_rank())
