"""Follow the imports of the user's code, without running any of it."""

import ast
import importlib.metadata
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_NOT_FOLLOWED = {"stepbench", *sys.stdlib_module_names}


def dependencies(roots: set[str]) -> tuple[dict[str, Path], dict[str, bytes]]:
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
