"""`sag` and `miso-mu` against scikit-learn and Cyanure, to an objective gap of 1e-6.

Cyanure's column appears if it is installed: `pip install cyanure`.
"""

import importlib.util
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.optimize
import sklearn.linear_model  # noqa: F401  # loaded now, so that its threads get limited

import stepbench as sb
from benchmarks.peers.race import Heat, race, trial
from benchmarks.peers.report import report
from stepbench.points import Array
from stepbench.stepping import Trial
from stepbench.tracking import TargetMissed, iterations_to_target

_GAP = 1e-6
_MOST_EPOCHS = 400
# Every input has rows of norm near 1. `ridge` is a multiple of 1 / samples.
_INPUTS = [
    ("tall", "logistic-synthetic[samples=30000,features=128]", 30_000),
    ("wide", "logistic-synthetic[samples=1000,features=4000]", 1000),
    ("sparse", "logistic-synthetic[samples=20000,features=40000,density=0.001]", 20_000),
    ("MNIST", "logistic-mnist", 5000),
]


def fit_cyanure(problem: Any, start: Array, epochs: int, seed: int, *, solver: str) -> Array:
    """From zero, as all these runs start. Its duality gap, which costs a pass, is never taken."""
    from cyanure.estimators import Classifier

    model = Classifier(
        loss="logistic", penalty="l2", fit_intercept=False, lambda_1=problem.ridge, solver=solver,
        tol=0, max_iter=epochs, duality_gap_interval=10**6, verbose=False, n_threads=1,
        random_state=seed,
    )  # fmt: skip
    data = scipy.sparse.csr_matrix(problem.data) if problem.is_sparse else problem.data
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.ravel(model.fit(data, problem.labels).coef_)


def _target(problem: Any) -> float:
    start = np.zeros(problem.data.shape[1])
    best = scipy.optimize.minimize(
        problem.objective, start, jac=problem.gradient, hessp=problem.hessian_product,
        method="trust-ncg", options={"gtol": 1e-9},
    ).fun  # fmt: skip
    return best + _GAP * (problem.objective(start) - best)


def _entrant(problem: Any, solver: object, target: float) -> tuple[Trial, int | None]:
    entrant, epoch = trial(problem, solver, seed=0), problem.components
    try:
        return entrant, iterations_to_target(entrant, target, _MOST_EPOCHS * epoch, epoch)
    except TargetMissed:
        return entrant, None


def _heats() -> Iterator[tuple[str, dict[str, Heat]]]:
    for name, spec, samples in _INPUTS:
        for strength, ridge in [("strong", 10 / samples), ("weak", 0.1 / samples)]:
            iid, reshuffled = (
                sb.problem(spec, ridge=ridge, sampler=s) for s in ("iid", "reshuffle")
            )
            target = _target(iid)
            sag, miso_mu = _entrant(iid, "sag", target), _entrant(reshuffled, "miso-mu", target)
            sklearn = [_entrant(iid, solver, target) for solver in ("sklearn-sag", "sklearn-saga")]
            heats = {
                "sag against scikit-learn": race(sag, sklearn),
                "reshuffled miso-mu against scikit-learn": race(miso_mu, sklearn),
            }
            if importlib.util.find_spec("cyanure"):
                box = sb.black_box(fit_cyanure, in_epochs=True)
                settings = [sb.solver(box, solver=s, label=s) for s in ("miso", "catalyst-miso")]
                cyanure = [_entrant(iid, setting, target) for setting in settings]
                heats["reshuffled miso-mu against Cyanure"] = race(miso_mu, cyanure)
                heats["i.i.d. miso-mu against Cyanure"] = race(
                    _entrant(iid, "miso-mu", target), cyanure
                )
            yield "{}, {} x {}, {} ridge".format(name, *iid.details()["shape"], strength), heats


def main() -> None:
    inputs = list(_heats())
    for title in inputs[0][1]:
        report(f"Logistic regression: {title}", [(name, [heats[title]]) for name, heats in inputs])
