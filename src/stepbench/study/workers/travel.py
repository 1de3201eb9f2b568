"""How the user's modules reach a Dask worker: where they lie if it sees them, or else as copies."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import NamedTuple

from stepbench.core.imports import find_module
from stepbench.core.ownership import is_in_site

_ENDS = ("", *all_suffixes())


class Package(NamedTuple):
    """A module at the top, with all below it."""

    name: str
    #: The folder from which the submitting machine imports it.
    root: Path
    #: The content of each file, by its path within that folder.
    files: dict[str, bytes]

    def is_at(self, place: Path) -> bool:
        """Whether this file or folder is the package, unchanged."""
        with suppress(OSError):
            return all(
                place.joinpath(*Path(path).parts[1:]).read_bytes() == content
                for path, content in self.files.items()
            )
        return False


def packed(modules: Mapping[str, Path]) -> list[Package]:
    """With all the source of each package, which may import a part by a name that it computes."""
    files, roots = defaultdict[str, dict[str, bytes]](dict), {}
    for name, file in modules.items():
        parts, is_package = name.split("."), file.name.startswith("__init__.")
        folders, own = parts if is_package else parts[:-1], files[parts[0]]
        roots[parts[0]] = file.absolute().parents[len(folders)]
        for part in [file, *(_sources(file.parent) if is_package else ())]:
            if (path := str(Path(*folders, part.relative_to(file.parent)))) not in own:
                own[path] = part.read_bytes()
    return [Package(name, roots[name], own) for name, own in files.items()]


def _sources(folder: Path) -> Iterator[Path]:
    """Only what an import can name, and so no virtual environment or checkpoint of a notebook."""
    for parent, folders, files in os.walk(folder):
        folders[:] = filter(str.isidentifier, folders)
        named = (Path(parent, name) for name in files if name.endswith(".py"))
        yield from (file for file in named if file.stem.isidentifier() and file.is_file())


def search_path(packages: list[Package], copies: Path) -> list[str]:
    """On a worker: a path on which they import as they are. Those that need it are copied.

    One that is left where it lies has its data and libraries beside it.
    """
    roots = {
        package.root: None
        for package in packages
        # Another environment's site folder would bring its libraries along.
        if not (find_module(package.name) or is_in_site(f"{package.root}/"))
        and any(map(package.is_at, _places(package.name, [package.root])))
    }
    for package in packages:
        if not ((found := _places(package.name, roots)) and all(map(package.is_at, found))):
            for path, content in package.files.items():
                (copies / path).parent.mkdir(parents=True, exist_ok=True)
                (copies / path).write_bytes(content)
    return [str(folder.absolute()) for folder in (copies, *map(Path, sys.path), *roots)]


def _places(name: str, roots: Iterable[Path]) -> list[Path]:
    """The files or folders that the worker might import, with these at the end of its path."""
    if spec := find_module(name):
        return list(map(Path, spec.submodule_search_locations or filter(None, [spec.origin])))
    return [place for root in roots for end in _ENDS if (place := root / f"{name}{end}").exists()]
