"""Follow the imports of the user's code, without running any of it."""

import ast
import importlib.metadata
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.machinery import ModuleSpec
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
            pending.extend(name.rpartition(".")[:1] if spec and name != top else ())
            continue
        if release := release_of(top, spec.origin):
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
    # Python's own finder would need the parent of a namespace package to be imported.
    namespace: list[str] = []
    for finder in filter(None, map(pkgutil.get_importer, folders or ())):
        if (spec := finder.find_spec(name)) and spec.loader:
            return spec
        namespace += (spec and spec.submodule_search_locations) or []
    spec = ModuleSpec(name, None)
    spec.submodule_search_locations = namespace
    return spec if namespace else None


def is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def release_of(top: str, origin: str) -> bytes | None:
    """The version of a package from an index. One installed from a folder can change under it."""
    if not is_installed(origin):
        return None
    # Most packages carry their distribution's name, and the map of all the others is slow to make.
    for distribution in list(importlib.metadata.distributions(name=top)) or (
        found
        for name in _distributions(tuple(sys.path)).get(top, [])
        for found in importlib.metadata.distributions(name=name)
    ):
        is_from_conda = (distribution.read_text("INSTALLER") or "").strip() == "conda"
        if is_from_conda or distribution.read_text("direct_url.json") is None:
            return distribution.version.encode()
    return None


@cache
def _distributions(search_path: tuple[str, ...]) -> Mapping[str, list[str]]:
    return importlib.metadata.packages_distributions()


def scripts_beside(script: Path) -> dict[Path, str]:
    """The files beside a script that it imports, directly or not, each with its module's name."""
    pending, found = [script], {}
    while pending:
        for name in imports_of(pending.pop().read_bytes(), ""):
            stem = script.parent.joinpath(*name.split("."))
            for file in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
                if file not in found and file != script and file.is_file():
                    found[file] = name
                    pending.append(file)
    return found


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
