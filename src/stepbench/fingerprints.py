"""Digests that tell whether a problem or a solver is still the one that was measured."""

import ast
import dataclasses
import dis
import hashlib
import importlib.metadata
import importlib.util
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from stepbench.errors import InputError, explain
from stepbench.options import is_ours
from stepbench.points import map_point
from stepbench.protocols.problem import Problem

_DIGITS = 16
_NOT_FOLLOWED = {"stepbench", *sys.stdlib_module_names}
_RANDOM_ID = re.compile("[0-9a-f]{32}")


class _Digester(cloudpickle.Pickler):  # type: ignore[misc]
    """Hashes what would be sent to a worker, and notes the modules that this would import."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.modules: set[str] = set()
        super().__init__(SimpleNamespace(write=self.digest.update))

    def persistent_id(self, value: Any) -> Any:
        """Stand-ins for objects whose pickle varies while their meaning does not."""
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            content = hashlib.sha256(np.ascontiguousarray(value).view(np.uint8).data).digest()
            return content + f"{value.dtype}{value.shape}".encode()
        if hasattr(type(value), "tocsr") and not isinstance(value, type):
            rows = value.tocsr()
            return [rows.shape, rows.indptr, rows.indices, rows.data]
        if isinstance(value, str):  # pickle tells equal strings apart by identity
            return value.encode(errors="backslashreplace")
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, CodeType):  # without its file and line numbers
            steps = dis.get_instructions(value)
            self.modules.update(step.argval for step in steps if step.opname == "IMPORT_NAME")
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
        if type(value).__name__ == "CPUDispatcher":
            return [value.py_func, value.targetoptions]  # numba pickles a random id
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif callable(value):
            self.modules.add(getattr(value, "__module__", None) or "")
        return None

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple):
            # A class that is sent by value carries a random id among its arguments.
            steady = [a for a in reduced[1] if not (isinstance(a, str) and _RANDOM_ID.fullmatch(a))]
            return (reduced[0], tuple(steady), *reduced[2:])
        return reduced

    def dump(self, value: Any) -> None:
        try:
            super().dump(value)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"this cannot be sent to a worker process: {error}") from None


def value_fingerprint(value: Any) -> str:
    """A digest of a value, such as a matrix."""
    digester = _Digester()
    digester.dump(value)
    return digester.digest.hexdigest()[:_DIGITS]


def code_fingerprint(value: Any, *, libraries: bool = True) -> str:
    """A digest of a value and of the user's modules behind it.

    With `libraries`, also of stepbench and of the versions of the packages that it imports.
    """
    digester = _Digester()
    digester.dump(value)
    sources, releases = _dependencies(digester.modules)
    parts = {name: file.read_bytes() for name, file in sources.items()}
    if libraries:
        parts |= releases | {"stepbench": source_fingerprint().encode() + _own_libraries()}
    return value_fingerprint([digester.digest.digest(), sorted(parts.items())])


def user_modules(value: Any) -> dict[str, Path]:
    """The user's own modules that unpickling and running `value` may import."""
    digester = _Digester()
    digester.dump(value)
    return _dependencies(digester.modules)[0]


@cache
def _own_libraries() -> bytes:
    """The versions of what our solvers and adapters compute with."""
    names = [
        "numpy",
        "scipy",
        "numba",
        "scikit-learn",
        "tensorly",
        "pymanopt",
        "cupy-cuda12x",
        "cupy-cuda13x",
    ]
    found = (entry for name in names for entry in importlib.metadata.distributions(name=name))
    return " ".join(entry.version for entry in found).encode()


@cache
def source_fingerprint() -> str:
    """A digest of the installed stepbench."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    for package in ("problems", "protocols", "reference_solvers"):
        files += sorted(Path(import_module(f"stepbench.{package}").__path__[0]).rglob("*.py"))
    return value_fingerprint([file.read_bytes() for file in files])


def problem_fingerprint(problem: Problem) -> str:
    """A digest of the problem's fields and of how it judges its start and one other point.

    Behaviour stands in for the source, so that a faster gradient is still the same problem.
    """
    skipped = {entry.name for entry in dataclasses.fields(Problem)}
    skipped -= {"names"} if any(problem.names) else set()  # saved points carry them
    definition = {key: value for key, value in problem.__getstate__().items() if key not in skipped}
    verdicts = []
    with np.errstate(all="ignore"):
        try:
            start = problem.start(np.random.default_rng(0))
            verdicts.append(problem.measure(start))
        except Exception as error:
            raise InputError(f"{problem.name} fails at its start: {explain(error)}") from error
        with suppress(Exception):  # this point may lie outside the objective's domain
            verdicts.append(problem.measure(map_point(lambda a: -0.75 * a, start)))
    values = [f"{found['objective']:.7e} {found['infeasibility'] < 1e-6}" for found in verdicts]
    optimum = None if problem.optimum is None else f"{problem.optimum:.7e}"
    own_class = None if is_ours(type(problem)) else type(problem)
    parts = [sorted(definition.items()), values, optimum, own_class]
    return code_fingerprint(parts, libraries=False)


def _dependencies(roots: set[str]) -> tuple[dict[str, Path], dict[str, bytes]]:
    """What imports reach: the files of the user's modules, and the versions of the others."""
    sources: dict[str, Path] = {}
    releases: dict[str, bytes] = {}
    pending = list(roots - {"__main__", ""})
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in sources or top in releases or top in _NOT_FOLLOWED:
            continue
        spec = find_module(name)
        if spec is None or not spec.has_location or spec.origin is None:
            continue
        if release := _release(top, spec.origin):
            releases[top] = release
            continue
        sources[name] = Path(spec.origin)
        pending.append(name.rpartition(".")[0] or name)
        if spec.origin.endswith(".py"):
            pending.extend(imports_of(sources[name].read_bytes(), spec.parent or ""))
    return sources, releases


def find_module(name: str) -> ModuleSpec | None:
    """The module's spec, found without running any of the user's code."""
    if spec := getattr(sys.modules.get(name), "__spec__", None):
        return spec
    parent, _, _ = name.rpartition(".")
    if not parent:
        return None if name in sys.modules else importlib.util.find_spec(name)
    package = find_module(parent)
    folders = package and package.submodule_search_locations
    return PathFinder.find_spec(name, list(folders)) if folders else None


@cache
def _release(top: str, origin: str) -> bytes | None:
    """The version of a package from an index. One installed from a folder can change under it."""
    if not any(Path(origin).is_relative_to(sysconfig.get_path(k)) for k in ("purelib", "platlib")):
        return None
    # Most packages carry their distribution's name, and the map of all the others is slow to make.
    for distribution in list(importlib.metadata.distributions(name=top)) or map(
        importlib.metadata.distribution, _distributions().get(top, [])
    ):
        if distribution.read_text("direct_url.json") is None:
            return distribution.version.encode()
    return None


_distributions = cache(importlib.metadata.packages_distributions)


def imports_of(source: bytes, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the run that imports it reports this
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
