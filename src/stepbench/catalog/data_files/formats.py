"""Each file format, as one call of its library. The heavy ones are imported only when needed."""

import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy

from stepbench.catalog.data_files.layout import Layout
from stepbench.catalog.data_files.sheet import Sheet
from stepbench.core.errors import InputError
from stepbench.problems.inputs import check_size

_FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "txt"], "csv"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["svmlight", "svm", "libsvm"], "svmlight"),
    **dict.fromkeys(["mtx", "mm"], "mtx"),
    **{name: name for name in ("npy", "npz", "mat")},
}
# What the libraries raise on a file that is damaged, pickled or of another format.
_UNREADABLE = (
    OSError,
    ValueError,
    EOFError,
    LookupError,
    NotImplementedError,
    BadZipFile,
    zlib.error,
)


def format_of(file: Path, given: str | None = None) -> str | None:
    return _FORMATS.get(given or Path(file.name.lower().removesuffix(".gz")).suffix[1:])


def read_file(
    file: Path, layout: Layout, labels: str | None = None, *, as_rows: bool = False
) -> Any:
    """A `Sheet`, or arrays by name; with `as_rows`, a table comes as rows of text instead."""
    if not file.is_file():
        raise InputError(f"there is no file {file}")
    try:
        match format_of(file, layout.format):
            case "csv":
                from stepbench.catalog.data_files.cells import Cells
                from stepbench.catalog.data_files.spreadsheet import find_table

                cells = Cells(file, layout)
                if as_rows:
                    return [cells.row(index) for index in range(len(cells.lines))]
                return find_table(cells, layout, labels)
            case "parquet":
                import pandas as pd

                frame = pd.read_parquet(file)
                if not as_rows:
                    return Sheet.of_frame(frame)
                frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex))
                rows = [frame.columns, *frame.astype(object).to_numpy()]
                return [list(map(str, row)) for row in rows]
            case "npy":
                return {"array": np.load(file, mmap_mode="r", allow_pickle=False)}
            case "npz":
                with np.load(file, allow_pickle=False) as arrays:
                    is_sparse = {"format", "shape", "data"} <= set(arrays)
                    return {"matrix": scipy.sparse.load_npz(file)} if is_sparse else dict(arrays)
            case "mtx":
                check_size("the matrix", scipy.io.mminfo(file)[2])
                return {"matrix": scipy.io.mmread(file, spmatrix=False)}
            case "mat":
                variables = scipy.io.loadmat(file, spmatrix=False)
                return {name: value for name, value in variables.items() if name[0] != "_"}
            case "svmlight":
                from sklearn.datasets import load_svmlight_file

                return dict(zip(("matrix", "labels"), load_svmlight_file(file), strict=True))
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except UnicodeError:
        raise InputError(
            f"{file} is not {layout.encoding.removesuffix('-sig').upper()} text; save it as UTF-8, "
            "or set the option encoding, such as encoding=cp1252 or encoding=utf-16"
        ) from None
    except (*_UNREADABLE, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"cannot read {file}: {error}") from None
    raise InputError(
        f"cannot tell the format of {file}; save it as CSV, or set the option format to one of "
        + ", ".join(sorted(set(_FORMATS.values())))
    )
