"""What depends on the precision of a backend."""

import math
import sys
from typing import Any

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.errors import Unsupported
from stepbench.core.points import is_sparse

# Beyond these, sums of the squares of the data leave the range of float32.
_LEAST_SCALE, _GREATEST_SCALE = 1e-15, 1e15


def in_precision(threshold: float, backend: Backend) -> float:
    """The threshold that spans the same fraction of the digits: 1e-12 is 5e-6 in float32."""
    return float(threshold ** math.log(backend.epsilon, sys.float_info.epsilon))


def rounding_of(value: float, backend: Backend) -> float:
    """How far rounding may have moved an objective's value: ten units in its last place."""
    return 10 * math.ulp(value) * (backend.epsilon / sys.float_info.epsilon)


def require_float64(backend: Backend, owner: str = "its library") -> None:
    """Skip a run whose outside code would compute in float64, whatever it is given."""
    if backend.dtype != "float64":
        raise Unsupported(f"cannot run in {backend.dtype}: {owner} computes in float64")


def require_in_range(problem: Any, backend: Backend) -> None:
    """Skip a run whose data would overflow or vanish, for which its solver would get the blame."""
    data: Any = getattr(problem, "data", None)
    if backend.dtype == "float64" or not (is_sparse(data) or isinstance(data, np.ndarray)):
        return
    entries = data.data if is_sparse(data) else data
    if entries.dtype.kind != "f":
        return
    largest = max(entries.max(initial=0), -entries.min(initial=0))
    if 0 < largest < _LEAST_SCALE or largest > _GREATEST_SCALE:
        raise Unsupported(
            f"cannot run in {backend.dtype}: the data's largest magnitude, {largest:.2g}, is "
            f"outside {_LEAST_SCALE:g} to {_GREATEST_SCALE:g}; rescale it"
        )
