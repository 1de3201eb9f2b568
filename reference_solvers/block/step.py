"""One projected gradient step in a block."""

from typing import Any

from stepbench.core.points import Array, Scalar


def projected_step(block: Any, value: Array, step_size: float, L: Scalar | Array) -> Array:
    """Proj(value - step_size * gradient / L). `L` may lie on the device."""
    if block.offers("step"):
        return block.step(value, step_size, L)
    return block.project(value - block.gradient(value) / (L / step_size))
