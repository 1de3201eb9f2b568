"""Final points, as `.npz` files that hold plain arrays."""

import io

import numpy as np

from stepbench.points import Blocks, Point


def pack_point(point: Point) -> bytes:
    buffer = io.BytesIO()
    if isinstance(point, tuple):
        np.savez(buffer, **{f"block_{index}": block for index, block in enumerate(point)})
    else:
        np.savez(buffer, point=point)
    return buffer.getvalue()


def unpack_point(packed: bytes) -> Point:
    with np.load(io.BytesIO(packed)) as arrays:
        return arrays["point"] if "point" in arrays else Blocks(arrays.values())
