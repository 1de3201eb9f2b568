"""Where a file is, which format its name shows, and its bytes or text."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from stepbench.core.errors import InputError

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "txt"], "csv"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["svmlight", "svm", "libsvm"], "svmlight"),
    **dict.fromkeys(["mtx", "mm"], "mtx"),
    **dict.fromkeys(["excel", "xlsx", "xlsm", "xlsb", "xls", "ods"], "excel"),
    **dict.fromkeys(["hdf5", "h5", "hdf"], "hdf5"),
    **{name: name for name in ("npy", "npz", "mat", "h5ad", "tns", "gct", "idx")},
}


def format_of(file: Path) -> str | None:
    name = file.stem.lower() if file.suffix.lower() in _OPENERS else file.name.lower()
    return "idx" if re.search(r"idx\d-\w+$", name) else FORMATS.get(Path(name).suffix[1:])


def label_file(labels: Any) -> tuple[str, str | None] | None:
    """`labels.csv`, or with the column named, `labels.csv:diagnosis`."""
    if not isinstance(labels, str):
        return None
    file, _, column = (labels, "", "") if format_of(Path(labels)) else labels.rpartition(":")
    return (file, column or None) if format_of(Path(file)) else None


def files_of(options: Mapping[str, Any]) -> list[Path]:
    """The files that a problem's options name."""
    names = [options.get(key) for key in ("data", "mask", "graph")]
    names += (label_file(options.get("labels")) or ())[:1]
    files = [_expanded(name) for name in names if isinstance(name, str)]
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113 (no error if too long)


def _expanded(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (no error for Excel's ~$book.xlsx)


@contextmanager
def reading(name: str) -> Iterator[Path]:
    """The file's path. Whatever goes wrong inside is an `InputError` that names the file."""
    if not (file := _expanded(name)).is_file():
        raise InputError(f"{name} is a folder" if file.is_dir() else f"there is no file {name}")
    try:
        yield file
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {getattr(error, 'encoding', 'Unicode').upper()} text; save it as "
            "UTF-8, or set the option encoding, such as encoding=cp1252, or the option format"
        ) from None
    except ModuleNotFoundError as error:
        raise InputError(f"{name} needs {error.name}: pip install 'stepbench[files]'") from None
    except MemoryError as error:
        raise InputError(f"{name} does not fit in memory. {error}") from None
    except Exception as error:  # each library has its own errors for a damaged file
        cause = " ".join(re.findall(r"[^\s\0-\x1f]+", str(error))) or type(error).__name__
        raise InputError(f"cannot read {name}, which may be damaged: {cause}") from error


def open_bytes(file: Path) -> IO[bytes]:
    return _OPENERS.get(file.suffix.lower(), open)(file, "rb")


def open_text(file: Path, encoding: str | None) -> io.TextIOWrapper:
    """As UTF-8, unless told otherwise by `encoding` or by a byte-order mark."""
    stream: Any = open_bytes(file)
    return io.TextIOWrapper(stream, encoding or json.detect_encoding(stream.peek(4)[:4]))
