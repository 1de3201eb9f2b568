"""Held-out accuracy at the default `xi` and `C`, and at 1, on data that did not choose them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, load_iris
from tabulate import tabulate

import stepbench as sb
from benchmarks.scripts.smf_findings import final
from stepbench.problems.datasets import mnist
from stepbench.problems.supervised.text import simulate_corpus

FOLDS, ITERATIONS = 5, 200
COLUMNS = [
    ("adaptive-bcd", "auto"),
    ("adaptive-bcd", 1),
    ("sklearn-logistic", "auto"),
    ("sklearn-logistic[C=1]", "auto"),
]


def inputs() -> Iterator[tuple[str, dict[str, Any]]]:
    rng, ill = np.random.default_rng(11), np.arange(60) < 30
    genes = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 5000)) + rng.normal(size=(60, 5000))
    genes[ill, :400] += 1
    yield "Simulated genes, 60 x 5,000", {"data": genes, "labels": ill, "rank": 2}
    images, digits = mnist()
    pair = np.isin(digits, (4, 9))
    both = {"data": images[pair], "labels": digits[pair], "rank": 2}
    yield "MNIST 4s and 9s, `scale=spectral`", both | {"scale": "spectral"}
    yield "The same, unscaled pixels from 0 to 255", both | {"data": 255 * images[pair]}
    data, labels = load_digits(return_X_y=True)
    small = {"data": data, "labels": labels % 2, "rank": 2, "scale": "centre"}
    yield "scikit-learn's digits, odd or even, centred", small
    data, labels = load_iris(return_X_y=True)
    yield "Iris in metres", {"data": data / 100, "labels": labels, "rank": 2}
    counts, labels, _ = simulate_corpus(1000, 400, 0, positives=0.5, seed=11)
    yield "Simulated word counts", {"data": counts, "labels": labels, "rank": 3}


def accuracy(solver: str, **options: Any) -> float:
    problem = sb.problem("smf", folds=FOLDS, **options)
    scores = [final(problem, solver, fold, ITERATIONS)["accuracy"] for fold in range(FOLDS)]
    return float(np.mean(scores))


if __name__ == "__main__":
    rows = [
        [name, *(accuracy(solver, xi=xi, **options) for solver, xi in COLUMNS)]
        for name, options in inputs()
    ]
    header = ["Data", "`adaptive-bcd`", "With `xi=1`", "`sklearn-logistic`", "With `C=1`"]
    print(tabulate(rows, header, "github", floatfmt=".2f"))
