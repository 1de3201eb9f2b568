"""Logistic regression with an l1 penalty against LIBLINEAR and skglm, to an objective gap of 1e-6.

The solver was tuned on none of these inputs. skglm gets the data by columns, off the clock.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.datasets import load_digits
from sklearn.preprocessing import PolynomialFeatures, scale

import stepbench as sb
from benchmarks.peers.inputs import described, zipf_counts
from benchmarks.peers.logistic_inputs import Input, planted
from benchmarks.peers.race import Heat, race, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import contenders, value_at_gap
from stepbench.core.points import Array
from stepbench.problems.datasets import breast_cancer
from stepbench.reference_solvers.lasso.outside_skglm import by_columns, fit_columns

_GAP, _MOST_ITERATIONS = 1e-6, 128
#: Of the least l1 at which zero is the minimum.
_SHARES = (0.1, 0.01)


def inputs() -> Iterator[Input]:
    """The tumours and the digits are real; the others are simulated."""
    tumours, diagnoses = breast_cancer()
    yield Input("tumours, standardized", scale(tumours), diagnoses)
    pixels, digits = load_digits(return_X_y=True)
    pairs = PolynomialFeatures(include_bias=False).fit_transform(pixels[:800] / 16)
    yield Input("small digits, with products", pairs, digits[:800] < 5)
    rng = np.random.default_rng(2)
    walks = scale(rng.standard_normal((1500, 300)).cumsum(axis=1))
    yield planted("correlated", walks + 0.3 * rng.standard_normal(walks.shape), rng)
    shared = rng.standard_normal((200, 10)) @ rng.standard_normal((10, 10_000))
    yield planted("like genes", shared + 3 * rng.standard_normal(shared.shape), rng)
    yield planted("narrow", rng.standard_normal((40_000, 25)), rng)
    yield planted("long texts", zipf_counts(3000, 30_000, 200, rng), rng)
    levels = rng.zipf(1.5, (15_000, 12)) % 200 + 200 * np.arange(12)
    entries = (
        np.ones(levels.size),
        levels.ravel().astype(np.int32),
        12 * np.arange(15_001, dtype="i"),
    )
    yield planted("one-hot", scipy.sparse.csr_array(entries, (15_000, 2400)), rng)


def _heat(given: Input, share: float) -> Heat:
    signs = np.where(given.labels == given.labels[0], 1.0, -1.0)
    l1 = share * abs(given.data.T @ signs).max() / (2 * len(signs))
    problem = sb.problem("logistic", data=given.data, labels=signs, l1=l1)
    columns = by_columns(given.data)

    def skglm(problem: Any, start: Array, iterations: int, seed: int, *, method: Any) -> Array:
        return fit_columns(problem, columns, start, iterations, method)

    best = sb.solve(problem, "prox-newton", iterations=_MOST_ITERATIONS, tolerance=1e-9)
    assert best.status == "converged"
    target = value_at_gap(trial(problem, "prox-newton", 0), _GAP, best.rows[-1]["objective"])
    peers = [
        sb.solver(sb.black_box(skglm), method=method, label=f"skglm {method}")
        for method in ("prox-newton", "anderson-cd")
    ]
    ours = contenders(problem, ["prox-newton"], 0, target, _MOST_ITERATIONS)[0]
    return race(ours, contenders(problem, ["liblinear", *peers], 0, target, _MOST_ITERATIONS))


def main() -> None:
    rows = [
        (f"{described(given.name, given.data)}, l1 at {share:g}", [_heat(given, share)])
        for given in inputs()
        for share in _SHARES
    ]
    report("L1 logistic regression: prox-newton against the faster of skglm and LIBLINEAR", rows, 1)
