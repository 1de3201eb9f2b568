"""What a run used outside its own pickle, by names that can be looked up again later."""

import hashlib
import os
import shutil
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

from stepbench.core.imports import find_module
from stepbench.core.ownership import release_of

ABSENT = "absent"
# A larger file is known by its size and date: reading it again would slow each study.
_MOST_BYTES_READ = 2**28

#: Tells, without reading it, whether a file has changed; None if there is no such file.
Stamp: TypeAlias = tuple[int, int, int] | None


class Kind(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    #: Only whether there is such a file or folder.
    PRESENCE = "presence"
    #: A file in which a run keeps work for the next, so that its content is no input.
    CACHE = "cache"
    PROGRAM = "program"
    MODULE = "module"
    PACKAGE = "package"


class Dependency(NamedTuple):
    kind: Kind
    name: str

    def __str__(self) -> str:
        """Without the name of the user's home, since folders get shared."""
        rest = self.name.removeprefix(f"{Path.home()}/")
        return f"{self.kind}:{'' if rest == self.name else '~/'}{rest}"

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, name = text.partition(":")
        return cls(Kind(kind), f"{Path.home()}{name[1:]}" if name.startswith("~/") else name)

    def digest(self) -> str:
        """What it is now, as seen from this process."""
        if self.kind == Kind.CACHE:
            return ""
        if self.kind == Kind.PRESENCE:
            return "present" if stamp(self.name) else ABSENT
        place: str | None = self.name
        if self.kind == Kind.PROGRAM:
            place = shutil.which(self.name)
        elif self.kind in (Kind.MODULE, Kind.PACKAGE):
            place = getattr(find_module(self.name), "origin", None)
        if not place:
            return ABSENT
        if self.kind == Kind.PACKAGE:
            return library[1] if (library := release_of(place)) else ABSENT
        if (self.kind == Kind.FOLDER) != Path(place).is_dir():
            return ABSENT
        return _content(str(Path(place).absolute()), stamp(place))


def stamp(path: str) -> Stamp:
    try:
        found = os.stat(path)  # noqa: PTH116  # on the solver's clock, where a Path is slow
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


@lru_cache(maxsize=4096)
def _content(path: str, stamped: Stamp) -> str:
    place = Path(path)
    try:
        if place.is_dir():
            content = repr(sorted({entry.name for entry in place.iterdir()} - {"__pycache__"}))
        elif not (stamped and place.is_file()):  # reading a pipe would empty it
            return ABSENT
        elif stamped[0] > _MOST_BYTES_READ:
            content = repr(stamped[:2])
        else:
            with place.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ABSENT
    return hashlib.sha256(content.encode()).hexdigest()[:16]
