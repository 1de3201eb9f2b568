"""The options of a problem's spec that say where its data is, and how to read it."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any, Literal, get_args, get_origin

import msgspec

from stepbench.catalog.data_files.layout import Layout
from stepbench.core.errors import InputError
from stepbench.core.frames import as_frame, in_order_of, is_frame
from stepbench.core.options import annotations_of, checked, parameters_of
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


class DataOptions:
    """Reads the data of one spec, once for all the points of its grid."""

    def __init__(self, factory: Callable[..., Any]) -> None:
        self._parameters, kinds = parameters_of(factory), annotations_of(factory)
        self._accepted = [
            key
            for key in _ARRAYS
            if key in self._parameters and not _takes_text(self._parameters[key], kinds[key])
        ]
        self._read: dict[str, tuple[dict[str, Any], Names]] = {}

    def split_off(self, given: dict[str, Any]) -> Reading:
        """Take the options that concern reading out of `given`."""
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
        if reading.frame is not None:
            return reading.aligned, Names(*map(_axis_names, reading.frame.axes))
        if not reading.options:
            return {}, Names()
        if (key := repr(reading.options)) not in self._read:
            self._read[key] = self._read_now(dict(reading.options), list(reading.placeholders))
        return self._read[key]

    def _read_now(self, options: dict[str, Any], wanted: list[str]) -> tuple[dict[str, Any], Names]:
        from stepbench.catalog.data_files.dataset import read_dataset

        data, labels, covariates = (options.pop(key, None) for key in _ARRAYS)
        if "names" in options and options["names"] is None:  # a spec reads `none` as None
            options["names"] = False
        kinds = {entry.name: entry.type for entry in msgspec.structs.fields(Layout)}
        layout = Layout(**{key: checked(key, value, kinds[key]) for key, value in options.items()})
        dataset = read_dataset(data, layout, labels, covariates)
        needs_labels = "labels" in wanted and self._parameters["labels"].default is not None
        if needs_labels and dataset.labels is None:
            raise InputError("say where the labels are: labels=COLUMN, or labels=FILE")
        print(dataset.describe(), file=sys.stderr)
        return {key: getattr(dataset, key) for key in wanted}, dataset.names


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
