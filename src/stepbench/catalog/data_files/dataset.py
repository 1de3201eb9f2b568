"""A data file, with its labels, as the arrays that a problem takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from stepbench.catalog.data_files import doubts
from stepbench.catalog.data_files.cells import places_of, plain
from stepbench.catalog.data_files.containers import Variables
from stepbench.catalog.data_files.formats import kind_of, read_file, table_of
from stepbench.catalog.data_files.ids import take_names
from stepbench.catalog.data_files.labels import as_vector, read_labels, tidy_labels
from stepbench.catalog.data_files.layout import Layout, Use
from stepbench.catalog.data_files.paths import label_file, reading
from stepbench.catalog.data_files.special_tables import annotation, read_edges
from stepbench.catalog.data_files.table import KINDS, Table
from stepbench.core.errors import InputError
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
        size = "{:,} samples x {:,} features" if len(shape) == 2 else f"shape {shape}"
        return "; ".join([f"Read {self.source}: {size.format(*shape)}", *self.notes]) + "."


class _Wanted(NamedTuple):
    layout: Layout
    labels: str | None
    covariates: list[str]
    features: Sequence[str] | None
    use: Use

    def named(self) -> set[str]:
        """The columns that have a role already."""
        names = [self.labels or "", *self.covariates, *np.atleast_1d(self.layout.ignore)]
        return {plain(str(name)) for name in (*names, *(self.features or ()))} - {""}


def read_dataset(
    data: Any,
    layout: Layout,
    labels: Any = None,
    covariates: Any = None,
    features: Sequence[str] | None = None,
    use: Use | None = None,
) -> Dataset:
    """`labels` and `covariates` name columns or variables of the data; `labels` may name a file.

    With `features`, those columns are the data, in that order, and the others are passed over.
    """
    second = label_file(labels)
    own = None if second or labels is None else str(labels)
    extras = [] if covariates is None else list(map(str, np.atleast_1d(covariates)))
    wanted = _Wanted(layout, own, extras, features, use or Use())
    dataset = Dataset(data if isinstance(data, str) else "the DataFrame")
    if isinstance(data, str):
        with reading(data) as file:
            named = wanted.named() | {plain(str(layout.names))}
            content = read_file(file, layout, named, wanted.use)
            if isinstance(content, Table):
                _from_table(dataset, content, wanted)
                _refuse_coordinates(dataset.data, kind_of(file, layout), wanted)
            else:
                _from_variables(dataset, content, wanted)
            if layout.dominant == "refuse" and features is None:
                _refuse_dominance(dataset, wanted, can_ignore=isinstance(content, Table))
    else:
        _from_table(dataset, table_of(data), wanted)
    if second:
        dataset.labels, how = read_labels(
            *second, layout, dataset.names.samples, dataset.data.shape[0]
        )
        dataset.notes.append(f"labels from {second[0]}, {how}")
    return dataset


def _from_table(dataset: Dataset, table: Table, wanted: _Wanted) -> None:
    layout, labels, extras, features, use = wanted
    axis = int(layout.samples == "rows")  # of the features
    if layout.names is not False:
        take_names(table, layout.names, wanted.named(), ask=features is None)
    for name in np.atleast_1d(layout.ignore):
        table.ignore(str(name))
    table.notes += ["samples are the file's columns"] * (1 - axis)
    if table.annotations and axis:
        table.notes.append("in such a file, samples are usually the columns: samples=columns")
    if features and {*features} <= {*(table.names(1 - axis) or ())} - {*(table.names(axis) or ())}:
        raise InputError(f"its {KINDS[1 - axis]}s are the features; add [samples={KINDS[axis]}s]")
    texts = annotation(table, labels) if labels and not axis else None
    if labels and not texts:
        texts = table.texts(axis, table.take(axis, table.find(axis, labels), "labels from"))
    if taken := [table.take(axis, table.find(axis, name), "a covariate from") for name in extras]:
        titles = [table.titles[axis][place] or str(place + 1) for place in taken]
        dataset.covariates = pd.DataFrame(table.matrix(axis, np.array(taken), None), columns=titles)
    if features is not None and (known := table.names(axis)):
        table.kept[axis] = table.kept[axis][places_of(features, known)]
    if not all(map(len, table.kept)):
        raise InputError("it has no column of numbers; the option separator may help")
    dataset.data, dataset.notes = table.matrix(axis, table.kept[axis], use.missing), table.notes
    dataset.names = Names(table.names(1 - axis), table.names(axis))
    for side, names in enumerate(dataset.names):
        place = doubts.summary_row(dataset.data.T if side else dataset.data, names or ())
        if place is not None:
            raise _refusal(dataset, layout, side, [place], "sums up the others; {}")
    dataset.labels = texts and tidy_labels(texts, dataset.names.samples)


def _from_variables(dataset: Dataset, content: Variables, wanted: _Wanted) -> None:
    layout, labels, extras, features, _ = wanted
    options = ["names", "ignore", "sheet", *["header", "separator", "decimal"] * content.is_binary]
    if given := [option for option in options if getattr(layout, option) not in (None, ())]:
        raise InputError(f"the option {given[0]} applies only to tables")
    arrays, is_turned = content.arrays, layout.samples == "columns"
    if labels := labels or ("labels" if "labels" in arrays else None):
        dataset.labels = as_vector(content[labels])
        dataset.notes.append(f"labels from {labels!r}")
    if extras:
        parts = [as_vector(content[name]) for name in extras]
        dataset.covariates = np.column_stack([part.T if is_turned else part for part in parts])
    data = content[name := layout.variable or content.matrix_name(labels, *extras)]
    if data.dtype.kind not in "biufc":
        raise InputError(f"the variable {name!r} holds something other than real numbers")
    data = data.T if is_turned else data
    dataset.data = data.tocsr() if scipy.sparse.issparse(data) and data.ndim == 2 else data
    dataset.names = Names(*content.names[:: -1 if is_turned else 1])
    if features is not None and dataset.names.features:
        dataset.data = dataset.data[:, places_of(features, dataset.names.features)]
        dataset.names = Names(dataset.names.samples, features)
    dataset.notes[:0] = [f"data from {name!r}"] * (len(arrays) > 1)


def _refuse_coordinates(data: Array, kind: str, wanted: _Wanted) -> None:
    is_open = wanted.use.model in ("cp", "nmf") and not wanted.layout.format
    if is_open and doubts.are_coordinates(data, expected=wanted.use.model == "cp"):
        remedy = "set format=tns" if kind == "csv" else "save them as a .tns file"
        raise InputError(
            f"each row may hold indices and the value there; if so, {remedy}, "
            f"and if the table itself is the matrix, set format={kind}"
        )


def _refuse_dominance(dataset: Dataset, wanted: _Wanted, *, can_ignore: bool) -> None:
    is_real = dataset.data.ndim == 2 and dataset.data.dtype.kind != "c"
    if is_real and (found := doubts.dominant(dataset.data, wanted.use.rescales_features)):
        fault = (
            "holds over 99.9% of the squared norm, so a fit would see little else; {}, or rescale "
            "it; or to fit it as it is, set dominant=keep"
        )
        raise _refusal(dataset, wanted.layout, *found, fault, can_ignore)


def _refusal(
    dataset: Dataset,
    layout: Layout,
    axis: int,
    places: Sequence[int],
    fault: str,
    can_ignore: bool = True,
) -> InputError:
    """Names samples or features as the file has them; the remedy goes in the `fault`'s braces."""
    kind, names = KINDS[axis ^ (layout.samples == "columns")], dataset.names[axis]
    is_named = names and all(names[place] for place in places)
    title = ",".join(repr(names[place] if names and is_named else place + 1) for place in places)
    if len(places) > 1:
        kind, title = f"the group of {kind}s", f"({title})"
    remedy = f"set ignore={title}" if can_ignore and is_named else "remove it"
    return InputError(f"{kind} {title}{'' if is_named else ' of the data'} {fault.format(remedy)}")


def read_graph(name: str, layout: Layout) -> Any:
    """A text file lists edges. Any other holds a transition matrix."""
    with reading(name) as file:
        if kind_of(file, layout) == "csv":
            return read_edges(file, layout)
    return read_dataset(name, Layout(dominant="keep")).data


def read_mask(name: str, layout: Layout, names: Names) -> Any:
    """A file laid out as the data's is."""
    mask = read_dataset(name, Layout(layout.samples, encoding=layout.encoding, dominant="keep"))
    for ours, theirs in zip(names, mask.names, strict=True):
        if ours and theirs and list(map(plain, ours)) != list(map(plain, theirs)):
            raise InputError(f"{name} must have the data's rows and columns, in the same order")
    return mask.data
