"""A block with its proximal map, and one proximal gradient step in it."""

from typing import Any

from stepbench.core.points import Array, Blocks, Scalar


def block_of(problem: Any, x: Blocks, index: int) -> Any:
    """`problem.block(x, index)`, sure to offer `prox` if the problem is nonsmooth."""
    block = problem.block(x, index)
    if problem.nonsmooth and not block.offers("prox"):
        return _WithJointProx(problem, block, x, index)
    return block


class _WithJointProx:
    """A block that takes its part of the problem's `prox`, which treats each block on its own."""

    def __init__(self, problem: Any, block: Any, x: Blocks, index: int) -> None:
        self.gradient, self.lipschitz = block.gradient, block.lipschitz
        self._problem, self._x, self._index = problem, x, index

    def offers(self, name: str) -> bool:
        return name in ("gradient", "lipschitz", "prox")

    def prox(self, value: Array, step: Scalar) -> Array:
        return self._problem.prox(self._x.replace(self._index, value), step)[self._index]


def prox(block: Any, value: Array, step: Scalar) -> Array:
    """The block's proximal map, which with no nonsmooth part is its projection."""
    return block.prox(value, step) if block.offers("prox") else block.project(value)


def proximal_step(block: Any, value: Array, step_size: float, L: Scalar | Array) -> Array:
    """Prox(value - a * gradient, a) with a = step_size / L. `L` may lie on the device."""
    if block.offers("step"):
        return block.step(value, step_size, L)
    moved = value - block.gradient(value) / (L / step_size)
    return block.prox(moved, step_size / L) if block.offers("prox") else block.project(moved)
