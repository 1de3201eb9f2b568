"""A loop with a callback, run once and paused inside the callback."""

import contextvars
import inspect
import threading
from collections.abc import Callable, Iterator
from inspect import Parameter
from typing import Any

from numpy.random import Generator

from stepbench.core.bridge import Bridge, seed_of
from stepbench.core.errors import InputError
from stepbench.core.options import annotations_of, require_arguments
from stepbench.core.points import Point
from stepbench.core.solvers import Solver, from_function

Callback = Callable[[Point], None]
_ARGUMENTS = ("problem", "start", "callback")


def with_callback(fit: Callable[..., Any], *, label: str | None = None) -> Solver:
    """Wrap a loop that reports each iteration to a callback.

    It runs once. At each checkpoint it is paused inside the callback, with its clock stopped, and
    when the budget is spent the callback raises an exception that is no `Exception`.

    Parameters
    ----------
    fit : callable
        `fit(problem, start, callback)` calls `callback(x)` after each iteration. What it returns
        is not used. A further parameter `seed` or `rng` gets the run's. Any others are options,
        which `stepbench.solver` sets.
    label : str, optional
        The name in results; by default the function's.

    Returns
    -------
    Solver

    Examples
    --------
    >>> import stepbench as sb
    >>> from scipy.optimize import minimize
    >>> def bfgs(problem, start, callback):
    ...     minimize(problem.objective, start, jac=problem.gradient, callback=callback)
    >>> sb.solve("rosenbrock", sb.with_callback(bfgs)).point.round(3)
    array([1., 1.])
    """
    name = from_function(fit).name
    require_arguments(name, fit, _ARGUMENTS)
    if inspect.isgeneratorfunction(fit):
        raise InputError(f"{name} yields, so it is a solver without stepbench.with_callback")
    return Solver(Paused(fit), label or name, label or name)


class Paused(Bridge):
    loads_options = False

    def __init__(self, func: Callable[..., Any]) -> None:
        super().__init__(func)
        self.__doc__ = func.__doc__
        further = list(inspect.signature(func).parameters)[len(_ARGUMENTS) :]
        self._supplied = [name for name in further if name in ("seed", "rng")]

    def options(self) -> list[Parameter]:
        further = list(inspect.signature(self.func).parameters.values())[len(_ARGUMENTS) :]
        kinds = annotations_of(self.func)
        return [
            p.replace(annotation=kinds[p.name]) for p in further if p.name not in self._supplied
        ]

    def __call__(
        self, problem: Any, x: Point, rng: Generator, /, **options: Any
    ) -> Iterator[Point]:
        options |= {name: rng if name == "rng" else seed_of(rng) for name in self._supplied}
        return reported(lambda callback: self.func(problem, x, callback, **options))


def reported(loop: Callable[[Callback], object]) -> Iterator[Point]:
    """The points that `loop` gives its callback. It goes on only when the next is asked for.

    A greenlet stays on the calling thread, whose time the clock follows.
    """
    from greenlet import getcurrent, greenlet

    thread = threading.get_ident()

    def callback(x: Point, *_: object) -> None:  # some libraries pass their state as well
        if threading.get_ident() != thread:
            raise RuntimeError("call the callback from the thread in which fit was called")
        running.parent.switch([x])

    running = greenlet(loop)
    running.gr_context = contextvars.copy_context()  # which holds NumPy's error state
    try:
        sent = running.switch(callback)
        if running.dead:
            raise RuntimeError(
                "it returned without calling the callback, which every iteration must"
            )
        while not running.dead:
            yield sent[0]
            sent = running.switch()
    finally:
        # The garbage collector may end it from anywhere, even from within another such loop.
        if running and threading.get_ident() == thread:
            running.parent = getcurrent()
            running.throw()
