"""The one place that chooses numba's settings."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

from stepbench.backend import Device

# Sums may be reordered, which vectorizes them. NaN and infinity keep their meaning.
_ROUNDING_ONLY = {"reassoc", "contract", "nsz"}


def compile_for_cpu(body: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop on first use, and keep the result on disk."""
    return numba.njit(cache=True, fastmath=_ROUNDING_ONLY, error_model="numpy")(body)


# A kernel that closes over an `njit` helper never loads from the disk cache; over this, it does.
@register_jitable
def _only_thread() -> int:
    return 0


CPU = Device(thread=_only_thread)
