"""Where to try next: first all over the ranges, and then around the best point so far."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from stepbench.core.points import Array
from stepbench.study.tuning.axes import Axis

# Finer strides would only find the cliff at which the tuning seeds still converge.
_STRIDES = (1, 1 / 2, 1 / 4, 1 / 8)
_FILLERS = 256


def spread(axes: Sequence[Axis], count: int) -> list[Array]:
    """That many places that cover the ranges: the most even of some Latin hypercubes."""
    rng, along = np.random.default_rng(0), (np.arange(count) + 0.5) / count
    cubes = [np.stack([along, *(rng.permutation(along) for _ in axes[1:])], 1) for _ in range(50)]
    return list(max(cubes, key=lambda cube: np.sort(_distances(cube, cube), None)[count:].tolist()))


def proposals(places: Array, scores: Sequence[Any]) -> Iterator[Array]:
    """Places to try after these, the most promising first. The lowest score is the best."""
    dimension = places.shape[1]
    if len(places):
        ranks = np.array([sum(other < score for other in scores) for score in scores])
        yield from _past_edges(places, ranks)
        if ranks.any():
            yield from _around_best(places, ranks)
    # Steps can be erratic, so what is left of the budget goes to the largest holes.
    fillers = np.random.default_rng(0).random((_FILLERS, dimension))
    yield from fillers[np.argsort(-_distances(fillers, places).min(axis=1, initial=np.inf))]


def _past_edges(places: Array, ranks: Array) -> Iterator[Array]:
    """Beyond the best, where it is the outermost; each move goes twice as far as the last.

    If nothing has told the trials apart, all of them may be far off, in any direction.
    """
    moves = []
    for axis, sign in product(range(places.shape[1]), (-1, 1)):
        outward = sign * (places[:, axis] - 0.5)
        outermost = outward == outward.max()
        if not ranks.any() or outermost[ranks.argmin()]:
            place = places[np.where(outermost, ranks, np.inf).argmin()].copy()
            place[axis] += sign * (_first_stride(places) + max(outward.max() - 0.5, 0))
            moves.append((outward.max(), place))
    return (place for _, place in sorted(moves, key=lambda move: move[0]))


def _around_best(places: Array, ranks: Array) -> Iterator[Array]:
    """A compass search, with diagonals, since options such as a step and a momentum trade off.

    Of the moves of one length, those come first that lie nearest to good trials.
    """
    best, dimension = places[ranks.argmin()], places.shape[1]
    units = np.vstack([np.eye(dimension), -np.eye(dimension)])
    diagonals = [(a + b) / 2**0.5 for a, b in product(units, repeat=2) if not a @ b]
    directions = np.unique([*units, *diagonals], axis=0)
    for stride in _first_stride(places) * np.array(_STRIDES):
        moved = best + stride * directions
        distances = _distances(moved, places)
        is_new = distances.min(axis=1) > 0.7 * stride
        weights = distances[is_new] ** -4.0
        yield from moved[is_new][np.argsort(weights @ ranks / weights.sum(axis=1), kind="stable")]


def _first_stride(places: Array) -> float:
    return 0.15 if places.shape[1] == 1 else 0.25


def _distances(some: Array, others: Array) -> Array:
    return np.linalg.norm(some[:, None] - others, axis=2)
