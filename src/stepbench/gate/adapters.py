"""Draft the glue for a function that has a signature of its own."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from stepbench.core.errors import InputError
from stepbench.core.points import arrays_of, as_point
from stepbench.gate.rendering import render
from stepbench.protocols.problem import Problem
from stepbench.tracking.signatures import as_black_box

# What libraries call the things that a fit is given. These only fill in a draft for the user.
_GUESSES = {
    "problem": "problem",
    "problem.data": "X A V M Y data tensor matrix",
    "problem.objective": "f fun func objective cost",
    "problem.gradient": "jac grad gradient fprime",
    "start[0].shape[1]": "rank n_components k r",
    "start": "x0 x_init start init initial",
    "iterations": "iterations max_iter maxiter n_iter n_iter_max max_iterations n_iters steps",
    "seed": "seed random_state rng",
    "0": "tol tolerance",
}
_GUESSED = {name: value for value, names in _GUESSES.items() for name in names.split()}


class NeedsAdapter(InputError):
    """The function is no solver. `adapter` is the source of one to start from."""

    def __init__(self, message: str, adapter: str = "") -> None:
        super().__init__(message)
        self.adapter = adapter


def takes_a_problem(function: Any) -> bool:
    """Whether it was written for stepbench, so that a failure is not a matter of glue."""
    if not callable(function) or inspect.isgeneratorfunction(function):
        return True
    names = list(_parameters(function))
    return names[:1] == ["problem"] and (len(names) > 2 or bool(as_black_box(function, {})))


def cannot_be_a_solver(function: Any, problem: Problem) -> bool:
    """Whether its parameters ask for other things than a solver is given."""
    parameters = _parameters(function) if callable(function) else {}
    if takes_a_problem(function) or not parameters:
        return False
    first, *others = parameters.values()
    if first.name in _GUESSED or _is_array(problem, first.name):
        return True
    is_short = len(others) < 2 or others[1].default is not first.empty
    is_open = any(p.kind is p.VAR_POSITIONAL for p in parameters.values())
    return is_short and not is_open and not {"rng", "seed"} & {p.name for p in others[1:3]}


def adapter_for(function: Callable[..., Any], location: str, problem: Problem) -> str:
    """The source of a `fit` that calls the function, with `...` where no argument was guessed."""
    guesses = {
        name: guess
        for name, parameter in _parameters(function).items()
        if (guess := _guess(parameter, problem))
    }
    arguments = [
        ("" if p.kind is p.POSITIONAL_ONLY else f"{name}=") + guesses.get(name, "...")
        for name, p in _parameters(function).items()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        and (name in guesses or p.default is p.empty)
    ]
    source, _, name = location.rpartition(":")
    if Path(source).is_absolute():
        file = Path(source)
        source = str(file.relative_to(Path.cwd())) if file.is_relative_to(Path.cwd()) else file.name
    module = source.removesuffix(".py").removeprefix("src/").replace("/", ".")
    start = as_point(problem.start(np.random.default_rng(0)))
    shapes = ", ".join(str(array.shape) for array in arrays_of(start))
    form = "a tuple of arrays of shapes" if isinstance(start, tuple) else "an array of shape"
    return render(
        "adapter.py",
        module=module.removesuffix(".__init__"),
        name=name,
        alias="their_fit" if name == "fit" else name,
        arguments=arguments,
        form=f"{form} {shapes}",
    )


def _guess(parameter: inspect.Parameter, problem: Problem) -> str:
    """A field of the same name comes before the usual guess, except for what the gate varies."""
    name, usual = parameter.name, _GUESSED.get(parameter.name, "")
    if usual in ("problem", "start", "iterations", "seed", "0"):
        return usual
    is_needed = parameter.default is parameter.empty
    if _is_array(problem, name) or (is_needed and hasattr(problem, name)):
        return f"problem.{name}"
    return "" if usual == "problem.data" and not hasattr(problem, "data") else usual


def _is_array(problem: Problem, name: str) -> bool:
    return hasattr(getattr(problem, name, None), "shape")


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # a compiled function may not say
        return {}
