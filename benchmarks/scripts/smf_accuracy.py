"""SMF's held-out accuracy: `python -m benchmarks.scripts.smf_accuracy`.

At the default `xi` and `C`, and at 1, on data that did not choose them; then against PCA and NMF.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, load_iris
from tabulate import tabulate

import stepbench as sb
from benchmarks.peers.inputs import simulated_genes
from stepbench.catalog.trials import prepare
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
    yield "Simulated genes, 60 x 5,000", simulated_genes(5000, 400) | {"rank": 2}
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


def accuracy(problem: sb.Problem, solver: str, seed: int, iterations: int) -> float:
    trial = prepare(problem, solver, seed=seed)
    return trial.problem.measure(trial.after(iterations).point)["accuracy"]


def cross_validated(solver: str, **options: Any) -> float:
    problem = sb.problem("smf", folds=FOLDS, **options)
    return float(np.mean([accuracy(problem, solver, fold, ITERATIONS) for fold in range(FOLDS)]))


def against_factoring_first() -> Iterator[list[str]]:
    baselines = [(f"sklearn-{name}logistic", "scale=centre") for name in ("", "pca-", "nmf-")]
    descents = [
        ("adaptive-bcd", f"scale={scale},xi={xi}")
        for scale in ("centre", "none")
        for xi in (0.001, 0.01, 0.1)
    ]
    lifted = [
        ("lpgd[constants=theory]", f"scale=spectral,xi={xi},ridge={xi},intercept={intercept}")
        for intercept in ("false", "true")
        for xi in (0.01, 1)
    ]
    for solver, options in baselines + descents + lifted:
        spec = f"smf-mnist[{options},folds=5,threshold=0.5,start=svd]"
        scores = [
            accuracy(sb.problem(spec, data_seed=seed), solver, seed, 500) for seed in range(10)
        ]
        error = np.std(scores, ddof=1) / len(scores) ** 0.5
        yield [f"`{solver}`", f"`{options}`", f"{np.mean(scores):.2f} ± {error:.2f}"]


if __name__ == "__main__":
    rows = [
        [name, *(cross_validated(solver, xi=xi, **options) for solver, xi in COLUMNS)]
        for name, options in inputs()
    ]
    header = ["Data", "`adaptive-bcd`", "With `xi=1`", "`sklearn-logistic`", "With `C=1`"]
    print(tabulate(rows, header, "github", floatfmt=".2f"), end="\n\n")
    print(tabulate(against_factoring_first(), ["Solver", "Options", "Accuracy"], "github"))
