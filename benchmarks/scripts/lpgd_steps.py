"""The gap that `lpgd` leaves at its default step, beside the best constant step of a grid."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.datasets import load_digits, load_wine
from tabulate import tabulate

import stepbench as sb
from benchmarks.peers.inputs import simulated_genes
from stepbench.catalog.trials import prepare
from stepbench.reference_solvers.supervised.lifting import Lifting
from stepbench.tracking.case import objective_after

ITERATIONS = 40
SPECS = [
    "smf-mnist[xi=10]",
    "smf-mnist[xi=0.1]",
    "smf-mnist[samples=90,model=h]",
    "smf-cancer",
    "smf-cancer[model=h]",
    "smf-synthetic",
]


def inputs() -> Iterator[tuple[str, sb.Problem]]:
    for spec in SPECS:
        yield f"`{spec}`", sb.problem(spec)
    yield "Simulated genes, 60 x 2,000", sb.problem("smf", rank=2, **simulated_genes(2000, 200))
    data, labels = load_wine(return_X_y=True)
    wine = sb.problem("smf", data=data, labels=labels, rank=2, xi=1, scale="standard")
    yield "Wine, standardized, `xi=1`", wine
    data, labels = load_digits(return_X_y=True)
    for model in "wh":
        digits = sb.problem("smf", data=data[:300], labels=labels[:300] % 2, rank=4, model=model)
        yield f"300 digits of 8 x 8, odd or even, `model={model}`", digits


def value(problem: sb.Problem, solver: str, iterations: int = ITERATIONS) -> float:
    return objective_after(prepare(problem, solver), iterations)


def gaps(problem: Any) -> list[float]:
    Z = Lifting(problem)
    grid = [*(Z.safe_step * np.array([1.9, 3, 10])), *(Z.longest_step / 2.0 ** np.arange(7))]
    theory, default, bb = (value(problem, s) for s in ("lpgd[constants=theory]", "lpgd", "lpgd-bb"))
    best = min(theory, default, *(value(problem, f"lpgd[step={step}]") for step in grid))
    first, least = value(problem, "lpgd", 0), min(value(problem, "auto", 200), best, bb)
    return [(end - least) / (first - least) for end in (theory, default, best, bb)]


if __name__ == "__main__":
    rows = [[name, *gaps(problem)] for name, problem in inputs()]
    header = ["Problem", "1/L", "Default", "Best constant step", "`lpgd-bb`"]
    print(tabulate(rows, header, "github", floatfmt=".2g"))
