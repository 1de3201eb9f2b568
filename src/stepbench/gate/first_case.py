"""The line of a new case, found within a minute whatever the user's code does."""

import multiprocessing
import runpy
import sys
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic
from typing import Any

from stepbench.catalog import names as catalog
from stepbench.core.errors import InputError, explain
from stepbench.core.foreign import required_extras
from stepbench.core.specs import parse_spec
from stepbench.gate.adapters import NeedsAdapter, adapter_for, cannot_be_a_solver, takes_a_problem
from stepbench.gate.calibration import DoesNotRun, calibrate
from stepbench.gate.rendering import TEMPLATES
from stepbench.protocols.problem import Problem
from stepbench.tracking.checkout import load_problem, load_solver

_MOST_SECONDS = 50.0
_SECONDS_BETWEEN_LINES = 5.0

#: A case's fields, the kinds of call that it makes, and the extras of stepbench that it needs.
Measured = tuple[dict[str, Any], list[str], list[str]]


@dataclass(frozen=True)
class Request:
    """Specs whose files start at the root. With no solver, the example is meant."""

    root: Path
    problem: str
    solver: str | None
    is_adapter: bool = False


def measure(request: Request, progress: Callable[[str], None]) -> Measured:
    """What `calibrate` gives for the working tree's code, or else for the installed package.

    The first is what commits will hold, but a package with compiled parts runs only once built.
    """
    began = monotonic()
    try:
        return _in_a_child(request, [request.root / "src", request.root], began, progress)
    except InputError:
        if monotonic() >= began + _MOST_SECONDS:
            raise
    return _in_a_child(request, [], began, progress)


def _in_a_child(
    request: Request, first_on_path: list[Path], began: float, progress: Callable[[str], None]
) -> Measured:
    context = multiprocessing.get_context("fork")
    pipe, far_end = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(request, first_on_path, far_end))
    doing = f"loading {request.solver or 'the example'} and {request.problem}"
    progress(doing)
    child.start()
    far_end.close()
    try:
        while (left := began + _MOST_SECONDS - monotonic()) > 0:
            if not pipe.poll(min(left, _SECONDS_BETWEEN_LINES)):
                progress(f"after {monotonic() - began:.0f} s, still {doing}")
            elif isinstance(answer := pipe.recv(), str):
                progress(doing := answer)
            elif isinstance(answer, InputError):
                raise answer
            else:
                return answer
    except EOFError:
        raise InputError(f"the process crashed while {doing}") from None
    finally:
        child.kill()
        child.join()
    raise InputError(
        f"gave up after {_MOST_SECONDS:.0f} s of {doing}. The gate runs a case dozens of times: "
        "choose a smaller --problem, and see that the solver keeps to its `iterations`"
    )


def _serve(request: Request, first_on_path: list[Path], pipe: Connection) -> None:
    sys.path[:0] = map(str, first_on_path)
    sys.dont_write_bytecode = True
    try:
        with chdir(request.root), redirect_stdout(sys.stderr):
            pipe.send((*_calibrate(request, pipe.send), sorted(required_extras)))
    except InputError as error:
        pipe.send(error)
    except Exception as error:
        pipe.send(InputError(explain(error)))


def _calibrate(request: Request, progress: Callable[[str], None]) -> Any:
    problem = load_problem(request.problem, request.is_adapter)
    if request.solver is None:
        example = runpy.run_path(f"{TEMPLATES}/solver.py.jinja")["my_solver"]
        return calibrate(problem, catalog.solver(example), progress)
    location = parse_spec(request.solver)[0]
    try:
        solver = load_solver(request.solver, request.is_adapter)
    except InputError as error:
        failure = error
    else:
        # An optimizer or a declared solver comes wrapped, and is known to fit.
        is_bare = ":" in location and solver.function is catalog.lookup("solver", location)
        if is_bare and cannot_be_a_solver(solver.function, problem):
            raise _needs_adapter(solver.function, location, problem)
        try:
            return calibrate(problem, solver, progress)
        except DoesNotRun as error:
            failure = error
    try:
        function = catalog.lookup("solver", location)
    except InputError:
        raise failure from None
    if takes_a_problem(function):
        raise failure
    raise _needs_adapter(function, location, problem, f"taken as a solver, {failure}\n")


def _needs_adapter(function: Any, location: str, problem: Problem, why: str = "") -> NeedsAdapter:
    return NeedsAdapter(
        f"{why}{location} needs an adapter. Save the one above as adapter.py, complete it, "
        "and run init with --adapter adapter.py:fit",
        adapter_for(function, location, problem),
    )
