"""The studies that a folder keeps beside its runs. Reading them runs nothing."""

import hashlib
import json
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from stepbench.core.errors import InputError

STUDIES = "studies"
ARRAYS = f"{STUDIES}/arrays"
RECORD, CODE, OBJECTS = "study.json", "code", "objects.pickle"
# Reading a larger file once more would slow each study by many seconds.
_MOST_BYTES_DIGESTED = 2**32


class StoredStudy(msgspec.Struct, frozen=True, kw_only=True):
    """One call of `stepbench.run`. Its paths start at the project's folder, which is not named."""

    #: Its folder within `studies`.
    name: str = ""
    date: str = ""
    command: str
    #: Those of `stepbench.run`, as `study.arguments` writes them.
    arguments: dict[str, Any]
    #: The names of its problems, with grids expanded.
    problems: list[str]
    #: Why it could not be kept whole; empty if it was.
    obstacle: str = ""
    #: The version of Python that alone can load its objects; empty if any can.
    bytecode: str = ""
    arrays: list[str] = []
    #: Where it ran, and where its runs went.
    working_folder: str
    results_folder: str
    #: For each of the user's source files, the name of its copy within `code`.
    code: dict[str, str] = {}
    #: The names of the secrets that were left out of its code and objects.
    secrets: list[str] = []
    #: The folders from which those were imported.
    search_path: list[str] = []
    #: A digest of each data file, and of each environment variable that the code reads,
    #: which is empty for a secret.
    data: dict[str, str] = {}
    environment: dict[str, str] = {}
    #: The files that the arguments name by an absolute path, each under the text that does.
    spellings: dict[str, str] = {}
    libraries: dict[str, str] = {}
    #: The ids of the runs that it made or reused.
    runs: list[str] = []

    def encoded(self) -> bytes:
        # Not msgspec's JSON, which writes infinity as null.
        return json.dumps(msgspec.structs.asdict(self), indent=1).encode() + b"\n"


def read_studies(folder: Path) -> list[StoredStudy]:
    """Newest first."""
    studies = []
    for file in (folder / STUDIES).glob(f"*/{RECORD}"):
        try:
            found = msgspec.convert(json.loads(file.read_bytes()), StoredStudy)
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise InputError(f"cannot read {file}: {error}") from None
        studies.append(msgspec.structs.replace(found, name=file.parent.name))
    return sorted(studies, key=lambda study: study.date, reverse=True)


def drop_studies_without(folder: Path, runs: Collection[str]) -> None:
    """Delete the studies that have none of these runs, and the arrays that only they held."""
    wanted = set()
    for study in read_studies(folder):
        if any(run in runs for run in study.runs):
            wanted |= set(study.arrays)
        else:
            shutil.rmtree(folder / STUDIES / study.name)
    for file in (folder / ARRAYS).glob("*.npy"):
        if file.name not in wanted:
            file.unlink()


def file_digest(file: Path) -> str:
    """What `sha256sum` prints, or the size of a huge file; "" if it cannot be read."""
    try:
        if not file.is_file():
            return ""
        if (size := file.stat().st_size) > _MOST_BYTES_DIGESTED:
            return f"{size} bytes"
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""
