"""Final points, as `.npz` files of plain arrays: each block, and the names along its axes."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from stepbench.core.points import Blocks, Point, arrays_of
from stepbench.protocols.problem import BlockLabels


def pack_point(point: Point, labels: Sequence[BlockLabels] = ()) -> bytes:
    blocks = arrays_of(point)
    labels = labels or [BlockLabels(f"block_{index}") for index in range(len(blocks))]
    arrays: dict[str, Any] = {}
    for block, (name, rows, columns) in zip(blocks, labels, strict=True):
        name = name if isinstance(point, tuple) else "point"
        arrays[name] = block
        for axis, names in [("rows", rows), ("columns", columns)]:
            if names is not None:
                arrays[f"{name}.{axis}"] = np.array(names, str)
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def unpack_blocks(packed: bytes) -> dict[str, Any]:
    """Each block by name: an array, or a DataFrame or Series where an axis has names."""
    import pandas as pd

    blocks = {}
    with np.load(io.BytesIO(packed)) as arrays:
        for name in (key for key in arrays if not key.endswith((".rows", ".columns"))):
            block, rows, columns = (arrays.get(name + part) for part in ("", ".rows", ".columns"))
            if rows is not None or columns is not None:
                block = (
                    pd.Series(block, rows)
                    if block.ndim == 1
                    else pd.DataFrame(block, rows, columns)
                )
            blocks[name] = block
    return blocks


def unpack_point(packed: bytes) -> Point:
    blocks = unpack_blocks(packed)
    return blocks["point"] if "point" in blocks else Blocks(blocks.values())
