"""Share work between the value, the gradient and the Hessian at one point."""

import operator
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from stepbench.core.points import Point, arrays_of, is_sealed


class AtLastPoint(threading.local):
    """A function of a point that keeps each thread's latest result, which callers must not change.

    Unless sealed, points are compared by content, since a solver may change one in place.
    """

    def __init__(self, function: Callable[[Point], Any], xp: Any) -> None:
        self._function, self._xp = function, xp
        self._key: list[Any] | None = None
        self._result: Any = None

    def __call__(self, x: Point) -> Any:
        arrays, xp = arrays_of(x), self._xp
        if xp is np:  # bytes compare several times faster than small arrays do
            key = [(array.shape, array.tobytes()) for array in map(np.asarray, arrays)]
            if key != self._key:
                self._result, self._key = self._function(x), key
        elif all(map(is_sealed, arrays)):
            if self._key is None or not all(map(operator.is_, arrays, self._key)):
                self._result, self._key = self._function(x), list(arrays)
        elif self._key is None or not all(map(self._equal, arrays, self._key)):
            self._result = self._function(x)
            self._key = [xp.asarray(array, copy=True) for array in arrays]
        return self._result

    def _equal(self, first: Any, second: Any) -> bool:
        return first.shape == second.shape and not self._xp.any(first != second)
