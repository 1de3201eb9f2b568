"""Host arrays whose rows a kernel can read in whole SIMD vectors."""

from typing import Any

import numpy as np

from stepbench.core.points import Array

CACHE_LINE = 64
#: How many entries of a long row a kernel takes at once: enough to hide an addition's latency.
STRIP = 32


def aligned_zeros(rows: int, width: int, dtype: Any) -> Array:
    """Zeros that begin at a cache line."""
    memory = np.zeros(rows * width + CACHE_LINE, dtype)
    skip = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[skip : skip + rows * width].reshape(rows, width)


def in_whole_strips(*arrays: Array) -> Array:
    """Copies of arrays of one shape, with zeros added to their rows."""
    rows, width = arrays[0].shape
    # With an odd number of strips in a row, those of a column fall into different cache sets.
    padded = (-(-width // STRIP) | (width > 4 * STRIP)) * STRIP
    copies = aligned_zeros(len(arrays) * rows, padded, arrays[0].dtype).reshape(-1, rows, padded)
    for copy, array in zip(copies, arrays, strict=True):
        copy[:, :width] = array
    return copies
