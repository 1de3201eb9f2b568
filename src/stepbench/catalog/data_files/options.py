"""The options of a problem's spec that say where its data is, and how to read it."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from inspect import Parameter, signature
from typing import Any, Literal, get_args, get_origin

from stepbench.catalog.data_files.layout import Layout, Use
from stepbench.catalog.data_files.paths import files_of as files_of
from stepbench.core.errors import InputError
from stepbench.core.frames import as_frame, in_order_of, is_frame
from stepbench.core.options import annotations_of, parameters_of
from stepbench.protocols.problem import Names

_ARRAYS = ("data", "labels", "covariates")


@dataclass(frozen=True)
class Reading:
    #: As the user wrote them.
    options: dict[str, Any] = field(default_factory=dict)
    #: Stand-ins for the arrays that reading will give, so that options are checked before it.
    placeholders: dict[str, Any] = field(default_factory=dict)
    frame: Any = None
    #: Labels and covariates that name the frame's rows in another order, put in its order.
    aligned: dict[str, Any] = field(default_factory=dict)
    use: Use = field(default_factory=Use)
    #: The files that `graph` and `mask` name.
    files: dict[str, str] = field(default_factory=dict)


class DataOptions:
    """Reads the data of one spec, once for all the points of its grid."""

    def __init__(self, factory: Callable[..., Any]) -> None:
        self._parameters, kinds = parameters_of(factory), annotations_of(factory)
        taken = [k for k, known in self._parameters.items() if not _takes_text(known, kinds.get(k))]
        self._accepted = [key for key in _ARRAYS if key in taken]
        self._others = [key for key in ("graph", "mask") if key in taken]
        self._model = getattr(signature(factory).return_annotation, "model", "")
        self._read: dict[str, tuple[dict[str, Any], Names]] = {}

    def split_off(self, given: dict[str, Any]) -> Reading:
        """Take the options that concern reading out of `given`."""
        files: dict[str, str] = {
            key: os.fspath(given.pop(key)) for key in self._others if _is_path(given.get(key))
        }
        reading = self._split_off_data(given)
        use = Use(
            given.get("missing") is not None if "missing" in self._parameters else None,
            given.get("scale") in ("standard", "rms"),
            self._model,
        )
        options, placeholders = reading.options | files, reading.placeholders | dict.fromkeys(files)
        return replace(reading, options=options, placeholders=placeholders, use=use, files=files)

    def _split_off_data(self, given: dict[str, Any]) -> Reading:
        if "data" not in self._accepted:
            return Reading()
        if isinstance(given.get("data"), os.PathLike):
            given["data"] = os.fspath(given["data"])
        given |= {key: as_frame(given[key]) for key in _ARRAYS if key in given}
        data = given.get("data")
        framed = is_frame(data)
        if not isinstance(data, str) and not (framed and isinstance(given.get("labels"), str)):
            return Reading(frame=data, aligned=_aligned(data, given)) if framed else Reading()
        keys = ["data", *(key for key in Layout.__struct_fields__ if key not in self._parameters)]
        keys += [
            key for key in self._accepted[1:] if isinstance(given.get(key), str | int | os.PathLike)
        ]
        if "covariates" in self._accepted and isinstance(given.get("covariates"), tuple):
            keys.append("covariates")
        options = {key: given.pop(key) for key in keys if key in given}
        options = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
        return Reading(options, {key: None for key in self._accepted if key not in given})

    def load(self, reading: Reading) -> tuple[dict[str, Any], Names]:
        """The arrays for the factory, and the names of the samples and features."""
        if (key := repr((reading.options, reading.use))) not in self._read:
            self._read[key] = self._read_now(reading) if reading.options else ({}, Names())
        arrays, names = self._read[key]
        if reading.frame is not None:
            return arrays | reading.aligned, Names(*map(_axis_names, reading.frame.axes))
        return arrays, names

    def _read_now(self, reading: Reading) -> tuple[dict[str, Any], Names]:
        from stepbench.catalog.data_files.dataset import read_dataset, read_graph, read_mask

        options = {key: v for key, v in reading.options.items() if key not in reading.files}
        data, labels, covariates = (options.pop(key, None) for key in _ARRAYS)
        layout, names = Layout.of(options), Names()
        arrays: dict[str, Any] = {}
        if data is not None:
            dataset = read_dataset(data, layout, labels, covariates, use=reading.use)
            arrays = {key: getattr(dataset, key) for key in _ARRAYS if key in reading.placeholders}
            if arrays.get("labels", ()) is None and self._parameters["labels"].default is not None:
                raise InputError("say where the labels are: labels=COLUMN, or labels=FILE")
            print(dataset.describe(), file=sys.stderr)
            names = dataset.names
        if "graph" in reading.files:
            arrays["graph"] = read_graph(reading.files["graph"], Layout(encoding=layout.encoding))
        if "mask" in reading.files:
            arrays["mask"] = read_mask(reading.files["mask"], layout, names)
        return arrays, names


def _is_path(value: Any) -> bool:
    """A bare word, such as `cycle`, is a name."""
    return isinstance(value, os.PathLike) or (
        isinstance(value, str) and not set("./").isdisjoint(value)
    )


def _takes_text(parameter: Parameter, kind: Any) -> bool:
    """A factory that asks for a name or a path reads it by itself."""
    kinds = {kind, *get_args(kind), type(parameter.default)}
    return get_origin(kind) is Literal or any(
        isinstance(one, type) and issubclass(one, str | os.PathLike) for one in kinds
    )


def _aligned(frame: Any, given: dict[str, Any]) -> dict[str, Any]:
    return {key: in_order_of(frame, given[key]) for key in _ARRAYS[1:] if key in given}


def _axis_names(axis: Any) -> list[str] | None:
    return None if type(axis).__name__ == "RangeIndex" else list(map(str, axis))
