"""Turn names, specs and functions into problems and solvers."""

import dataclasses
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

from stepbench.catalog.bridges import bridged, is_transformation, library_name
from stepbench.catalog.data_files.options import DataOptions
from stepbench.catalog.defaults import completed
from stepbench.catalog.recipes import noted
from stepbench.catalog.user_code import load_function, names_user_code
from stepbench.core.bridge import Bridge
from stepbench.core.errors import InputError, explain, unknown_name
from stepbench.core.options import check_options, parameters_of, require_arguments, require_finite
from stepbench.core.solvers import Solver, from_function
from stepbench.core.specs import format_spec, format_value, parse_spec, short_name
from stepbench.protocols.problem import Problem

ProblemLike: TypeAlias = Problem | str
SolverLike: TypeAlias = Solver | str | Callable[..., Any]
Named = TypeVar("Named", Problem, Solver)

_PACKAGES = {"problem": "stepbench.problems", "solver": "stepbench.reference_solvers"}
_LOCATION = re.compile(r".+:[A-Za-z_]\w*")


@cache
def registry(kind: str) -> dict[str, str]:
    """Name to `module:attribute`, gathered from the `REGISTRY` of each family's package."""
    root = import_module(_PACKAGES[kind])
    families = [info.name for info in pkgutil.iter_modules(root.__path__) if info.ispkg]
    return {
        name: f"{root.__name__}.{family}.{location}"
        for family in families
        for name, location in import_module(f"{root.__name__}.{family}").REGISTRY.items()
    }


def lookup(kind: str, name: str) -> Any:
    """The factory of a problem or the function of a solver, ours or in the user's code."""
    if names_user_code(name):
        return load_function(name)
    if re.fullmatch(r"\w+(\.\w+)+", name) and name not in registry(kind):
        raise InputError(f"unknown {kind} {name!r}; write {':'.join(name.rsplit('.', 1))}")
    if name not in registry(kind):
        raise unknown_name(kind, name, registry(kind))
    return pkgutil.resolve_name(registry(kind)[name])


def describe(kind: str, name: str) -> tuple[str, str]:
    """The spec with every option at its default, and the first line of the documentation."""
    function, skip = lookup(kind, name), 0
    if kind == "solver":
        found = as_solver(function)
        function, skip = found.function, len(found.arguments)
    options = ",".join(
        key if option.default is option.empty else f"{key}={format_value(option.default)}"
        for key, option in parameters_of(function, skip).items()
    )
    return f"{name}[{options}]" if options else name, str(inspect.getdoc(function)).splitlines()[0]


def problem(spec: ProblemLike, /, *, label: str | None = None, **options: Any) -> Problem:
    """Build a problem from the zoo or from your own code.

    Parameters
    ----------
    spec : str or Problem
        A name from `stepbench list` or `FILE.py:FUNCTION`, perhaps with options in brackets.
    label : str, optional
        Replaces the name in results.
    **options
        Further options. `data` may be an array, a DataFrame or the path of a file.

    Returns
    -------
    Problem

    Examples
    --------
    >>> import stepbench as sb
    >>> sb.problem("nmf-synthetic[rank=3]", samples=40)
    <problem nmf-synthetic[rank=3,samples=40]>
    """
    return noted(_only(_problem_grid(spec, label, options), spec), spec, label, options)


def solver(spec: SolverLike, /, *, label: str | None = None, **options: Any) -> Solver:
    """Give a solver its options and its name.

    Parameters
    ----------
    spec : str, generator function, Solver or optimizer
        A name from `stepbench list` or `FILE.py:FUNCTION`, perhaps with options in brackets. An
        optimizer is a class of PyTorch's kind, an optax transformation, a function that makes
        either, or `scipy.optimize.minimize`.
    label : str, optional
        Replaces the name in results.
    **options
        Further options: the function's keyword parameters.

    Returns
    -------
    Solver
        `help(solver.function)` shows a reference solver's update and its paper.

    Examples
    --------
    >>> import stepbench as sb
    >>> sb.solver("pgd", step=0.1)
    <solver pgd[step=0.1]>
    """
    return noted(_only(_solver_grid(spec, label, options), spec), spec, label, options)


def problems(specs: ProblemLike | Iterable[ProblemLike]) -> list[Problem]:
    """Every problem that the specs name, with grids expanded."""
    return _distinct("problem", [p for spec in listed(specs) for p in _problem_grid(spec)])


def solvers(specs: SolverLike | Iterable[SolverLike]) -> list[Solver]:
    """Every solver that the specs name, with grids expanded."""
    return _distinct("solver", [s for spec in listed(specs) for s in _solver_grid(spec)])


def _problem_grid(
    spec: ProblemLike, label: str | None = None, extra: Mapping[str, Any] = {}
) -> list[Problem]:
    if isinstance(spec, Problem):
        if extra:
            raise InputError(f"{spec.name} is built already, and takes no options")
        return [completed(spec.changed(name=label) if label else spec)]
    if not isinstance(spec, str):
        raise InputError(f"a problem is a name or a Problem, not {type(spec).__name__}")
    name, grid = parse_spec(spec)
    factory = lookup("problem", name)
    if not callable(factory):
        raise InputError(f"{name} must be a function that returns a problem")
    data = DataOptions(factory)
    built = [
        _build_problem(name, factory, {"label": label, **point, **extra}, data) for point in grid
    ]
    return [p.changed(name=own) if own else p for p, own in zip(built, _labels(grid), strict=True)]


def _shared(grid: list[dict[str, Any]]) -> dict[str, Any]:
    return {key: v for key, v in grid[0].items() if all(point[key] == v for point in grid)}


def _labels(grid: list[dict[str, Any]]) -> list[str]:
    """Where one label covers a grid, each point's name: that label and the options that vary."""
    shared = _shared(grid)
    if len(grid) == 1 or "label" not in shared:
        return [""] * len(grid)
    varied = [{key: v for key, v in point.items() if key not in shared} for point in grid]
    return [format_spec(str(shared["label"]), options) for options in varied]


def _build_problem(
    location: str, factory: Callable[..., Problem], given: dict[str, Any], data: DataOptions
) -> Problem:
    label, name = given.pop("label"), short_name(location)
    reading = data.split_off(given)
    options = check_options(name, factory, given | reading.placeholders)
    arrays = None
    try:
        require_finite(factory, options)
        arrays, names = data.load(reading)
        built = factory(**options | arrays)
    except InputError as error:
        # An older commit of the zoo may lack a graph, say. Files and users' code are just broken.
        kind = InputError if arrays is None or names_user_code(location) else type(error)
        raise kind(f"{name}: {error}") from None
    except MemoryError as error:  # NumPy's gives the size that it asked for
        raise InputError(f"{name}: not enough memory. {error}") from None
    except Exception as error:
        raise InputError(f"{name} failed: {explain(error)}") from error
    if not isinstance(built, Problem):
        raise InputError(f"{name} must return a stepbench.Problem, not {type(built).__name__}")
    written = {key: options[key] for key in given} | reading.options
    plain = tuple(
        (key, v if isinstance(v, int | float | str) else format_value(v))
        for key, v in written.items()
    )
    names = names if any(axis is not None for axis in names) else built.names
    # A function of the user's may return a problem of the zoo that it has given a label.
    is_labelled = built.family and built.name.partition("[")[0] != built.family
    label = label or format_spec(built.name if is_labelled else name, written)
    return completed(built.changed(name=str(label), family=name, options=plain, names=names))


def _solver_grid(
    spec: SolverLike, label: str | None = None, extra: Mapping[str, Any] = {}
) -> list[Solver]:
    grid: list[dict[str, Any]] = [{}]
    if isinstance(spec, str):
        name, grid = parse_spec(spec)
        found = lookup("solver", name)
        name = library_name(found) or short_name(name)
        base = dataclasses.replace(as_solver(found), method=name, name=name)
    else:
        base = as_solver(spec)
    solvers = [_configure(base, {"label": label, **point, **extra}) for point in grid]
    if len(solvers) == 1:
        return solvers
    shared = _shared(grid)
    whole = str(shared.get("label") or format_spec(base.method, shared))
    return [
        dataclasses.replace(solver, name=own or solver.name, grid=whole)
        for solver, own in zip(solvers, _labels(grid), strict=True)
    ]


def as_solver(source: Solver | Callable[..., Any]) -> Solver:
    """The solver that an object stands for, before any options are checked."""
    return source if isinstance(source, Solver) else bridged(source) or from_function(source)


def _configure(base: Solver, given: dict[str, Any]) -> Solver:
    label = given.pop("label")
    expected = base.arguments
    require_arguments(base.method, base.function, expected)
    if (
        not (base.is_black_box or isinstance(base.function, Bridge))
        and "seed" in parameters_of(base.function, 3)
        and not inspect.isgeneratorfunction(base.function)
    ):
        raise InputError(
            f"{base.method} does not yield; wrap a fit function in stepbench.black_box"
        )
    arguments = list(inspect.signature(base.function).parameters)
    if arguments[:2] == ["fun", "x0"]:
        raise InputError(
            f"{base.method} is a method for SciPy; write "
            f"scipy.optimize:minimize[method=FILE.py:{base.method}]"
        )
    if arguments[2:3] == ["callback"]:
        raise InputError(f"{base.method} takes a callback; wrap it in stepbench.with_callback")
    options = check_options(base.method, base.function, {**base.options, **given}, len(expected))
    name = label or (format_spec(base.method, options) if given else base.name)
    if isinstance(bridge := base.function, Bridge):
        options = {key: _loaded(v) if bridge.loads_options else v for key, v in options.items()}
        bridge.check(options)
        base = dataclasses.replace(base, function=bridge.fitted(options))
    return dataclasses.replace(base, name=str(name), options=options)


def _loaded(option: Any) -> Any:
    is_code = isinstance(option, str) and _LOCATION.fullmatch(option)
    return load_function(option) if is_code else option


def listed(specs: Any) -> list[Any]:
    """One spec or object, or any collection of them, as a list."""
    is_one = isinstance(specs, str) or is_transformation(specs)  # which is a named tuple
    return list(specs) if isinstance(specs, Iterable) and not is_one else [specs]


def _only(grid: list[Named], spec: object) -> Named:
    if len(grid) > 1:
        raise InputError(f"{spec!r} is a grid of {len(grid)}, but one is needed here")
    return grid[0]


def _distinct(kind: str, items: list[Named]) -> list[Named]:
    """Results are keyed by name, so a name may stand for one thing only."""
    if not items:
        raise InputError(f"no {kind} was given")
    by_name: dict[str, Named] = {}
    for item in items:
        first = by_name.setdefault(item.name, item)
        if first is not item and first.fingerprint != item.fingerprint:
            raise InputError(f"two different {kind}s are named {item.name!r}; give one a label")
    return list(by_name.values())
