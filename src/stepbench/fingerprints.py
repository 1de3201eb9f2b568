"""Digests that tell whether a problem or a solver is still the one that was measured."""

import ast
import dataclasses
import dis
import hashlib
import importlib.metadata
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from stepbench.points import map_point
from stepbench.protocols.problem import Problem

_DIGITS = 16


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


def value_fingerprint(value: Any) -> str:
    """A digest of a value, such as a matrix."""
    digester = _Digester()
    digester.dump(value)
    return digester.digest.hexdigest()[:_DIGITS]


def code_fingerprint(value: Any) -> str:
    """A digest of a value and of the code behind it, stepbench's own included."""
    digester = _Digester()
    digester.dump(value)
    digester.digest.update(source_fingerprint().encode())
    for name, version in sorted(_dependencies(digester.modules).items()):
        digester.digest.update(name.encode() + version)
    return digester.digest.hexdigest()[:_DIGITS]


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
    definition = {key: value for key, value in problem.__getstate__().items() if key not in skipped}
    start = problem.start(np.random.default_rng(0))
    with np.errstate(all="ignore"):
        probes = [problem.measure(x) for x in (start, map_point(lambda a: -0.75 * a, start))]
    values = [f"{probe['objective']:.7e}" for probe in probes]
    feasible = [probe["infeasibility"] < 1e-6 for probe in probes]
    return value_fingerprint([sorted(definition.items()), values, str(feasible)])


def _dependencies(roots: set[str]) -> dict[str, bytes]:
    """Each module reached by imports: its source if it is the user's, else its release."""
    found: dict[str, bytes] = {}
    pending = list(roots - {"__main__", ""})
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if name in found or top == "stepbench" or top in sys.stdlib_module_names:
            continue
        spec = _find(name)
        if spec is None or not spec.has_location or spec.origin is None:
            continue
        if release := _release(top, spec.origin):
            found[top] = release
            continue
        found[name] = Path(spec.origin).read_bytes()
        pending.append(name.rpartition(".")[0] or name)
        if spec.origin.endswith(".py"):
            pending.extend(_imports(found[name], spec.parent or ""))
    return found


def _find(name: str) -> ModuleSpec | None:
    """The module's spec, found without running any of the user's code."""
    if spec := getattr(sys.modules.get(name), "__spec__", None):
        return spec
    parent, _, _ = name.rpartition(".")
    if not parent:
        return None if name in sys.modules else importlib.util.find_spec(name)
    package = _find(parent)
    folders = package and package.submodule_search_locations
    return PathFinder.find_spec(name, list(folders)) if folders else None


@cache
def _release(top: str, origin: str) -> bytes | None:
    """The version of a package from an index. One installed from a folder can change under it."""
    if not any(Path(origin).is_relative_to(sysconfig.get_path(k)) for k in ("purelib", "platlib")):
        return None
    for name in _distributions().get(top, []):
        distribution = importlib.metadata.distribution(name)
        if distribution.read_text("direct_url.json") is None:
            return distribution.version.encode()
    return None


_distributions = cache(importlib.metadata.packages_distributions)


def _imports(source: bytes, package: str) -> Iterator[str]:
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
