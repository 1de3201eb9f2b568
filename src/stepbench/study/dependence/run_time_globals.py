"""Globals that were set after their module was imported, which a worker's own import would miss."""

import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from stepbench.core.errors import InputError
from stepbench.core.fingerprints import value_fingerprint
from stepbench.study.dependence.reach import Place

_UNSENDABLE = "unsendable"
# A global that starts so is a cache, which the worker fills for itself.
_UNFILLED: tuple[Any, ...] = (None, {}, [])


class _Imported(NamedTuple):
    """One import of a module in this process."""

    spec: Any
    source: bytes
    #: What its globals were before anything set them.
    digests: dict[Place, str]


_imported: dict[str, _Imported] = {}


def changed(
    values: Mapping[Place, Any], in_worker: Callable[[list[Place]], dict[Place, str]]
) -> dict[Place, str]:
    """The digest of each value that is not the one that its import gave.

    `in_worker` calls `fresh_digests` there. Where a file was edited after it was imported, the
    edit counts, and the old values in this process are no changes.
    """
    now = {place: _digest(value) for place, value in values.items()}
    files = {place.module: Path(vars(sys.modules[place.module])["__file__"]) for place in values}
    for name, file in files.items():
        if name not in _imported or _imported[name].spec is not sys.modules[name].__spec__:
            _imported[name] = _Imported(sys.modules[name].__spec__, file.read_bytes(), {})
    edited = {name for name, file in files.items() if file.read_bytes() != _imported[name].source}
    if new := [place for place in values if place not in _imported[place.module].digests]:
        fresh = in_worker(new)
        for place in new:
            if place.name == "__code__" and fresh.get(place, now[place]) != now[place]:
                is_recent = files[place.module].stat().st_mtime > psutil.Process().create_time()
                edited |= {place.module} if is_recent else set()
        for place, digest in fresh.items():
            _imported[place.module].digests[place] = (
                now[place] if place.module in edited else digest
            )
    for name in sorted(edited):
        _say(f"{files[name]} was edited after it was imported: runs use the file as it is now")
    found = {}
    for place, digest in now.items():
        if place.name == "__code__" or digest == (
            first := _imported[place.module].digests.get(place)
        ):
            continue
        if digest != _UNSENDABLE:
            found[place] = digest
        elif first not in [*map(_digest, _UNFILLED)]:
            raise InputError(
                f"{'.'.join(filter(None, place))} was set at run time to something that cannot be "
                "sent to a worker process. Set it in its file, or make it inside the function"
            )
    return found


def fresh_digests(places: list[Place]) -> dict[Place, str]:
    for module in sorted({place.module for place in places}):
        import_module(module)
    digests = dict.fromkeys(places, "")
    for place in places:
        with suppress(AttributeError):
            digests[place] = _digest(place.read())
    return digests


def assign(values: Iterable[tuple[tuple[str, str, str], Any]]) -> None:
    """The places are plain tuples, since folders keep them and must not name our modules."""
    for parts, value in values:
        place = Place(*parts)
        setattr(place.resolve(), place.name, value)


def _digest(value: Any) -> str:
    try:
        return value_fingerprint(value)
    except Exception:  # pickling runs the user's code
        return _UNSENDABLE


def _say(message: str) -> None:
    print(f"stepbench: {message}", file=sys.stderr)
