"""Points: one array, or a tuple of arrays that behaves like a vector."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from array_api_compat import array_namespace

#: A dense array. CuPy's has no static type, and behaves like NumPy's.
Array: TypeAlias = np.ndarray[Any, Any]
#: A number that may lie on the device, as an array with no axes.
Scalar: TypeAlias = float
#: Dense or sparse. SciPy ships no static types.
DataMatrix: TypeAlias = Any
#: An `Array` or `Blocks`, for code that serves both.
Point: TypeAlias = Any

_SEALED: WeakValueDictionary[int, Array] = WeakValueDictionary()


def _blockwise(operation: Callable[[Any, Any], Any], *, reflected: bool = False) -> Any:
    def method(self: Blocks, other: Any) -> Blocks:
        others = other if isinstance(other, tuple | list) else [other] * len(self)
        left, right = (others, self) if reflected else (self, others)
        return Blocks([operation(a, b) for a, b in zip(left, right, strict=True)])

    return method


class Blocks(tuple[Array, ...]):
    """The point of a block problem: a tuple of arrays, with arithmetic that acts on each.

    Parameters
    ----------
    blocks : iterable of arrays

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> x = sb.Blocks([np.ones(2), np.zeros(1)])
    >>> (2 * x - 1).replace(1, np.array([5.0]))
    (array([1., 1.]), array([5.]))
    """

    __slots__ = ()
    __array_ufunc__ = None  # so that `numpy_scalar * blocks` comes here

    __add__ = _blockwise(operator.add)
    __radd__ = _blockwise(operator.add, reflected=True)
    __sub__ = _blockwise(operator.sub)
    __rsub__ = _blockwise(operator.sub, reflected=True)
    __mul__ = _blockwise(operator.mul)
    __rmul__ = _blockwise(operator.mul, reflected=True)
    __truediv__ = _blockwise(operator.truediv)
    __rtruediv__ = _blockwise(operator.truediv, reflected=True)
    __pow__ = _blockwise(operator.pow)

    def __neg__(self) -> Blocks:
        return Blocks([-block for block in self])

    def replace(self, index: int, block: Array) -> Blocks:
        """A point with one block changed; the others are shared."""
        blocks = list(self)
        blocks[index] = block
        return Blocks(blocks)

    def copy(self) -> Blocks:
        """A point that shares no memory with this one."""
        return Blocks([array_namespace(block).asarray(block, copy=True) for block in self])


def arrays_of(point: Point) -> tuple[Array, ...]:
    """The blocks of a point; a plain array is its own only block."""
    return point if isinstance(point, tuple) else (point,)


def as_point(value: Any) -> Point:
    """A user's function may give a plain tuple where `Blocks` are meant."""
    return Blocks(value) if type(value) in (tuple, list) else value


def is_sparse(matrix: DataMatrix) -> bool:
    """Whether it is a sparse matrix of SciPy or of CuPy, neither of which need be imported."""
    return hasattr(matrix, "tocsr")


def map_point(function: Callable[[Array], Any], point: Point) -> Point:
    """Apply a function to each array of a point."""
    return Blocks(map(function, point)) if isinstance(point, tuple) else function(point)


def seal(point: Point) -> Point:
    """Promise never to write into this point's arrays, and return it.

    A problem on a GPU can then know them again without comparing entries, for which the host
    would have to wait. `declare(in_place=False)` seals every point that a solver passes.

    Parameters
    ----------
    point : array or Blocks

    Returns
    -------
    array or Blocks
        The same point.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> x = sb.seal(np.ones(3))
    """
    for array in arrays_of(point):
        if hasattr(array, "shape") and not isinstance(array, np.ndarray | np.generic):
            _SEALED[id(array)] = array
    return point


def is_sealed(array: Array) -> bool:
    return id(array) in _SEALED


def inner(first: Point, second: Point) -> Scalar:
    """The Euclidean inner product of two points, over all their blocks.

    Parameters
    ----------
    first, second : array or Blocks

    Returns
    -------
    float
        On a GPU, it stays on the device.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> x = sb.Blocks([np.ones((2, 2)), np.ones(3)])
    >>> print(sb.inner(x, 2 * x))
    14.0
    """
    pairs = zip(arrays_of(first), arrays_of(second), strict=True)
    return sum(array_namespace(a).sum(a * b) for a, b in pairs)


def norm(point: Point) -> Scalar:
    """The Euclidean (Frobenius) norm of a point, over all its blocks.

    Parameters
    ----------
    point : array or Blocks

    Returns
    -------
    float
        On a GPU, it stays on the device.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> print(sb.norm(sb.Blocks([np.array([3.0]), np.array([4.0])])))
    5.0
    """
    return inner(point, point) ** 0.5
