"""Median relative errors on `nmf-flat`, with the number of seeds below 1e-6 in brackets."""

import numpy as np
from tabulate import tabulate

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.tracking.case import objective_after

SEEDS = 20
SOLVERS = [
    "mu",
    "hals",
    "bcd[inner=step]",
    "bcd-dr[inner=step,radius=3]",
    "bcd",
    "bcd-dr[radius=3]",
    "bcd[inner=exact]",
    "bcd-dr[inner=exact,radius=3]",
    "bcd[inner=sweeps]",
    "bcd-dr[inner=sweeps,radius=0.3]",
    "bmm[rho=1]",
    "bmm-dr[rho=1,radius=3]",
    "bcd-dr",
    "bmm-dr",
]


def cell(solver: str, start: str) -> str:
    """Each seed draws its own data as well as its own start."""
    errors = []
    for seed in range(SEEDS):
        problem = sb.problem("nmf-flat", start=start, data_seed=seed)
        objective = objective_after(prepare(problem, solver, seed=seed), problem.iterations)
        errors.append((objective / problem.trivial_objective) ** 0.5)
    return f"{np.median(errors):.0e} ({np.sum(np.less(errors, 1e-6))})"


if __name__ == "__main__":
    rows = [[f"`{solver}`", cell(solver, "raw"), cell(solver, "rescaled")] for solver in SOLVERS]
    print(tabulate(rows, ["Solver", "Raw start", "Rescaled start"], tablefmt="github"))
