"""Judge points. The referee sees the point alone, in float64, and data that no solver gets."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Blocks, Point, arrays_of, as_point, map_point, norm
from stepbench.core.status import MEASURES
from stepbench.kernels.threads import serial_blas, wants_serial_blas
from stepbench.protocols.problem import Problem

_FLOAT32_ROUNDING = 1e-4


class WrongPoint(Exception):
    """What was offered as a point does not have the problem's form."""


def host_point(offered: Any, like: Point, backend: Backend) -> Point:
    """A float64 host copy of `offered`, which must have the form of `like`."""
    blocked = isinstance(like, tuple)
    if blocked and isinstance(offered, list):
        offered = tuple(offered)
    try:
        point = map_point(backend.to_host, offered)
    except (TypeError, ValueError):
        point = None
    if (
        point is None
        or any(array.dtype.kind not in "fiub" for array in arrays_of(point))
        or _form(point) != _form(like)
    ):
        raise WrongPoint(f"expected {_form(like)}, got {_describe(offered, point)}")
    return map_point(lambda array: array.astype(np.float64), point)


def _form(point: Point) -> str:
    if isinstance(point, Blocks):
        shapes = ", ".join(str(block.shape) for block in point)
        return f"a tuple of {len(point)} real arrays of shapes {shapes}"
    return f"a real array of shape {point.shape}"


def _describe(offered: Any, point: Point | None) -> str:
    if point is None:
        return f"a {type(offered).__name__} that is no array"
    for array, part in zip(arrays_of(point), arrays_of(offered), strict=True):
        if array.dtype.kind not in "fiub":
            return f"{type(part).__name__} with {array.dtype} entries"
    return _form(point)


def is_finite(point: Point) -> bool:
    return all(np.isfinite(array).all() for array in arrays_of(point))


def referees_copy(problem: Problem, backend: Backend) -> Problem:
    """The problem that judges a run: on its device, unless that has no room for more data."""
    try:
        return problem.for_referee(backend)
    except MemoryError:
        return problem


def _beside(problem: Problem, point: Point) -> Point:
    """A host point, where the problem's arrays are."""
    return point if problem.backend.name == "numpy" else map_point(problem.backend.asarray, point)


def judge(problem: Problem, point: Point) -> dict[str, float]:
    """The problem's measures at a host point; all NaN if the point is not finite."""
    if not is_finite(point):
        return dict.fromkeys(MEASURES, math.nan)
    # Or the threads of BLAS would still be spinning when the solver's clock starts again.
    with serial_blas() if wants_serial_blas(problem) else nullcontext():
        measures = problem.verdict(_beside(problem, point))
    return {name: float(value) for name, value in measures.items()}


def judge_iterate(
    problem: Problem, point: Point, backend: Backend
) -> tuple[Point, dict[str, float]]:
    """The point that counts for a solver's iterate, and its measures.

    float32 cannot lie on a sphere to float64's accuracy. Such a point is projected first, so
    that it neither fails nor gains by its rounding.
    """
    measures = judge(problem, point)
    rounded = backend.dtype == np.float32 and 0 < measures["infeasibility"] <= _FLOAT32_ROUNDING
    if rounded and problem.offers("prox"):
        inside = as_point(problem.prox(_beside(problem, point), 0.0))
        point = map_point(problem.backend.to_host, inside)
        return point, judge(problem, point)
    return point, measures


def has_blown_up(start: Point, before: float, point: Point, after: float) -> bool:
    """Finite, but far away and far worse. Bounded gradients never carry a point to infinity."""
    far = norm(point - start) > 100 * max(norm(start), 1.0)
    return bool(after - before > 100 * abs(before) and far)
