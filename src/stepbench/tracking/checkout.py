"""Resolve a case's specs so that, under asv, the user's code is that of the measured commit."""

import os
import sys
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import TypeAlias

from stepbench.catalog import names as catalog
from stepbench.catalog.bridges import bridged
from stepbench.core.errors import InputError
from stepbench.core.fingerprints import user_modules
from stepbench.core.solvers import Solver, from_function
from stepbench.core.specs import parse_spec, short_name
from stepbench.protocols.problem import Problem
from stepbench.tracking.signatures import as_black_box

ProblemSource: TypeAlias = catalog.ProblemLike | Callable[[], Problem]


def name_of(part: ProblemSource | catalog.SolverLike, is_glue: bool) -> str:
    """Glue goes by its function, since where it is kept says nothing about the library."""
    if isinstance(part, str):
        location, bracket, options = part.partition("[")
        return short_name(location) + bracket + options if is_glue else part
    return (
        part.name
        if isinstance(part, Problem | Solver)
        else (bridged(part) or from_function(part)).name
    )


def load_problem(source: ProblemSource, is_glue: bool = False) -> Problem:
    """A data file is today's, and so the same for every commit."""
    name = parse_spec(source)[0] if isinstance(source, str) else ""
    with chdir(_folder_for(name, is_glue) if ":" in name else _today()):
        return catalog.problem(source if isinstance(source, str | Problem) else source())


def load_solver(source: catalog.SolverLike, is_glue: bool = False) -> Solver:
    """A plain function that returns its answer is taken as a black box."""
    name, grid = parse_spec(source) if isinstance(source, str) else ("", [{}])
    with chdir(_folder_for(name, is_glue)):
        found = catalog.lookup("solver", name) if name else source
        if module := name.rpartition(":")[0]:
            _refuse_working_tree(found, module, is_glue)
        options = dict(grid[0])
        label = options.pop("label", None)
        if len(grid) == 1 and not bridged(found) and (fit := as_black_box(found, options)):
            return catalog.solver(fit, label=label)
        (solver := catalog.solver(source)).require_options()
        return solver


def _refuse_working_tree(solver: object, module: str, is_glue: bool) -> None:
    """asv imports the benchmarks' package from there, so every commit would measure the same."""
    if not (environment := os.environ.get("ASV_ENV_DIR")):
        return
    files = {module: getattr(sys.modules.get(module), "__file__", None)}
    with suppress(InputError):  # the gate itself pickles no solver
        files |= user_modules(solver)
    allowed = [Path(environment).resolve(), Path(sys.prefix).resolve()]
    if is_glue and (beside := Path(module).resolve().parent) != _today():
        allowed.append(beside)
    for name, file in files.items():
        folders = list(Path(file).resolve().parents) if file else []
        if _today() in folders and not any(place in folders for place in allowed):
            raise InputError(
                f"{name} comes from the working tree and not from the measured commit; keep the "
                "library outside the benchmarks' package, and give adapter=True to a case of glue"
            )


def _folder_for(location: str, is_glue: bool) -> Path:
    """Where a spec's file is looked for."""
    source = _source()
    if is_glue and str(source) not in sys.path:  # before the glue's own folder can get there
        sys.path.append(str(source))
    return _today() if is_glue and ".py:" in location else source


def _today() -> Path:
    return Path(os.environ.get("ASV_CONF_DIR", ".")).resolve()


def _source() -> Path:
    """The commit's files. They come last on the path, so that its installed package wins."""
    environment = os.environ.get("ASV_ENV_DIR")
    source = Path(environment, "project") if environment else _today()
    if (source / "src").is_dir() and str(source / "src") not in sys.path:
        sys.path.append(str(source / "src"))
    return source
