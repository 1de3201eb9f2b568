"""A data file, with its labels, as the arrays that a problem takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from stepbench.catalog.data_files import rules
from stepbench.catalog.data_files.containers import Variables
from stepbench.catalog.data_files.formats import kind_of, read_file, read_rows, table_of
from stepbench.catalog.data_files.ids import take_names
from stepbench.catalog.data_files.labels import labels_from_rows, tidy_labels
from stepbench.catalog.data_files.layout import Layout, Use
from stepbench.catalog.data_files.paths import label_file, reading
from stepbench.catalog.data_files.special_tables import read_edges
from stepbench.catalog.data_files.table import KINDS, Table, find_name
from stepbench.core.errors import InputError, unknown_name
from stepbench.core.points import Array, DataMatrix
from stepbench.problems.inputs import check_size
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
            "{:,} samples x {:,} features".format(*shape) if len(shape) == 2 else f"shape {shape}"
        )
        return "; ".join([f"Read {self.source}: {size}", *self.notes]) + "."


class _Wanted(NamedTuple):
    layout: Layout
    labels: str | None
    covariates: list[str]
    features: Sequence[str] | None
    use: Use

    def named(self) -> set[str]:
        """The columns that have a role already."""
        names = [self.labels or "", *self.covariates, *np.atleast_1d(self.layout.ignore)]
        return {rules.plain(str(name)) for name in (*names, *(self.features or ()))} - {""}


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
            named = wanted.named() | {rules.plain(str(layout.names))}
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
        _add_labels(dataset, *second, layout)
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
    texts = table.annotation(labels) if labels and not axis else None
    if labels and not texts:
        texts = table.texts(axis, table.take(axis, labels, "labels")[0])
    if extras:
        taken = dict(table.take(axis, name, "a covariate") for name in extras)
        dataset.covariates = pd.DataFrame(table.matrix(axis, taken, None), columns=taken.values())
    if features is not None and (known := table.names(axis)):
        places = list(table.kept[axis].items())
        table.kept[axis] = dict(places[place] for place in _places_of(features, known))
    if not table.kept[axis]:
        raise InputError("it has no column of numbers; the option separator may help")
    dataset.data, dataset.notes = table.matrix(axis, table.kept[axis], use.missing), table.notes
    dataset.names = Names(table.names(1 - axis), table.names(axis))
    kinds = KINDS[1 - axis], KINDS[axis]
    for kind, numbers, names in zip(
        kinds, (dataset.data, dataset.data.T), dataset.names, strict=True
    ):
        if numbers.size and (place := rules.summary_row(numbers, names)) is not None:
            if name := names and names[place]:
                raise InputError(
                    f"{kind} {name!r} sums up the others; remove it, or set ignore={name!r}"
                )
            raise InputError(f"the last {kind} sums up the others; remove it")
    dataset.labels = texts and tidy_labels(texts, dataset.names.samples)


def _places_of(features: Sequence[str], known: Sequence[str]) -> list[int]:
    spellings: dict[str, dict[int, str]] = {}
    for place, name in enumerate(known):
        spellings.setdefault(rules.plain(name), {})[place] = name
    if lacking := [name for name in features if rules.plain(name) not in spellings]:
        some = ", ".join(map(repr, lacking[:5]))
        raise InputError(f"it lacks {len(lacking):,} of the {len(features):,} features: {some}")
    return [find_name(name, spellings[rules.plain(name)], "feature") for name in features]


def _from_variables(dataset: Dataset, content: Variables, wanted: _Wanted) -> None:
    layout, labels, extras, features, _ = wanted
    for option in (
        "names",
        "ignore",
        "sheet",
        *("header", "separator", "decimal") * content.is_binary,
    ):
        if getattr(layout, option) not in (None, ()):
            raise InputError(f"the option {option} applies only to tables")
    arrays, is_turned = content.arrays, layout.samples == "columns"
    if labels := labels or ("labels" if "labels" in arrays else None):
        dataset.labels = _vector(_variable(arrays, labels))
        dataset.notes.append(f"labels from {labels!r}")
    if extras:
        parts = [_vector(_variable(arrays, name)) for name in extras]
        dataset.covariates = np.column_stack([part.T if is_turned else part for part in parts])
    others = [name for name in arrays if name not in (labels, *extras)]
    choices = [name for name in others if sum(n > 1 for n in arrays[name].shape) >= 2] or others
    if not (name := layout.variable or content.main or (len(choices) == 1 and choices[0])):
        raise InputError(
            f"choose the data with variable=NAME, among {', '.join(choices) or 'none'}"
        )
    data = _variable(arrays, name)
    if data.dtype.kind not in "biufc":
        raise InputError(f"the variable {name!r} holds something other than real numbers")
    data = data.T if is_turned else data
    dataset.data = data.tocsr() if scipy.sparse.issparse(data) and data.ndim == 2 else data
    dataset.names = Names(*content.names[:: -1 if is_turned else 1])
    if features is not None and dataset.names.features:
        dataset.data = dataset.data[:, _places_of(features, dataset.names.features)]
        dataset.names = Names(dataset.names.samples, features)
    dataset.notes[:0] = [f"data from {name!r}"] * (len(arrays) > 1)


def _variable(arrays: dict[str, Any], name: str) -> Any:
    """A slash and a dot both lead into a group or a struct."""
    known = {key.replace("/", "."): key for key in arrays}
    if not (key := name if name in arrays else known.get(name.strip("/").replace("/", "."))):
        inner = [key for key in arrays if key.startswith((f"{name}.", f"{name}/"))]
        raise unknown_name("variable", name, inner or arrays)
    if scipy.sparse.issparse(arrays[key]):
        return arrays[key]
    check_size(f"the variable {name!r}", *arrays[key].shape)
    return np.asarray(arrays[key][...])


def _vector(array: Any) -> Array:
    """MATLAB holds a vector as a matrix, even a sparse one, and a word in a cell as an array."""
    if scipy.sparse.issparse(array):
        check_size("the labels or covariates", *array.shape)
        array = array.toarray()
    flat = np.ravel(array) if sum(size > 1 for size in array.shape) <= 1 else array
    if flat.dtype != object:
        return flat
    return tidy_labels([" ".join(map(str, np.ravel(cell))) for cell in flat], None)


def _refuse_coordinates(data: Array, kind: str, wanted: _Wanted) -> None:
    is_open = wanted.use.model in ("cp", "nmf") and not wanted.layout.format
    if is_open and rules.are_coordinates(data, expected=wanted.use.model == "cp"):
        remedy = "set format=tns" if kind == "csv" else "save them as a .tns file"
        raise InputError(
            f"each row may hold indices and the value there; if so, {remedy}, "
            f"and if the table itself is the matrix, set format={kind}"
        )


def _refuse_dominance(dataset: Dataset, wanted: _Wanted, *, can_ignore: bool) -> None:
    data, layout, use = dataset.data, wanted.layout, wanted.use
    if (
        data.ndim == 2
        and data.dtype.kind != "c"
        and (found := rules.dominant(data, use.rescales_features))
    ):
        axis, place = found
        kind, names = KINDS[axis ^ (layout.samples == "columns")], dataset.names[axis]
        title = repr(names[place]) if names and names[place] else f"{place + 1} of the data"
        remedy = f"set ignore={title}" if can_ignore and names and names[place] else "remove it"
        raise InputError(
            f"{kind} {title} holds over 99.9% of the squared norm, so a fit would see little "
            f"else; {remedy}, or rescale it; or to fit it as it is, set dominant=keep"
        )


def _add_labels(dataset: Dataset, name: str, column: str | None, layout: Layout) -> None:
    samples, how = dataset.names.samples, "in order"
    with reading(name) as file:
        content = read_rows(file, Layout(encoding=layout.encoding))
        if isinstance(content, list):
            texts, how = labels_from_rows(content, column, samples, dataset.data.shape[0])
            dataset.labels = tidy_labels(texts, samples)
        elif column or len(content.arrays) == 1:
            dataset.labels = _vector(_variable(content.arrays, column or min(content.arrays)))
        else:
            raise InputError(f"write {name}:NAME, with one of {', '.join(content.arrays)}")
    dataset.notes.append(f"labels from {name}, {how}")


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
        if ours and theirs and list(map(rules.plain, ours)) != list(map(rules.plain, theirs)):
            raise InputError(f"{name} must have the data's rows and columns, in the same order")
    return mask.data
