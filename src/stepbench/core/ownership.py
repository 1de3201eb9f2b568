"""Whose code a file is. The distribution that installed it decides, wherever it lies.

A library is known by its release. The user's own code is digested, started afresh for each run,
and sent to a cluster, so that is the safe answer where there is doubt.
"""

import hashlib
import importlib.metadata
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlparse

_SITES = ("site-packages", "dist-packages")
# The folders that EasyBuild and Spack leave at the top of what they install.
_MARKS_OF_HPC_MODULES = ("easybuild", ".spack")
_EXTENSION = re.compile(r"\.(so|dylib),")


def release_of(file: str) -> tuple[str, str] | None:
    """The library's package that holds a module's file, and its release. None for the user's."""
    place = Path(file).absolute()
    searched = {Path(entry).absolute() for entry in sys.path}
    sites = [folder for folder in place.parents if folder.name in _SITES]
    if not (site := next(iter(sites or [f for f in place.parents if f in searched]), None)):
        return None
    # Distributions can share a namespace package, but not a folder that has an `__init__`.
    folders = reversed(place.relative_to(site).parents[:-1])
    package = next((f for f in folders if (site / f / "__init__.py").is_file()), None)
    entry = f"{package}/" if package else f"{place.relative_to(site)},"
    with suppress(OSError):
        if (owner := _owner(site, entry, site.stat().st_mtime_ns)) and not _is_users(owner):
            return entry.partition(".")[0].strip("/").replace("/", "."), _release(owner, entry)
    return None


def is_in_site(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def exceptions_to_sites() -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The starts of paths: of the user's packages in a site folder, and of libraries elsewhere."""
    found: dict[bool, set[str]] = {True: set(), False: set()}
    for site in (Path(entry).absolute() for entry in sys.path):
        in_site = site.name in _SITES
        for record in site.glob(f"*.dist-info/{'direct_url.json' if in_site else 'RECORD'}"):
            if _is_users(owner := record.parent) == in_site:
                found[in_site] |= {f"{site}/{entry}" for entry in _entries(owner)}
    return tuple(found[True]), tuple(found[False])


def _entries(owner: Path) -> Iterator[str]:
    """The folders in which it has files, and its files at the top."""
    for line in _text(owner / "RECORD").split():
        folder, slash, _ = (name := line.partition(",")[0]).rpartition("/")
        if folder != "__pycache__" and not name.startswith(("..", "/")):
            yield folder + slash or name


@cache
def _owner(site: Path, entry: str, changed: int) -> Path | None:
    """The folder of metadata whose record of files has this entry."""
    top, in_site = re.split("[/.]", entry)[0], site.name in _SITES
    # Outside a site folder, an egg-info is what building leaves in the user's own checkout.
    kinds = (".dist-info", ".egg-info") if in_site else (".dist-info",)
    owners = [path for path in site.iterdir() if path.suffix in kinds]
    for owner in sorted(owners, key=lambda path: _name(path.stem) != top.lower()):
        if record := _text(owner / "RECORD"):
            if f"\n{entry}" in f"\n{record}":
                return owner
        # Debian and older conda packages keep no record.
        elif in_site and (_name(owner.stem) == top.lower() or top in _tops(owner)):
            return owner
    return None


def _tops(owner: Path) -> list[str]:
    return _text(owner / "top_level.txt").split()


def _is_users(owner: Path) -> bool:
    """Whether it is the user's own project, and no library that was built from source."""
    if not (source := _source(owner)) or _name(owner.stem) in _our_requirements():
        return False
    url = urlparse(source)
    if url.scheme != "file" or os.path.exists(unquote(url.path)):  # noqa: PTH110  # never raises
        return True
    # The source is not here, as for an HPC module. Nor could compiled parts travel.
    return owner.stat().st_uid == os.getuid() and not _EXTENSION.search(_text(owner / "RECORD"))


def _source(owner: Path) -> str:
    """What it was built from by hand. pip notes this also when it builds for a package manager."""
    prefix = owner.parents[3:4]  # as in PREFIX/lib/python3.13/site-packages
    is_managed = _text(owner / "INSTALLER").strip() == "conda" or any(
        os.path.isdir(top / mark)  # noqa: PTH112
        for top in prefix
        for mark in _MARKS_OF_HPC_MODULES
    )
    with suppress(ValueError, KeyError):
        return "" if is_managed else json.loads(_text(owner / "direct_url.json"))["url"]
    return ""


def _release(owner: Path, entry: str) -> str:
    """The version, and after a space a digest, if it can be built again under that version."""
    version = importlib.metadata.PathDistribution(owner).version
    if not _source(owner):
        return version
    lines = _text(owner / "RECORD").split()
    files = sorted(line for line in lines if line.startswith(entry) and ".pyc," not in line)
    return f"{version} {hashlib.sha256(repr(files).encode()).hexdigest()[:8]}"


@cache
def _our_requirements() -> set[str]:
    lines = importlib.metadata.requires("stepbench") or []
    return {re.split(r"[^\w-]", line)[0].replace("-", "_") for line in lines if "extra" not in line}


def _name(stem: str) -> str:
    return stem.partition("-")[0].lower()


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
