"""Peak memory of the SMF solvers beyond the data, as a multiple of the dense data's size."""

import math

from tabulate import tabulate

from stepbench.catalog.names import problems
from stepbench.catalog.trials import prepare
from stepbench.protocols.problem import Problem

SPECS = [
    "smf-synthetic[samples=50,features=55000,rank=[2,16],model=[w,h]]",
    "smf-simulated-text[documents=18000,words=2500,covariates=72,rank=20]",
]
SOLVERS = ["adaptive-bcd", "lpgd", "block-pgd", "pgd", "neural"]


def peak_share(problem: Problem, solver: str) -> float:
    trial = prepare(problem, solver)
    trial.warm_up()
    return trial.early_peak_memory(4) / (8 * math.prod(problem.details()["shape"]))


if __name__ == "__main__":
    rows = [[p.name, *(peak_share(p, solver) for solver in SOLVERS)] for p in problems(SPECS)]
    print(tabulate(rows, ["problem", *SOLVERS], tablefmt="github", floatfmt=".2f"))
