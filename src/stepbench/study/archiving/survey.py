"""What an object would bring into a folder: code, data and secrets."""

import io
import os
from collections import defaultdict
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from stepbench.study.archiving.privacy import Secrets

# More entries than these are data, and no longer settings.
_FEW_IN_ARRAY, _FEW_IN_LIST, _FEW_CHARACTERS = 8, 32, 4096
_TABLES = ("pandas", "pyarrow", "polars")


class OpenPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sees into numba's functions too, which would otherwise pass as bytes."""

    def reducer_override(self, value: Any) -> Any:
        if type(value).__name__ == "_CustomPickled":  # by name, since numba is slow to import
            return type(value), (value.ctor, value.states)
        return super().reducer_override(value)


class Survey(OpenPickler):
    """Of one object, apart from the arrays in `settings`.

    Attributes
    ----------
    data : what the first data that it holds is, in words; empty if there is none.
    compiled : by file, the first lines of the functions that it holds as bytecode.
    """

    def __init__(self, value: Any, secrets: Secrets, settings: list[Any]) -> None:
        super().__init__(io.BytesIO())
        self._secrets, self._settings = secrets, {id(it) for it in settings}
        self.data, self.compiled = "", defaultdict[str, set[int]](set)
        self.dump(value)

    def persistent_id(self, value: Any) -> Any:
        if value is os.environ or isinstance(value, np.random.Generator | np.random.RandomState):
            return 0
        if data := id(value) not in self._settings and _data_in(value):
            self.data = self.data or data
            return 0
        if isinstance(value, CodeType):
            self.compiled[value.co_filename].add(value.co_firstlineno)
            return 0
        if isinstance(value, dict):
            for name, item in value.items():
                self._secrets.note(name, item)
        elif isinstance(value, FunctionType):
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                with suppress(ValueError):  # an empty cell
                    self._secrets.note(name, cell.cell_contents)
        return 0 if type(value) is np.ndarray else None


def _data_in(value: Any) -> str:
    kind = type(value)
    library = str(kind.__module__).partition(".")[0]
    if library in _TABLES and hasattr(kind, "shape"):
        return f"a {kind.__name__}"
    if isinstance(value, np.ndarray) or (library == "torch" and hasattr(kind, "shape")):
        if np.prod(value.shape) <= _FEW_IN_ARRAY:
            return ""
        is_filled = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        is_filled = is_filled and value.min() == value.max()
        return "" if is_filled else f"an array of {' x '.join(map(str, value.shape))}"
    if isinstance(value, bytes | bytearray | str):
        return "a long text" if len(value) > _FEW_CHARACTERS else ""
    return "many values" if _entries(value) > _FEW_IN_LIST else ""


def _entries(value: Any, depth: int = 3) -> int:
    """With those of its rows. Other nesting is that of settings, or of pickling itself."""
    if not isinstance(value, list | tuple | set | frozenset | dict):
        return 0
    items = value.values() if isinstance(value, dict) else value
    if len(value) <= _FEW_IN_LIST and depth and len(set(map(type, items))) == 1:
        return sum(max(_entries(it, depth - 1), 1) for it in items)
    return sum(not (callable(it) or isinstance(it, ModuleType)) for it in items)
