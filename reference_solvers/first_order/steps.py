"""Choose a step. Its scalars stay on the device, so that no iteration waits for the host."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace

from stepbench.core.points import Point, Scalar
from stepbench.core.solvers import Range
from stepbench.protocols.smooth import Smooth


def trial_step(problem: Smooth, x: Point) -> float:
    """1/L: a first step in the problem's units."""
    return 1 / float(problem.lipschitz(x))


STEP_RANGE = Range(0.5, 64, unit=trial_step)


def on_device(problem: Any, number: float) -> Scalar:
    return problem.backend.asarray(number)


def choose(condition: bool, chosen: Scalar, otherwise: Scalar) -> Scalar:
    """`where` for scalars, which is slow in NumPy."""
    if isinstance(condition, np.bool_):
        return chosen if condition else otherwise
    return array_namespace(condition).where(condition, chosen, otherwise)


def holds_on_host(condition: bool) -> bool:
    """False on a device, where a solver that has nothing left to do goes on in place."""
    return isinstance(condition, np.bool_) and bool(condition)
