"""Choose a first target and budget for a new case, from short runs of its solver."""

import math
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from stepbench.catalog.trials import prepare
from stepbench.core.errors import InputError, explain
from stepbench.core.solvers import Solver
from stepbench.measure.budget import Budget, checkpoints
from stepbench.measure.own_columns import logged
from stepbench.measure.stepping import Stepper, Trial
from stepbench.protocols.problem import Problem
from stepbench.tracking.reaching import feasible_objective, measures_of
from stepbench.tracking.signatures import Unbudgeted

_SEEDS = 5
# A budget of this many times the count leaves room for other draws, and keeps the gate quick.
_ROOM = 4
# Past this share of the whole descent, rounding would decide the count.
_SMALLEST_GAP = 1e-6
# A run is not made longer once it takes this long, since the gate repeats it some dozens of times.
_SECONDS_FOR_A_RUN = 0.25
# A solver that stops by itself may end this share of its objective higher, and still be done.
_SLACK_AT_ITS_STOP = 0.05


class DoesNotRun(InputError):
    """The solver raised, or gave no point."""


def calibrate(
    problem: Problem, solver: Solver, progress: Callable[[str], None] = lambda _: None
) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `Case` that is soon at its target, and the kinds of call that it makes."""
    trial = prepare(problem, solver)
    trial.warm_up()
    stops_itself = isinstance(solver.function, Unbudgeted)
    limit = 1 if stops_itself else Budget().iteration_limit(trial.problem, trial.epoch)
    first, epoch, kinds = _descend(trial, limit, progress, _SECONDS_FOR_A_RUN)
    runs, last = [first], max(first)
    fields: dict[str, Any] = {"stride": epoch} if epoch > 1 and not stops_itself else {}
    other_draws = _descend(prepare(problem, solver, seed=1, start=trial.start), last, progress)[0]
    if other_draws[max(other_draws)] != first[last]:
        fields["seeds"] = _SEEDS
        trials = (prepare(problem, solver, seed=seed) for seed in range(1, _SEEDS))
        runs += [_descend(other, last, progress)[0] for other in trials]
    if stops_itself:
        worst = max(_target(run, 1, solver) for run in runs)
        return {"target": float(f"{worst + _SLACK_AT_ITS_STOP * abs(worst):.6g}"), **fields}, kinds
    # The first half, or less where time is short, so that other commits have room to be slower.
    target = max(_target(run, last / (2 if last == limit else _ROOM), solver) for run in runs)
    slowest = max(min(n for n, value in run.items() if value <= target) for run in runs)
    most = limit if last == limit else math.inf
    return {"target": target, **fields, "budget": min(most, _ROOM * max(slowest, epoch))}, kinds


@np.errstate(all="ignore")
def _descend(
    trial: Trial, limit: int, progress: Callable[[str], None], seconds: float = math.inf
) -> tuple[dict[int, float], int, list[str]]:
    """The objective by iteration, the iterations in an epoch, and the kinds that were counted."""
    where = f"{trial.solver.name} on {trial.problem.name}"
    progress(f"running {where}, with seed {trial.seed}")
    if trial.solver.is_black_box:  # which starts anew for each stop
        unit = trial.least_iterations
        stops = [min(unit * 2**power, limit) for power in range((limit // unit).bit_length() + 1)]
    else:
        stops = list(checkpoints(limit, trial.epoch or 1))
    with closing(trial.begin()) as stepper:
        stepper.allowance = limit if trial.epoch is None else math.inf
        objectives = {0: feasible_objective(stepper)}
        for stop in stops:
            objectives[stepper.iteration] = _objective_at(stepper, stop, where)
            if stepper.finished or stepper.seconds > seconds:
                break
        if objectives[stepper.iteration] == math.inf:
            is_finite = math.isfinite(measures_of(stepper)["objective"])
            raise InputError(f"{where} ends as {'infeasible' if is_finite else 'diverged'}")
        counts = stepper.work.counts()
        kinds = [*(kind for kind in counts if counts[kind] > 0), *logged(stepper.private)]
        return objectives, stepper.epoch or 1, kinds


def _objective_at(stepper: Stepper, iteration: int, where: str) -> float:
    try:
        stepper.advance(iteration)
        logged(stepper.private)
        return feasible_objective(stepper)
    except (Exception, SystemExit) as error:
        raise DoesNotRun(f"{where} fails: {explain(error)}") from error


def _target(objectives: dict[int, float], within: float, solver: Solver) -> float:
    """The best value within so many iterations, or else that of the first."""
    start, later = objectives[0], {n: value for n, value in objectives.items() if n}
    early = min((v for n, v in later.items() if n <= max(within, min(later))), default=math.inf)
    if early >= start:
        raise InputError(f"{solver.name} does not improve on its start, so no target can be set")
    best = min(later.values())
    margin = _SMALLEST_GAP * (start - best)
    # A little above a value that was met, or a change in the last digit would move the count.
    return float(f"{early + max(margin, 1e-3 * (early - best)):.12g}")
