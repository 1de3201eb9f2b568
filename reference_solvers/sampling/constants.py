"""The sampling methods' default constants, which follow the problem's scale and its sampler.

Theory's constants cover the worst case, and take many times the visits on ordinary data. The
practical ones rest on two limits. One visit may not overshoot its own component, whose curvature
is at most L. And a table's mean gradient is stale, so it may not move far along the curvature of
the mean, which can be hundreds of times below L.

A method with no table recovers when a rare steep component overshoots, so its L may be less. A
table repeats the overshoot until that component's next visit, and can then fail to converge.
"""

from typing import Literal, TypeAlias

from stepbench.core.errors import Unsupported
from stepbench.core.points import Point
from stepbench.protocols.sampling import FiniteSum

Constants: TypeAlias = Literal["practical", "theory"]

# In cyclic order, SAG turns unstable at pi^2 / 2 on equal Hessians, and near 2.5 on sorted data.
_REACH, _CYCLIC_REACH = 3.0, 2.0


def component_curvature(problem: FiniteSum, start: Point) -> float:
    """L for a method that keeps no table."""
    if problem.offers("effective_lipschitz"):
        return problem.effective_lipschitz
    return problem.component_lipschitz


def component_step(problem: FiniteSum, start: Point) -> float:
    return 1 / component_curvature(problem, start)


def mean_curvature(problem: FiniteSum, start: Point) -> float:
    """The Lipschitz constant of the whole sum's gradient."""
    L = problem.component_lipschitz
    return min(L, float(problem.lipschitz(start))) if problem.offers("gradient") else L


def is_independent(problem: FiniteSum) -> bool:
    return problem.sampler.name == "iid"


def is_in_epochs(problem: FiniteSum) -> bool:
    """Whether each epoch visits every component once."""
    return problem.sampler.name in ("reshuffle", "cyclic")


def is_mixed(problem: FiniteSum) -> bool:
    """Whether the next component is all but unrelated to the last.

    Independent visits have the target time M. A sweep has less, and a walk that lingers far more.
    """
    try:
        return problem.components - 1 <= problem.sampler.target_time <= 2 * problem.components
    except Unsupported:
        return False


def renewal_time(problem: FiniteSum, hitting_time: float | None) -> float:
    """The visits in which a table is renewed. A hitting time bounds an unknown target time."""
    M = problem.components
    try:
        return M if is_in_epochs(problem) else max(M, problem.sampler.target_time)
    except Unsupported:
        if hitting_time is None:
            raise
        return max(M, hitting_time)


def sag_step(problem: FiniteSum, start: Point, hitting_time: float | None = None) -> float:
    """Independent visits age a table geometrically, which damps it at any step size."""
    longest = 1 / problem.component_lipschitz
    if is_independent(problem):
        return longest
    reach = _CYCLIC_REACH if problem.sampler.name == "cyclic" else _REACH
    renewal = renewal_time(problem, hitting_time)
    return min(longest, reach / (mean_curvature(problem, start) * renewal))


def miso_curvature(problem: FiniteSum, start: Point) -> float:
    """With this in place of L, a new gradient moves the point by the step size 1 / (2 L)."""
    L = problem.component_lipschitz
    least = 0.0 if is_mixed(problem) else 0.75 * mean_curvature(problem, start)
    return min(L, max(2 * L / problem.components, least))


def saga_step(problem: FiniteSum, start: Point) -> float:
    return (1 / problem.component_lipschitz if is_mixed(problem) else sag_step(problem, start)) / 2


def svrg_step(problem: FiniteSum, start: Point) -> float:
    """However slow the walk, the snapshot's gradient is at most an epoch old."""
    longest = component_step(problem, start) / 2
    if is_mixed(problem):
        return longest
    in_an_epoch = 1 / (mean_curvature(problem, start) * problem.components)
    return min(longest, max(in_an_epoch, sag_step(problem, start)))
