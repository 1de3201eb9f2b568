"""What depends on the precision of a backend."""

import math
import sys

from stepbench.backend import Backend
from stepbench.errors import Unsupported


def in_precision(threshold: float, backend: Backend) -> float:
    """The threshold that spans the same share of the digits: 1e-12 is 5e-6 in float32."""
    return float(threshold ** math.log(backend.epsilon, sys.float_info.epsilon))


def rounding_of(value: float, backend: Backend) -> float:
    """How far rounding may have moved an objective's value: ten units in its last place."""
    return 10 * math.ulp(value) * (backend.epsilon / sys.float_info.epsilon)


def require_float64(backend: Backend) -> None:
    """Skip a run whose outside code would compute in float64, whatever it is given."""
    if backend.dtype != "float64":
        raise Unsupported(f"cannot run in {backend.dtype}: outside code here computes in float64")
