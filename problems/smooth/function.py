"""The user's own function, in the convention of `scipy.optimize.minimize`."""

from typing import Any

import numpy as np

from stepbench.core.errors import InputError
from stepbench.core.foreign import to_array
from stepbench.options import Checked, Flag
from stepbench.problems.inputs import dense_copy
from stepbench.problems.smooth.autodiff import Library, differentiated
from stepbench.problems.smooth.callables import Callables, CurvedCallables
from stepbench.problems.smooth.derivatives import check_derivatives
from stepbench.problems.smooth.sets import Box
from stepbench.protocols.problem import PROJECTED_START


def function(
    objective: Any,
    start: Any,
    gradient: Any = None,
    hessian: Any = None,
    autodiff: Library | None = None,
    bounds: Any = None,
    optimum: Checked[float | None] = None,
    check: Flag = True,
) -> Callables:
    """Your own objective and gradient, and perhaps a Hessian and bounds, as SciPy takes them.

    Minimize `objective(x)` from `start`, within `bounds`.

    Each function takes a vector. The Hessian may be dense or sparse. `bounds` is a
    `scipy.optimize.Bounds`, or a (low, high) pair per variable with None for no bound. With
    `check`, derivatives that disagree with finite differences are refused. With `autodiff`, the
    objective is written for that library, which gives the gradient and Hessian products.
    """
    if autodiff and not (gradient is None and hessian is None):
        raise InputError(f"autodiff={autodiff} gives the derivatives; leave out yours")
    if not autodiff and gradient is None:
        raise InputError("give the option 'gradient', or else autodiff=torch or autodiff=jax")
    given = {"objective": objective, "gradient": gradient, "hessian": hessian}
    functions = {name: f for name, f in given.items() if f is not None or name == "objective"}
    for name, f in functions.items():
        if not callable(f):
            raise InputError(f"{name} must be a function of x, not {type(f).__name__}")
    fields: dict[str, Any] = start_and_box(to_array(start), bounds) | {"optimum": optimum}
    if autodiff:
        problem: Callables = differentiated(objective, autodiff, fields)
    else:
        problem = (Callables if hessian is None else CurvedCallables)(functions=functions, **fields)
    if check:
        check_derivatives(problem)
    return problem


def start_and_box(start: Any, bounds: Any) -> dict[str, Any]:
    """The fields of `Callables` that these decide, with the start moved into the bounds."""
    point = np.atleast_1d(dense_copy(start, "start"))
    if point.ndim != 1 or not point.size:
        raise InputError(f"start must be a vector, not of shape {point.shape}")
    if not np.isfinite(point).all():
        raise InputError(f"start holds NaN or infinity at index {np.argmin(np.isfinite(point))}")
    box = None if bounds is None else _box(bounds, point.size)
    inside = box.project(point, np) if box else point
    note = "" if np.array_equal(inside, point) else PROJECTED_START
    return {"size": point.size, "first_point": inside, "region": box, "note": note}


def _box(bounds: Any, size: int) -> Box | None:
    try:
        if hasattr(bounds, "lb"):
            sides = [bounds.lb, bounds.ub]
        else:
            pairs = [(low, high) for low, high in bounds]
            sides = [
                [-np.inf if low is None else low for low, _ in pairs],
                [np.inf if high is None else high for _, high in pairs],
            ]
        lower, upper = (np.broadcast_to(side, size).astype(np.float64) for side in sides)
    except (TypeError, ValueError):
        raise InputError(f"bounds must be {size} (low, high) pairs, one per variable") from None
    if len(empty := np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))):
        index = empty[0]
        raise InputError(f"bounds[{index}] = ({lower[index]:g}, {upper[index]:g}) holds no number")
    finite = np.isfinite([lower, upper])
    return Box(lower, upper, compact=bool(finite.all())) if finite.any() else None
