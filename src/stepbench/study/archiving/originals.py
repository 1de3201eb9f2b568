"""The user's files behind a study: source, which is copied, and data, which is digested."""

import ast
import linecache
import os
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from stepbench.core.imports import dependencies, imports_of
from stepbench.results.studies import file_digest
from stepbench.study.dependence.watch import is_users

_listeners: list[list[Any]] = []


class Originals:
    """Each is known by its absolute path, and read when it is first added."""

    def __init__(self) -> None:
        self.folder = Path.cwd()
        self.code: dict[Path, bytes] = {}
        self.excerpts: dict[str, bytes] = {}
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

    def add_compiled(self, first_lines: Mapping[str, set[int]]) -> None:
        """For the reader, the functions that are kept as bytecode, without their scripts."""
        for name in filter(is_users, first_lines):
            if functions := _functions("".join(linecache.getlines(name)), first_lines[name]):
                stem = Path(name).stem.strip("<>")
                self.excerpts[f"functions of {stem}.txt"] = functions.encode()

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


def _functions(source: str, first_lines: set[int]) -> str:
    def found(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Lambda) and node.lineno in first_lines:
            yield ast.unparse(node) + "\n"
        elif isinstance(node, ast.FunctionDef | ast.ClassDef) and is_kept(node):
            yield textwrap.dedent("".join(lines[start(node) - 1 : node.end_lineno]))
        else:
            for child in ast.iter_child_nodes(node):
                yield from found(child)

    def start(node: ast.FunctionDef | ast.ClassDef) -> int:
        return min(it.lineno for it in [node, *node.decorator_list])

    def is_kept(node: ast.FunctionDef | ast.ClassDef) -> bool:
        own = node.body if isinstance(node, ast.ClassDef) else [node]
        return any(isinstance(it, ast.FunctionDef) and start(it) in first_lines for it in own)

    lines = [f"{line}\n" for line in source.split("\n")]
    try:
        return "\n\n".join(found(ast.parse(source)))
    except SyntaxError:  # it was edited since
        return ""


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _listeners:
            path, _, flags = arguments
            if not (isinstance(path, int) or flags & (os.O_WRONLY | os.O_CREAT)):
                _listeners[-1].append(path)

    sys.addaudithook(hook)
