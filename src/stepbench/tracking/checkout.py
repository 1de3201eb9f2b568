"""Resolve a case's specs so that, under asv, the user's code is that of the measured commit."""

import inspect
import os
import sys
from contextlib import chdir, suppress
from pathlib import Path

from stepbench.catalog import names as catalog
from stepbench.core.errors import InputError
from stepbench.core.fingerprints import user_modules
from stepbench.core.solvers import Solver, black_box
from stepbench.core.specs import parse_spec
from stepbench.protocols.problem import Problem


def load_problem(spec: str) -> Problem:
    """A data file is today's, and so the same for every commit."""
    is_code = ":" in parse_spec(spec)[0]
    with chdir(_source() if is_code else _today()):
        return catalog.problem(spec)


def load_solver(spec: str) -> Solver:
    """A plain `fit(problem, start, iterations, seed)` is taken as a black box."""
    name, grid = parse_spec(spec)
    with chdir(_source()):
        found = catalog.lookup("solver", name)
        _refuse_working_tree(found, name.rpartition(":")[0])
        if _is_fit(found) and len(grid) == 1:
            return catalog.solver(black_box(found), **grid[0])
        return catalog.solver(spec)


def _refuse_working_tree(solver: object, module: str) -> None:
    """asv imports the benchmarks' package from there, so every commit would measure the same."""
    if not (module and (environment := os.environ.get("ASV_ENV_DIR"))):
        return
    files = {module: getattr(sys.modules.get(module), "__file__", None)}
    with suppress(InputError):  # the gate itself pickles no solver
        files |= user_modules(solver)
    for name, file in files.items():
        folders = list(Path(file).resolve().parents) if file else []
        is_built = any(Path(place).resolve() in folders for place in (environment, sys.prefix))
        if _today() in folders and not is_built:
            raise InputError(
                f"{name} comes from the working tree and not from the measured commit; "
                "keep the solver and what it imports outside the benchmarks' package"
            )


def _is_fit(function: object) -> bool:
    if not callable(function) or inspect.isgeneratorfunction(function):
        return False
    parameters = list(inspect.signature(function).parameters.values())
    return len(parameters) >= 4 and (
        parameters[3].name == "seed"
        or (parameters[3].kind, parameters[3].default)
        == (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty)
    )


def _today() -> Path:
    return Path(os.environ.get("ASV_CONF_DIR", ".")).resolve()


def _source() -> Path:
    """The commit's files. They come last on the path, so that its installed package wins."""
    environment = os.environ.get("ASV_ENV_DIR")
    source = Path(environment, "project") if environment else _today()
    if (source / "src").is_dir() and str(source / "src") not in sys.path:
        sys.path.append(str(source / "src"))
    return source
