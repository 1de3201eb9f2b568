"""Follow the imports of the user's code, without running any of it."""

import ast
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path

from stepbench.core.ownership import release_of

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
        if library := release_of(spec.origin):
            releases[library[0]] = library[1].encode()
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
