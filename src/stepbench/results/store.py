"""The results folder: Parquet files with a row per run, whose trace is a nested column.

Each finished run becomes a file of its own, by an atomic rename. The files are merged when the
writer closes. Later rows supersede earlier ones, so a crash at any point leaves a sound folder.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from stepbench.core.errors import InputError
from stepbench.core.fingerprints import value_fingerprint
from stepbench.core.status import Status
from stepbench.results.record import Record as Record
from stepbench.results.schema import completed
from stepbench.results.schema import stack as stack

FORMAT_VERSION = 1
IDENTITY = ("problem", "solver", "seed", "fingerprint", "version")
_FORMAT_KEY = b"stepbench.format"
_PATTERN = "runs-" + "[0-9]" * 9 + ".parquet"


def point_name(record: Record) -> str:
    """The file, within a folder, that holds this run's final point."""
    return f"points/{value_fingerprint([record.get(key) for key in IDENTITY])}.npz"


def point_reader(folder: Path) -> Callable[[str], bytes]:
    points = folder.resolve() / "points"
    return lambda name: (points / Path(name).name).read_bytes()


def read_folder(folder: Path) -> pa.Table | None:
    """The current runs in a folder, or None if there are none."""
    while files := sorted(folder.glob(_PATTERN)):
        try:
            return _current(stack([_read_file(file) for file in files]))
        except FileNotFoundError:
            if sorted(folder.glob(_PATTERN)) == files:  # else a writer has just merged them
                raise
    return None


def _read_file(file: Path) -> pa.Table:
    try:
        table = pq.ParquetFile(file).read()
    except pa.ArrowInvalid as error:
        raise InputError(f"{file} is damaged: {error}") from None
    found = int((table.schema.metadata or {}).get(_FORMAT_KEY, 0))
    if not found:
        raise InputError(f"{file} was not written by stepbench")
    if found > FORMAT_VERSION:
        raise InputError(
            f"{file} has format version {found}, but this stepbench reads up to "
            f"{FORMAT_VERSION}; upgrade stepbench"
        )
    return completed(table)


def _current(table: pa.Table) -> pa.Table:
    """Keep the newest version of each problem and of each solver on it, and one run per seed."""
    runs = table.select([*IDENTITY, "status"]).to_pandas()
    runs = runs[runs.fingerprint == runs.groupby("problem").fingerprint.transform("last")]
    runs = runs[runs.version == runs.groupby(["problem", "solver"]).version.transform("last")]
    # A repeat that the machine cut short does not undo a sound run of the same thing.
    runs = runs.assign(sound=~runs.status.isin([Status.ERROR, Status.TIMEOUT])).sort_values(
        "sound", kind="stable"
    )
    kept = runs.drop_duplicates(["problem", "solver", "seed"], keep="last").index.sort_values()
    return table if len(kept) == len(table) else table.take(kept.to_numpy())


def _file_name(number: int) -> str:
    return f"runs-{number:09}.parquet"


class Writer:
    """Adds runs to a folder. Get one from `open_folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        files = sorted(folder.glob(_PATTERN))
        self._last_number = int(files[-1].stem.removeprefix("runs-")) if files else 0

    def add(self, table: pa.Table, replacing: int = 0) -> None:
        """Save the runs, which may stand in for this writer's last few files."""
        self._last_number += 1
        versioned = table.replace_schema_metadata({_FORMAT_KEY: str(FORMAT_VERSION)})
        # Statistics and dictionaries cost time, and pay only in a file of many runs.
        compact = {"write_statistics": len(table) > 1, "use_dictionary": len(table) > 1}
        self._write(_file_name(self._last_number), partial(pq.write_table, versioned, **compact))
        for number in range(self._last_number - replacing, self._last_number):
            (self._folder / _file_name(number)).unlink()

    def add_point(self, name: str, packed: bytes) -> None:
        self._write(name, lambda file: file.write(packed))

    def _write(self, name: str, write: Callable[[BinaryIO], object]) -> None:
        unfinished, finished = self._folder / ".unfinished", self._folder / name
        try:
            with unfinished.open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            finished.parent.mkdir(exist_ok=True)
            unfinished.replace(finished)
        except OSError as error:
            unfinished.unlink(missing_ok=True)
            raise InputError(
                f"cannot write to {self._folder}: {error.strerror or error}. The runs saved so "
                "far are safe, and the same command completes the rest"
            ) from None

    def merge(self) -> None:
        """Replace all files by one, which opens much faster."""
        files = sorted(self._folder.glob(_PATTERN))
        if len(files) > 1:
            current = _current(stack([_read_file(file) for file in files]))
            self.add(current)
            for file in files:
                file.unlink()
            wanted = {self._folder / name for name in current["point"].to_pylist()}
            for file in set(self._folder.glob("points/" + "[0-9a-f]" * 16 + ".npz")) - wanted:
                file.unlink()


@contextmanager
def open_folder(folder: Path) -> Iterator[Writer]:
    """The folder's only writer. A second one is refused."""
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"another stepbench is writing to {folder}; wait, or choose another"
        ) from None
    except OSError as error:
        raise InputError(f"cannot use {folder} as a results folder: {error.strerror}") from None
    try:
        writer = Writer(folder)
        yield writer
        writer.merge()
    finally:
        lock.release()
