"""A data file, with its labels, as the arrays that a problem takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from stepbench.catalog.data_files.formats import format_of, read_file
from stepbench.catalog.data_files.labels import labels_from_rows, tidy_labels
from stepbench.catalog.data_files.layout import Layout
from stepbench.catalog.data_files.sheet import Sheet
from stepbench.core.errors import InputError, unknown_name
from stepbench.core.points import Array, DataMatrix
from stepbench.protocols.problem import Names


@dataclass
class Dataset:
    source: str
    data: DataMatrix = None
    labels: DataMatrix = None
    covariates: DataMatrix = None
    names: Names = field(default_factory=Names)
    #: What was taken for what, to be shown to the user.
    notes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        shape = self.data.shape
        size = (
            f"{shape[0]:,} samples x {shape[1]:,} features" if len(shape) == 2 else f"shape {shape}"
        )
        return "; ".join([f"Read {self.source}: {size}", *self.notes]) + "."


def read_dataset(data: Any, layout: Layout, labels: Any, covariates: Any) -> Dataset:
    """`labels` and `covariates` name columns or variables of the data; `labels` may name a file."""
    dataset = Dataset(data if isinstance(data, str) else "the DataFrame")
    label_file = _label_file(labels)
    own_labels = None if label_file or labels is None else str(labels)
    extras = [] if covariates is None else list(map(str, np.atleast_1d(covariates)))
    content = (
        read_file(Path(data), layout, own_labels) if isinstance(data, str) else Sheet.of_frame(data)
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


def _label_file(labels: Any) -> tuple[Path, str | None] | None:
    """`labels.csv`, or with the column named, `labels.csv:diagnosis`."""
    if not isinstance(labels, str):
        return None
    if format_of(Path(labels)):
        return Path(labels), None
    file, _, column = labels.rpartition(":")
    return (Path(file), column) if format_of(Path(file)) else None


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
    for option in ("header", "names", "ignore", "separator", "decimal"):
        if getattr(layout, option) not in (None, ()):
            raise InputError(f"the option {option} applies only to CSV and Parquet files")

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
    if flat.dtype != object:
        return flat
    return tidy_labels([" ".join(map(str, np.ravel(cell))) for cell in flat], None)


def _add_labels(dataset: Dataset, file: Path, column: str | None, layout: Layout) -> None:
    content = read_file(file, Layout(encoding=layout.encoding), as_rows=True)
    if isinstance(content, dict):
        if (name := column or (min(content) if len(content) == 1 else None)) not in content:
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
