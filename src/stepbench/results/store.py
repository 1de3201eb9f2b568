"""The results folder: Parquet files with a row per run, whose trace is a nested column.

Each finished run becomes a file of its own, by an atomic rename, and the files are merged when the
writer closes. So a crash at any point leaves a sound folder. Only `Writer.keep_only` deletes a run.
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
from stepbench.results.format_1 import upgraded
from stepbench.results.schema import stack

FORMAT_VERSION = 2
_FORMAT_KEY = b"stepbench.format"
_PATTERN = "runs-" + "[0-9]" * 9 + ".parquet"
_POINTS = "points/" + "[0-9a-f]" * 16 + ".npz"


def point_name(run_id: str) -> str:
    """The file, within a folder, that holds a run's final point."""
    return f"points/{run_id}.npz"


def point_reader(folder: Path) -> Callable[[str], bytes]:
    points = folder.resolve() / "points"
    return lambda name: (points / Path(name).name).read_bytes()


def read_folder(folder: Path) -> pa.Table | None:
    """Every run in a folder, or None if there are none. See `history` for which are current."""
    while files := sorted(folder.glob(_PATTERN)):
        try:
            return _read_files(files)
        except FileNotFoundError:
            if sorted(folder.glob(_PATTERN)) == files:  # else a writer has just merged them
                raise
    return None


def stored_runs(folder: Path) -> pa.Table:
    """Every run in a folder that must hold some."""
    if not folder.is_dir():
        raise InputError(f"there is no results folder at {folder}")
    if not (table := read_folder(folder)):
        raise InputError(f"{folder} holds no runs")
    return table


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
    return upgraded(table) if found == 1 else table


def _read_files(files: list[Path]) -> pa.Table:
    table = stack([_read_file(file) for file in files])
    last = {run_id or row: row for row, run_id in enumerate(table["id"].to_pylist())}
    return table if len(last) == len(table) else table.take(sorted(last.values()))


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

    def add_file(self, name: str, content: bytes) -> None:
        self._write(name, lambda file: file.write(content))

    def _write(self, name: str, write: Callable[[BinaryIO], object]) -> None:
        unfinished, finished = self._folder / ".unfinished", self._folder / name
        try:
            with unfinished.open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            finished.parent.mkdir(parents=True, exist_ok=True)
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
            self._replace(files, _read_files(files))

    def keep_only(self, table: pa.Table) -> None:
        """Delete every other run, and every point that these do not name."""
        self._replace(sorted(self._folder.glob(_PATTERN)), table)
        wanted = {self._folder / name for name in table["point"].to_pylist()}
        for file in set(self._folder.glob(_POINTS)) - wanted:
            file.unlink()

    def _replace(self, files: list[Path], table: pa.Table) -> None:
        if len(table):
            self.add(table)
        for file in files:
            file.unlink()


@contextmanager
def open_folder(folder: Path, merges: bool = True) -> Iterator[Writer]:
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
        if merges:
            writer.merge()
    finally:
        lock.release()
