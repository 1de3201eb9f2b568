"""In a worker: see which of the user's files, programs and libraries a run depends on.

An audit hook notes names and stamps, which is cheap. Digests are taken after the run.
"""

import json
import math
import os
import re
import sys
import sysconfig
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Any

from stepbench.core.fingerprints import folder_of
from stepbench.core.imports import scripts_beside
from stepbench.core.ownership import exceptions_to_sites, is_in_site, release_of
from stepbench.measure.stepping import FRESH_START
from stepbench.protocols.problem import Problem
from stepbench.results.record import Record
from stepbench.study.dependence.dependencies import Dependency, Kind, Stamp, stamp
from stepbench.study.dependence.own_files import OwnFiles

_SHELL_WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^\s;&|<>()"'=]+)""")
_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib)$")
_CACHES = (".pyc", ".nbi", ".nbc", ".cubin")
_CODE = (*_CACHES, ".py", ".so", ".dylib")
_STDLIB = sysconfig.get_path("stdlib")
# Stands for all native libraries in the process, since one may load others unseen.
_NATIVE = Dependency(Kind.FILE, "")


@dataclass(frozen=True)
class Watched:
    """Work whose records say what it depended on.

    Attributes
    ----------
    modules : the user's modules that its code imports by name.
    unrelated : those that only other runs of the study import.
    named : files that its code names, which a native library may open unseen.
    caches : files in which stored runs were seen to keep work for later runs.
    """

    work: Callable[[Problem], list[Record]]
    modules: frozenset[str]
    unrelated: frozenset[str]
    named: frozenset[str]
    caches: frozenset[str]

    def __call__(self, problem: Problem) -> list[Record]:
        watch = install()
        watch.begin(self.caches)
        before = {name: stamp(name) for name in self.named}
        records = self.work(problem)
        unchanged = {name: at for name, at in before.items() if at == stamp(name)}
        found = watch.end(self.modules, self.unrelated, unchanged)
        if caches := watch.own.caches():
            found |= {str(Dependency(Kind.CACHE, name)): "" for name in caches}
            records = [_without_seconds(record, caches[0]) for record in records]
        return [record | {"dependencies": json.dumps(found, sort_keys=True)} for record in records]


def _without_seconds(record: Record, cache: str) -> Record:
    if not record.get("trace"):
        return record
    why = f"it reads work that the warm-up or an earlier run left in a file, {Path(cache).name}"
    trace = [row | {"seconds": row["seconds"] and math.nan} for row in record["trace"]]
    return record | {"trace": trace, "why_no_seconds": why}


@cache
def install() -> "_Watch":
    """Start watching this process for good. Call it before any of the user's code is imported."""
    _places()  # before the hook, since it imports
    watch = _Watch()
    handlers: dict[str, Callable[..., None]] = {
        "open": watch.on_open,
        "sqlite3.connect": lambda path: watch.note(Kind.FILE, path),
        "os.listdir": watch.on_listing,
        "os.scandir": watch.on_listing,
        FRESH_START: watch.own.restart,
        "os.mkdir": lambda path, *_: None if stamp(path) else watch.on_write(path),
        "os.rename": lambda _, path, *__: watch.on_write(path),
        "import": lambda _, path, *__: watch.on_library(path),
        "ctypes.dlopen": watch.on_library,
        "subprocess.Popen": lambda path, words, cwd, _: watch.on_command([path, *words], cwd),
        "os.posix_spawn": lambda path, words, _: watch.on_command([path, *words]),
        "os.system": lambda line: watch.on_command([line]),
    }

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            handlers[event](*arguments)

    sys.addaudithook(hook)
    _report_stat(watch.on_probe)
    return watch


def _report_stat(report: Callable[[Any], None]) -> None:
    """`exists` and its kin all call `os.stat`, which has no audit event."""

    @wraps(plain := os.stat)
    def stat(path: Any, **options: Any) -> os.stat_result:
        report(path)
        return plain(path, **options)

    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        supported.add(stat)
    os.stat = stat


def is_users(path: str) -> bool:
    """Whether a file belongs to neither the system, Python, a library nor stepbench."""
    ours, users, others = _places()
    is_own = path.startswith(users) or not (is_in_site(path) or path.startswith(others))
    return is_own and not (path.startswith(ours) or ".dist-info/" in path)


@cache
def _places() -> tuple[tuple[str, ...], ...]:
    """The starts of paths: ours, the user's within a site folder, and others' outside one."""
    parts = [folder_of(name) for name in ("problems", "reference_solvers", "reports")]
    ours = tuple(f"{folder}/" for folder in [folder_of("core").parent, *parts])
    users, libraries = exceptions_to_sites()
    system = ("/proc/", "/sys/", "/dev/", "/usr/share/zoneinfo/")
    return ours, users, (*system, f"{_STDLIB}/", *libraries)


class _Watch:
    def __init__(self) -> None:
        self._seen: dict[Dependency, Stamp] = {}
        # A module is imported once in a worker, but each run that uses it depends on what it read.
        self._on_import: dict[str, dict[Dependency, Stamp]] = defaultdict(dict)
        self.own, self._updated = OwnFiles(), set[str]()
        self._first_modules, self._first_libraries = set(sys.modules), set(_mapped_libraries())
        self._libraries: dict[str, Stamp] = {}
        self._release_of = cache(release_of)
        self._home, self._began, self._has_spawned, self._is_paused = Path.cwd(), 0, False, False

    def begin(self, caches: frozenset[str]) -> None:
        self.own.begin(caches)
        self._seen, self._began, self._has_spawned = {}, time.time_ns(), False

    def note(self, kind: Kind, given: Any) -> None:
        if self._is_paused or not isinstance(given, str | bytes | os.PathLike):
            return
        name = os.fsdecode(given)
        if not is_users(name) or name.endswith(_CACHES):
            return
        if kind != Kind.PROGRAM and name and not name.startswith("/"):
            with suppress(OSError):  # a relative name stays so, and moves with the project
                name = name if Path.cwd() == self._home else str(Path(name).absolute())
        if (dependency := Dependency(kind, name)) not in self._seen:
            self._seen[dependency] = stamp(name)
            for file in [
                name,
                *(code.co_filename for code in _stack() if code.co_name == "<module>"),
            ]:
                self._on_import[file][dependency] = self._seen[dependency]

    def on_open(self, path: Any, _: Any, flags: int) -> None:
        if isinstance(path, int) or not is_users(name := os.fsdecode(path)):
            return
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL | os.O_APPEND):
            self.on_write(name)
            return
        if flags & os.O_RDWR:  # an input, unless it turns out to have changed
            self._updated.add(name)
        if name in sys.path and not _is_file(name):  # searched for as an archive
            return
        callers = _stack()
        if name.endswith(".pyc") and "__pycache__" in name and next(callers).co_name == "get_data":
            # Python then reads the source. Its cache would miss an edit within the same second.
            raise FileNotFoundError(name)
        if not name.endswith(".py") or all(code.co_name != "updatecache" for code in callers):
            self.note(Kind.FILE, name)  # but not for a line of a traceback or a warning
            if not (self._is_paused or name.endswith(_CODE) or _is_importing()):
                self.own.read(name)

    def on_write(self, path: Any) -> None:
        """What a run writes is its output, or its own cache."""
        if not isinstance(path, int):
            self.own.wrote(os.fsdecode(path))

    def on_listing(self, path: Any) -> None:
        if self._is_asked_by_user():
            self.note(Kind.FOLDER, path or ".")

    def on_probe(self, path: Any) -> None:
        if self._is_asked_by_user():
            self.note(Kind.PRESENCE, path)

    def _is_asked_by_user(self) -> bool:
        """Libraries search for modules and settings by themselves, which does not count."""
        frame: Any = sys._getframe(3)  # past the handler and the hook that called it
        while frame and "importlib" not in (file := frame.f_code.co_filename):
            # Outside a virtual environment, the site folder lies within Python's own.
            if is_in_site(file) or not file.startswith((_STDLIB, "<frozen")):
                return is_users(file)
            frame = frame.f_back
        return False

    def on_library(self, path: Any) -> None:
        if path and is_users(name := os.fsdecode(path)):
            if "/" in name:
                self.note(Kind.FILE, name)
            self.note(*_NATIVE)
            self._on_import[name][_NATIVE] = None

    def on_command(self, command: list[Any], folder: Any = None) -> None:
        self._has_spawned = True
        given = [os.fsdecode(word) for word in command]
        inner = ["".join(parts) for line in given for parts in _SHELL_WORD.findall(line)]
        for word in dict.fromkeys(given + inner):
            path = str(Path(os.fsdecode(folder or "."), word))
            if _is_file(path):
                self.note(Kind.FILE, path)
                for script in scripts_beside(Path(path)) if path.endswith(".py") else ():
                    self.note(Kind.FILE, script)
            if "/" not in word and any(_is_file(f"{at}/{word}") for at in os.get_exec_path()):
                self.note(Kind.PROGRAM, word)

    def end(
        self, modules: frozenset[str], unrelated: frozenset[str], named: dict[str, Stamp]
    ) -> dict[str, str]:
        """The digest of all that the run depended on."""
        self._is_paused = True
        try:
            return self._digests(modules, unrelated, named)
        finally:
            self._is_paused, self._seen = False, {}

    def _digests(
        self, modules: frozenset[str], unrelated: frozenset[str], named: dict[str, Stamp]
    ) -> dict[str, str]:
        seen = {Dependency(Kind.FILE, name): at for name, at in named.items()} | self._seen
        digests, module_of = {}, {}
        for name in set(sys.modules) - self._first_modules - unrelated:
            if not (file := _file_of(name)):
                continue
            seen |= self._on_import.get(file, {})
            if name in modules:
                module_of[file] = name
            top = name.partition(".")[0]
            if top == "stepbench" or top in sys.stdlib_module_names:
                continue
            if library := self._release_of(_file_of(top) or file):
                digests[str(Dependency(Kind.PACKAGE, library[0]))] = library[1]
            elif is_in_site(file):
                seen.setdefault(Dependency(Kind.FILE, file), stamp(file))
        if _NATIVE in seen or "_cffi_backend" in sys.modules:
            seen.pop(_NATIVE, None)
            for name in filter(is_users, set(_mapped_libraries()) - self._first_libraries):
                first = self._libraries.setdefault(name, stamp(name))
                seen.setdefault(Dependency(Kind.FILE, name), first)
        for dependency, stamped in seen.items():
            kind, name = dependency
            if kind == Kind.PROGRAM:
                digests[str(dependency)] = dependency.digest()
            elif not self._is_output(name, stamped, now := stamp(name)):
                key = Dependency(Kind.MODULE, module_of[name]) if name in module_of else dependency
                # What changed under the run's hands matches nothing, so the run is made again.
                is_steady = now == stamped or kind in (Kind.FOLDER, Kind.PRESENCE)
                digests[str(key)] = dependency.digest() if is_steady else uuid.uuid4().hex[:16]
        return digests

    def _is_output(self, name: str, stamped: Stamp, now: Stamp) -> bool:
        """Whether the run, or a program that it started, made this file."""
        is_new = now is not None and now[2] >= self._began - 10**7  # file times lag by a tick
        is_gone = now is None and stamped is not None
        is_written = name in self.own or (name in self._updated and now != stamped)
        return is_written or is_gone or (self._has_spawned and is_new)


def _stack() -> Iterator[Any]:
    """The code of each caller, from the innermost outside this file."""
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        if frame.f_globals is not globals():
            yield frame.f_code


def _file_of(module: str) -> str:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else ""


def _is_importing() -> bool:
    return any(code.co_name == "_find_and_load" for code in _stack())


def _is_file(path: str) -> bool:
    return stamp(path) is not None and Path(path).is_file()


def _mapped_libraries() -> Iterator[str]:
    with suppress(OSError):  # only Linux tells
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
            if _LIBRARY.search(line := line.removesuffix(" (deleted)")):
                yield line.split(maxsplit=5)[-1]
