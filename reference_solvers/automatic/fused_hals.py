"""`hals-extrapolated` without penalties on the host, with a block's update in one compiled pass."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from stepbench.core.jit import compile_for_cpu
from stepbench.core.points import Array
from stepbench.kernels.padding import CACHE_LINE, aligned_zeros, in_whole_strips
from stepbench.kernels.strips import load_strip, store_strip, sum_strip
from stepbench.kernels.sweep import sweep_weight
from stepbench.kernels.threads import over_items
from stepbench.reference_solvers.block.hals_extrapolated import worthwhile_sweeps

#: The data's unfolding in a mode, times the Khatri-Rao product of the other size x rank factors.
Cross: TypeAlias = Callable[[Sequence[Array], int], Array]


class FusedHals:
    """The state of the method. Its values leave out half of |data|^2."""

    def __init__(self, factors: Sequence[Array], cross: Cross, nonzeros: int, dtype: Any) -> None:
        rank, width = factors[0].shape[1], 4 * CACHE_LINE // np.dtype(dtype).itemsize
        self._width, self._sizes = width, [len(U) for U in factors]
        lengths = [in_whole_strips(size, width) for size in self._sizes]
        parts = (aligned_zeros(3 * rank, n, dtype).reshape(3, rank, n) for n in lengths)
        self._solved, self._ahead, self._crosses = zip(*parts, strict=True)
        self._factors = self._unpadded(self._ahead)
        self._judged = self._unpadded([*self._ahead[:-1], self._solved[-1]])
        for own, given in zip(self._factors, factors, strict=True):
            own[...] = given
        self._grams = [rows @ rows.T for rows in self._ahead]
        # Less momentum suits the first iterations from a rough start, which are in float32.
        self._beta, self._ceiling = 0.5 if dtype is np.float32 else 0.7, 1.0
        #: The start's value, which is known after the first iteration.
        self.first_value, self._has_begun = math.nan, False
        self._sweeps = [worthwhile_sweeps(size, rank, nonzeros) for size in self._sizes]
        self.use(cross)

    def use(self, cross: Cross) -> None:
        """Go on with another copy of the data, whose values are its own."""
        self._cross, self.value = cross, math.inf

    @property
    def factors(self) -> list[Array]:
        """A copy of the current ones, in float64."""
        return [U.astype(float) for U in self._judged]

    def iterate(self) -> None:
        last, is_first = len(self._sizes) - 1, not self._has_begun
        for mode in range(len(self._sizes)):
            first, *others = self._grams[:mode] + self._grams[mode + 1 :]
            block = mode, math.prod(others, start=first), self._cross(self._factors, mode).T
            if is_first and not mode:
                self.first_value = self._update(*block, 0, 0.0, True)
            # A step away from a random start is no direction worth following.
            momentum = 0.0 if is_first else self._beta
            value = self._update(*block, self._sweeps[mode], momentum, mode == last)
            del block  # or it would be held during the next product
            if mode == last and value > self.value:
                self._restart()
            elif mode == last:
                self._beta = min(1.1 * self._beta, self._ceiling)
                self._ceiling = min(1.05 * self._ceiling, 1.0)
        self.value, self._has_begun = value, True

    def _update(
        self, mode: int, gram: Array, cross: Array, sweeps: int, momentum: float, valued: bool
    ) -> float:
        """Update a block and its Gram matrix. The value is 0 unless it is `valued`."""
        Y, U, M = self._ahead[mode], self._solved[mode], self._crosses[mode]
        kernel, (rank, size) = _kernel(self._width), cross.shape

        def stretch(first: int, end: int) -> tuple[float, Array]:
            M[:, first : min(end, size)] = cross[:, first:end]
            value = kernel(Y, U, gram, M, first, end, sweeps, momentum, valued)
            own = np.ascontiguousarray(Y[:, first:end])
            return value, own.dot(own.T)  # `@` keeps the GIL if its result is small

        weight = sweep_weight(rank, sweeps + 2, M.itemsize)  # the Gram matrix costs about two
        (value, own_gram), *others = over_items(stretch, Y.shape[1], weight, self._width)
        for more_value, more_gram in others:
            value, own_gram = value + more_value, own_gram + more_gram
        self._grams[mode] = own_gram
        return value

    def _restart(self) -> None:
        for solved, ahead in zip(self._solved[:-1], self._ahead, strict=False):
            solved[...] = ahead
        self._ahead[-1][...] = self._solved[-1]
        self._grams[-1] = self._ahead[-1] @ self._ahead[-1].T
        self._beta, self._ceiling = self._beta / 2, self._beta

    def _unpadded(self, arrays: Sequence[Array]) -> list[Array]:
        return [rows[:, :size].T for rows, size in zip(arrays, self._sizes, strict=True)]


@cache
def _kernel(width: int) -> Callable[..., float]:
    def update(
        Y: Array,
        U: Array,
        G: Array,
        M: Array,
        begin: int,
        end: int,
        sweeps: int,
        momentum: float,
        valued: bool,
    ) -> float:
        """Sweep from Y, keep the result in U, and leave in Y a step beyond it from the old U."""
        rank, value = len(G), 0.0
        for first in range(begin, end, width):
            for _ in range(sweeps):
                for j in range(rank):
                    if G[j, j] > 0:
                        slack = load_strip(M, j, first, width)
                        for k in range(rank):
                            slack -= load_strip(Y, k, first, width) * G[j, k]
                        moved = load_strip(Y, j, first, width) + slack * (1 / G[j, j])
                        store_strip(Y, j, first, max(moved, 0.0))
            for j in range(rank if valued else 0):
                row = load_strip(Y, j, first, width)
                slack = load_strip(M, j, first, width) - row * (G[j, j] / 2)
                for k in range(j):
                    slack -= load_strip(Y, k, first, width) * G[j, k]
                value -= sum_strip(row * slack)
            for j in range(rank):
                new, old = load_strip(Y, j, first, width), load_strip(U, j, first, width)
                store_strip(U, j, first, new)
                store_strip(Y, j, first, max(new + (new - old) * momentum, 0.0))
        return value

    return compile_for_cpu(update)
