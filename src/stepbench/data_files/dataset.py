"""A data file, with its labels, as the arrays that a problem takes."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from stepbench.data_files.labels import labels_from_rows, tidy_labels
from stepbench.data_files.options import Layout
from stepbench.data_files.sheet import Sheet
from stepbench.data_files.spreadsheet import read_rows, read_spreadsheet
from stepbench.errors import InputError, unknown_name
from stepbench.points import Array
from stepbench.problems.inputs import check_size
from stepbench.protocols.problem import Names

_FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "txt"], "csv"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["svmlight", "svm", "libsvm"], "svmlight"),
    **dict.fromkeys(["mtx", "mm"], "mtx"),
    **{name: name for name in ("npy", "npz", "mat")},
}
# What the libraries raise on a file that is damaged, pickled or of another format.
_UNREADABLE = (
    OSError, ValueError, EOFError, LookupError, NotImplementedError, zipfile.BadZipFile,
    scipy.io.matlab.MatReadError,
)  # fmt: skip


@dataclass
class Dataset:
    source: str
    data: Array = None
    labels: Array = None
    covariates: Array = None
    names: Names = field(default_factory=Names)
    #: What was taken for what, to be shown to the user.
    notes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        shape = self.data.shape
        size = (
            f"{shape[0]:,} samples x {shape[1]:,} features" if len(shape) == 2 else f"shape {shape}"
        )
        return "; ".join([f"Read {self.source}: {size}", *self.notes]) + "."


def read_dataset(data: str | pd.DataFrame, layout: Layout, labels: Any, covariates: Any) -> Dataset:
    """`labels` and `covariates` name columns or variables of the data; `labels` may name a file."""
    dataset = Dataset(data if isinstance(data, str) else "the DataFrame")
    label_file = _label_file(labels)
    own_labels = None if label_file or labels is None else str(labels)
    extras = [] if covariates is None else list(map(str, np.atleast_1d(covariates)))
    content = (
        _read(Path(data), layout, own_labels) if isinstance(data, str) else Sheet.of_frame(data)
    )
    try:
        if isinstance(content, Sheet):
            _from_sheet(dataset, content, layout, own_labels, extras)
        else:
            _from_arrays(dataset, content, layout, own_labels, extras)
    except InputError as error:
        raise InputError(f"{dataset.source}: {error}") from None
    if label_file:
        _add_labels(dataset, *label_file, layout)
    return dataset


def _format_of(file: Path, given: str | None = None) -> str | None:
    return _FORMATS.get(given or Path(file.name.lower().removesuffix(".gz")).suffix[1:])


def _label_file(labels: Any) -> tuple[Path, str | None] | None:
    """`labels.csv`, or with the column named, `labels.csv:diagnosis`."""
    if not isinstance(labels, str):
        return None
    if _format_of(Path(labels)):
        return Path(labels), None
    file, _, column = labels.rpartition(":")
    return (Path(file), column) if _format_of(Path(file)) else None


def _read(file: Path, layout: Layout, labels: str | None = None, *, as_rows: bool = False) -> Any:
    """A `Sheet`, or arrays by name; with `as_rows`, a table comes as rows of text instead."""
    if not file.is_file():
        raise InputError(f"there is no file {file}")
    try:
        match _format_of(file, layout.format):
            case "csv" if as_rows:
                return [row for _, row in read_rows(file, layout)]
            case "csv":
                return read_spreadsheet(file, layout, labels)
            case "parquet" if as_rows:
                frame = pd.read_parquet(file)
                frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex))
                return [
                    list(map(str, row)) for row in [frame.columns, *frame.astype(object).to_numpy()]
                ]
            case "parquet":
                return Sheet.of_frame(pd.read_parquet(file))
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
    except _UNREADABLE as error:
        raise InputError(f"cannot read {file}: {error}") from None
    raise InputError(
        f"cannot tell the format of {file}; save it as CSV, or set the option format to one of "
        + ", ".join(sorted(set(_FORMATS.values())))
    )


def _from_sheet(
    dataset: Dataset, sheet: Sheet, layout: Layout, labels: str | None, extras: list[str]
) -> None:
    ignored = list(map(str, np.atleast_1d(layout.ignore)))
    sheet.take_row_names(layout.names, reserved=[*extras, *ignored, *filter(None, [labels])])
    sheet.ignore(ignored)
    if layout.samples == "columns":
        sheet.transpose()
    if labels:
        dataset.labels = tidy_labels(sheet.take_text(labels, "labels"), sheet.row_names)
    if extras:
        dataset.covariates = sheet.take_numbers(extras, "covariates")
    dataset.data, dataset.notes = sheet.remaining_numbers(), sheet.notes
    dataset.names = Names(sheet.row_names, sheet.column_names)


def _from_arrays(
    dataset: Dataset,
    arrays: Mapping[str, Array],
    layout: Layout,
    labels: str | None,
    extras: list[str],
) -> None:
    def variable(name: str) -> Array:
        if name not in arrays:
            raise unknown_name("variable", name, arrays)
        return arrays[name].T if layout.samples == "columns" else arrays[name]

    if labels := labels or ("labels" if "labels" in arrays else None):
        dataset.labels = _vector(variable(labels))
        dataset.notes.append(f"labels from {labels!r}")
    if extras:
        dataset.covariates = np.column_stack([variable(name) for name in extras])
    others = [name for name in arrays if name not in (labels, *extras)]
    matrices = [name for name in others if sum(size > 1 for size in arrays[name].shape) >= 2]
    if not layout.variable and len(matrices or others) != 1:
        raise InputError(f"choose the data with variable=NAME, among {', '.join(others) or 'none'}")
    name = layout.variable or (matrices or others)[0]
    dataset.data = variable(name)
    if len(arrays) > 1:
        dataset.notes.insert(0, f"data from {name!r}")


def _vector(array: Array) -> Array:
    """MATLAB holds a vector as a matrix, and each word of a cell array as an array."""
    flat = np.ravel(array) if sum(size > 1 for size in array.shape) <= 1 else array
    return np.array([np.ravel(cell)[0] for cell in flat]) if flat.dtype == object else flat


def _add_labels(dataset: Dataset, file: Path, column: str | None, layout: Layout) -> None:
    content = _read(file, Layout(encoding=layout.encoding), as_rows=True)
    if isinstance(content, dict):
        if (name := column or next(iter(content))) not in content or (
            len(content) > 1 and not column
        ):
            raise InputError(f"write {file}:NAME, with one of {', '.join(content)}")
        dataset.labels, how = _vector(content[name]), "in order"
    else:
        try:
            texts, how = labels_from_rows(
                content, column, dataset.names.samples, dataset.data.shape[0]
            )
            dataset.labels = tidy_labels(texts, dataset.names.samples)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
    dataset.notes.append(f"labels from {file}, {how}")
