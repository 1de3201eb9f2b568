"""Choose a first target and budget for a new case, from a run of its solver."""

from typing import Any

from stepbench.catalog.trials import prepare, solve
from stepbench.core.errors import InputError
from stepbench.core.solvers import Solver
from stepbench.core.status import FEASIBLE, SUCCESSES
from stepbench.measure.driver import Run
from stepbench.protocols.problem import Problem

_SEEDS = 5
# A budget of this many times the count leaves room for other draws, and keeps the gate quick.
_ROOM = 4
# Past this share of the whole descent, rounding would decide the count.
_SMALLEST_GAP = 1e-6


def calibrate(problem: Problem, solver: Solver) -> dict[str, Any]:
    """The fields of a `Case`, whose target is reached within half of the default budget."""
    runs = [_run(problem, solver, seed=0)]
    budget = int(runs[0].rows[-1]["iteration"])
    trial = prepare(problem, solver)
    fields: dict[str, Any] = {}
    # A default budget is a number of epochs, whether or not the solver declares their length.
    if (epoch := trial.epoch or max(1, budget * problem.epoch // problem.iterations)) > 1:
        fields["stride"] = epoch
    other_draws = _run(problem, solver, seed=1, start=trial.start).rows[-1]["objective"]
    if other_draws != _run(problem, solver, seed=0, start=trial.start).rows[-1]["objective"]:
        fields["seeds"] = _SEEDS
        runs += [_run(problem, solver, seed=seed) for seed in range(1, _SEEDS)]
    target = max(_target(run, budget, solver) for run in runs)
    slowest = max(
        next(row["iteration"] for row in run.rows if row["objective"] <= target) for run in runs
    )
    return {"target": target, **fields, "budget": min(budget, _ROOM * max(int(slowest), epoch))}


def _run(problem: Problem, solver: Solver, **settings: Any) -> Run:
    run = solve(problem, solver, **settings)
    if run.status not in SUCCESSES:
        raise InputError(f"{solver.name} on {problem.name} ends as {run.status}: {run.message}")
    return run


def _target(run: Run, budget: int, solver: Solver) -> float:
    start, *rows = [row for row in run.rows if row["infeasibility"] <= FEASIBLE]
    early = [row["objective"] for row in rows if row["iteration"] <= budget / 2 or row is rows[0]]
    if not early or min(early) >= start["objective"]:
        raise InputError(f"{solver.name} does not improve on its start, so no target can be set")
    best = min(row["objective"] for row in rows)
    margin = _SMALLEST_GAP * (start["objective"] - best)
    # A little above a value that was met, or a change in the last digit would move the count.
    return float(f"{min(early) + max(margin, 1e-3 * (min(early) - best)):.12g}")
