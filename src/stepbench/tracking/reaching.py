"""Find the first iteration at which a solver is at a target."""

import math
from functools import cache
from itertools import pairwise

from stepbench.core.status import FEASIBLE
from stepbench.measure.referee import host_point, judge_iterate
from stepbench.measure.stepping import Stepper

# A black box starts anew for each count, so trying them all costs their square. Up to this many
# are always tried; so are the last few before any answer, where a ripple would matter most.
_ALWAYS_TRIED, _LAST_FEW = 24, 4


def advance_to_target(stepper: Stepper, target: float, budget: int, stride: int) -> bool:
    """Leave the stepper at the target, or return False at the end of the budget."""
    if stepper.trial.solver.is_black_box:
        return _search(stepper, target, budget, max(stride, stepper.trial.least_iterations))
    for iteration in range(stride, budget + stride, stride):
        stepper.advance(min(iteration, budget))
        if feasible_objective(stepper) <= target:
            return True
        if stepper.finished:
            break
    return False


def _search(stepper: Stepper, target: float, budget: int, stride: int) -> bool:
    """Bisect, which is right while the objective falls. Once it is seen to rise, try each count."""
    last, seen = math.ceil(budget / stride), dict[int, float]()

    @cache
    def reaches(strides: int) -> bool:
        stepper.advance(min(strides * stride, budget))
        seen[strides] = feasible_objective(stepper)
        return seen[strides] <= target

    missed, found = 0, 1
    while not reaches(found) and found < last:
        missed, found = found, min(2 * found, last)
    while reaches(found) and found - missed > 1:
        middle = (missed + found) // 2
        missed, found = (missed, middle) if reaches(middle) else (middle, found)
    for strides in range(max(1, found - _LAST_FEW), found):
        reaches(strides)
    values = [seen[strides] for strides in sorted(seen)]
    rises = any(
        after > max(before, target) and not math.isclose(after, before, rel_tol=1e-12)
        for before, after in pairwise(values)
    )
    if rises or found <= _ALWAYS_TRIED:
        found = next(filter(reaches, range(1, last + 1)), last)
    stepper.advance(min(found * stride, budget))
    return reaches(found)


def measures_of(stepper: Stepper) -> dict[str, float]:
    trial = stepper.trial
    point = host_point(stepper.point, trial.start, trial.backend)
    return judge_iterate(trial.problem, point, trial.backend)[1]


def feasible_objective(stepper: Stepper) -> float:
    measures = measures_of(stepper)
    return measures["objective"] if measures["infeasibility"] <= FEASIBLE else math.inf
