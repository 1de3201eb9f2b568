"""Give a run's threads to the sparse kernels, where those do its work."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from stepbench.kernels.threads import serial_blas, wants_serial_blas
from stepbench.protocols.problem import Points

_Rest = ParamSpec("_Rest")


def on_own_threads(
    method: Callable[Concatenate[Any, _Rest], Points],
) -> Callable[Concatenate[Any, _Rest], Points]:
    """On a sparse factorization, BLAS keeps to one thread within each of its iterations."""

    @wraps(method)
    def begin(problem: Any, /, *given: _Rest.args, **named: _Rest.kwargs) -> Points:
        points = method(problem, *given, **named)
        return _stepwise(points) if wants_serial_blas(problem) else points

    return begin


def _stepwise(points: Points) -> Points:
    """The limit ends before each yield: a run that is dropped must not leave it to the next."""
    while True:
        with serial_blas():
            point = next(points, None)
        if point is None:
            return
        yield point
