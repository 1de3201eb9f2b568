"""Host arrays whose rows a kernel can read in whole SIMD vectors."""

from typing import Any

import numpy as np

from stepbench.core.points import Array

CACHE_LINE = 64
#: How many entries of a long row a kernel takes at once: enough to hide an addition's latency.
STRIP = 32


def aligned_zeros(rows: int, width: int, dtype: Any) -> Array:
    """Zeros that begin at a cache line."""
    return _aligned(np.zeros(rows * width + CACHE_LINE, dtype), rows, width)


def aligned_empty(rows: int, width: int, dtype: Any) -> Array:
    return _aligned(np.empty(rows * width + CACHE_LINE, dtype), rows, width)


def in_whole_strips(size: int, strip: int = STRIP) -> int:
    """The length of a padded row."""
    # With an odd number of strips in a row, those of a column fall into different cache sets.
    return (-(-size // strip) | (size > 4 * strip)) * strip


def _aligned(memory: Array, rows: int, width: int) -> Array:
    skip = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[skip : skip + rows * width].reshape(rows, width)
