"""Products of a tensor with the factors of all modes but one: where CP spends its time."""

import math
import threading
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from stepbench.core.points import Array
from stepbench.problems.memo import AtLastPoint


def khatri_rao(factors: Sequence[Array], xp: Any) -> Array:
    """Row j is the flattened outer product of the factors' columns j."""
    rows = factors[0].T
    for factor in factors[1:]:
        rows = xp.reshape(rows[:, :, None] * factor.T[:, None, :], (rows.shape[0], -1))
    return rows


@lru_cache
def best_split(shape: tuple[int, ...]) -> int:
    """How many leading modes to take as rows, for the squarest unfolding."""
    return min(range(1, len(shape)), key=lambda k: math.prod(shape[:k]) + math.prod(shape[k:]))


def model_of(factors: Sequence[Array], xp: Any) -> Array:
    """The sum of the outer products of the factors' columns."""
    split = best_split(shape := tuple(factor.shape[0] for factor in factors))
    unfolded = khatri_rao(factors[:split], xp).T @ khatri_rao(factors[split:], xp)
    return xp.reshape(unfolded, shape)


class Contractor(threading.local):
    """Contracts a run of modes in one pass over the tensor, and serves the other modes from that.

    A cycle through the modes costs 1.5 passes at order 3 and two at any other, where
    unfolding for each mode costs one pass and one copy per mode.
    """

    def __init__(self, tensor: Array, xp: Any) -> None:
        self._tensor, self._xp = tensor, xp
        self._last: tuple[slice, AtLastPoint] | None = None

    def cross(self, factors: Sequence[Array], mode: int) -> Array:
        """The mode's unfolding times the Khatri-Rao product of the other factors."""
        xp, modes, rank = self._xp, range(len(factors)), factors[0].shape[1]
        if self._last is None or mode in modes[self._last[0]]:
            run = self._choose_run(mode, rank)
            self._last = run, AtLastPoint(partial(_contract, xp, self._tensor, run), xp)
        run, contract = self._last
        rest = contract(tuple(factors[run]))
        others = [other for other in modes if other not in modes[run]]
        if len(others) == 1:  # the caller may write into what it gets
            rest = xp.asarray(rest, copy=True)
        return contract_rest(rest, [factors[other] for other in others], others.index(mode), xp)

    def _choose_run(self, mode: int, rank: int) -> slice:
        shape = self._tensor.shape
        # The mode that was just updated stays fixed for longest. A short one shrinks too little.
        if len(shape) == 3 and min(shape) >= 3 * rank:
            return slice((mode - 1) % 3, (mode - 1) % 3 + 1)
        split = best_split(shape)
        return slice(split, len(shape)) if mode < split else slice(0, split)


def contract_rest(rest: Array, factors: Sequence[Array], mode: int, xp: Any) -> Array:
    """From an array of rank x these factors' modes, sum away all but one: size x rank."""
    rank = factors[0].shape[1]
    if before := factors[:mode]:
        rows = khatri_rao(before, xp)
        rest = rows[:, None, :] @ xp.reshape(rest, (rank, rows.shape[1], -1))
    if after := factors[mode + 1 :]:
        rows = khatri_rao(after, xp)
        rest = xp.reshape(rest, (rank, -1, rows.shape[1])) @ rows[:, :, None]
    return xp.reshape(rest, (rank, -1)).T


def _contract(xp: Any, tensor: Array, run: slice, factors: Sequence[Array]) -> Array:
    """The tensor with a run of modes summed away, and an axis for the rank in front."""
    rows = khatri_rao(factors, xp)
    length, leading = rows.shape[1], math.prod(tensor.shape[: run.start])
    if run.stop == tensor.ndim:
        return rows @ xp.reshape(tensor, (leading, length)).T
    return xp.permute_dims(rows @ xp.reshape(tensor, (leading, length, -1)), (1, 0, 2))
