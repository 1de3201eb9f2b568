"""The user's files behind a study: source, which is copied, and data, which is digested."""

import linecache
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from stepbench.core.imports import dependencies, imports_of
from stepbench.results.studies import file_digest
from stepbench.study.watch import is_users

_listeners: list[list[Any]] = []


class Originals:
    """Each is known by its absolute path, and read when it is first added."""

    def __init__(self) -> None:
        self.folder = Path.cwd()
        self.code: dict[Path, bytes] = {}
        self.data: dict[Path, str] = {}
        self.search_path: dict[Path, None] = {}

    def absolute(self, name: str | Path) -> Path:
        return Path(os.path.normpath(self.folder / name))

    def add(self, name: str | Path) -> None:
        """A data file, or a script with the modules that it imports."""
        file = self.absolute(name)
        if file in self.code or file in self.data or not file.is_file():
            return
        if file.suffix == ".py":
            self.code[file] = file.read_bytes()
            self.add_modules(dependencies(set(imports_of(self.code[file], "")))[0])
            # It may have been imported by a name that was computed.
            self.search_path |= {
                at: None for at in map(self.absolute, sys.path) if at == file.parent
            }
        elif digest := file_digest(file):
            self.data[file] = digest

    def add_modules(self, files: Mapping[str, Path]) -> None:
        for module, file in files.items():
            # Placed by its name, which an editable install need not map to a like path.
            folders = module.split(".")[: None if file.stem == "__init__" else -1]
            root = self.absolute(file).parents[len(folders)]
            self.code.setdefault(root.joinpath(*folders, file.name), file.read_bytes())
            self.search_path[root] = None

    def add_compiled(self, names: Iterable[str]) -> None:
        """For the reader, the scripts and notebook cells whose functions are kept as bytecode."""
        for name in filter(is_users, names):
            if (file := self.absolute(name)).is_file():
                self.code.setdefault(file, file.read_bytes())
            elif lines := linecache.getlines(name):
                cell = f"{Path(name).stem.strip('<>')}.py"
                self.code[self.folder / "cells" / cell] = "".join(lines).encode()

    @contextmanager
    def adding_what_is_read(self) -> Iterator[None]:
        """A function that builds a problem may open any file."""
        _listen()
        _listeners.append(names := list[Any]())
        try:
            yield
        finally:
            _listeners.pop()
        for name in dict.fromkeys(map(os.fsdecode, names)):
            with suppress(ValueError):
                name = source_from_cache(name) if name.endswith(".pyc") else name
            if is_users(str(self.absolute(name))):
                self.add(name)


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _listeners:
            path, _, flags = arguments
            if not (isinstance(path, int) or flags & (os.O_WRONLY | os.O_CREAT)):
                _listeners[-1].append(path)

    sys.addaudithook(hook)
