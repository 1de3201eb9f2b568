"""Count the S2MPJ problems that each solver solves: `python -m benchmarks.scripts.s2mpj_solved`.

Only the final point is judged, so that SciPy is not restarted for each checkpoint. Finished runs
are kept in a file, and the same command resumes.
"""

import argparse
import json
import math
import time
from pathlib import Path

import pandas as pd

from stepbench.catalog import names as catalog
from stepbench.catalog.suites import get_suite
from stepbench.catalog.trials import prepare
from stepbench.core.solvers import Solver
from stepbench.measure.budget import Budget
from stepbench.measure.driver import drive
from stepbench.protocols.problem import Problem


def final_objective(problem: Problem, solver: Solver, iterations: int) -> float:
    if solver.name.startswith("pgd") and not problem.offers("box"):
        return math.inf  # they are compared on the boxes only
    run = drive(prepare(problem, solver), Budget(iterations), stops=[iterations])
    return run.rows[-1]["objective"] if run.status == "budget" else math.inf


def print_counts(table: pd.DataFrame, problems: list[Problem]) -> None:
    """Solved: within 6 digits, or 1e-10, of the published optimum, else of the best value found."""
    published = pd.Series({problem.name: problem.optimum for problem in problems}, dtype=float)
    best = published.fillna(table.min(axis=1))
    solved = table.le(best + 1e-6 * best.abs() + 1e-10, axis=0)
    solved.index = solved.index.str.removeprefix("s2mpj[name=").str.removesuffix("]")
    print(f"Of {len(solved)} problems:\n")
    for solver in solved:
        misses = ", ".join(solved.index[~solved[solver]])
        print(f"| `{solver}` | {solved[solver].sum()} | {misses} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("s2mpj_solved.json"))
    parser.add_argument("--seconds", type=float, default=math.inf, help="pause after this long")
    arguments = parser.parse_args()
    suite, deadline = get_suite("s2mpj"), time.monotonic() + arguments.seconds
    problems, solvers = catalog.problems(suite.problems), catalog.solvers(suite.solvers)
    found = json.loads(arguments.out.read_text()) if arguments.out.exists() else {}
    for problem in problems:
        row = found.setdefault(problem.name, {})
        for solver in (solver for solver in solvers if solver.name not in row):
            if time.monotonic() > deadline:
                raise SystemExit(f"paused at {problem.name}; the same command resumes")
            row[solver.name] = final_objective(problem, solver, suite.iterations or 0)
            arguments.out.write_text(json.dumps(found))
    table = pd.DataFrame(found).T
    for on_box in (False, True):
        group = [problem for problem in problems if problem.offers("box") == on_box]
        part = table.loc[[problem.name for problem in group]]
        print_counts(part.loc[:, (part < math.inf).any()], group)


if __name__ == "__main__":
    main()
