"""A study's arguments as JSON, and as a pickle whatever JSON cannot hold."""

import hashlib
import io
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from stepbench.catalog import names as catalog
from stepbench.catalog.recipes import is_plain, recipe_of
from stepbench.core.errors import InputError
from stepbench.core.solvers import Solver
from stepbench.protocols.problem import Problem
from stepbench.study.archiving.privacy import Secrets, refilled, without_own_paths
from stepbench.study.archiving.survey import OpenPickler

MOST_BYTES = 100 * 2**20
# An array of this size gets a file, which all of a folder's studies share.
_SHARED_BYTES = 2**16


class Packer(OpenPickler):
    """Call `encode` for each argument, and then `pickled`.

    Attributes
    ----------
    texts : the texts among the arguments, such as specs and paths.
    arrays : the content of a `.npy` file for each large array, by its name.
    objects, names : what JSON cannot hold. An entry that is set to None is left out.
    """

    def __init__(self) -> None:
        self._stream = io.BytesIO()
        super().__init__(self._stream)
        self.texts: list[str] = []
        self.objects: list[Any] = []
        self.arrays: dict[str, bytes] = {}
        self.names: list[str] = []
        self.secrets, self._scripts = Secrets(), set[str]()
        self._seen: dict[int, tuple[Any, tuple[str, str, int]]] = {}

    def encode(self, value: Any, name: Any = "") -> Any:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        self.texts += [value] * isinstance(value, str)
        if type(value) is range:
            return {"range": [value.start, value.stop, value.step]}
        if type(value) is list:
            return [*map(self.encode, value)]
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if is_plain(value):
            return {"tuple": list(value)} if type(value) is tuple else value
        if isinstance(value, Problem | Solver) and (recipe := recipe_of(value)):
            kind = "problem" if isinstance(value, Problem) else "solver"
            return {kind: self.encode(list(recipe))}
        self.objects.append(value)
        name = name or getattr(value, "name", None)
        name = (
            name
            if name and isinstance(name, str)
            else getattr(value, "__name__", type(value).__name__)
        )
        self.names.append(str(name))
        return {"object": [len(self.objects) - 1, str(name)]}

    def pickled(self) -> bytes:
        self.dump(self.objects)
        self._require_room(0)
        return self._stream.getvalue()

    def persistent_id(self, value: Any) -> Any:
        if value is os.environ:
            return ("environment",)
        if type(value) is dict and isinstance(value.get("__file__"), str):
            self._scripts.add(value["__file__"])
        if type(value) is str or isinstance(value, Path):
            return self._stand_in(str(value), isinstance(value, Path))
        if type(value) is not np.ndarray or value.nbytes < _SHARED_BYTES or value.dtype.hasobject:
            return None
        if id(value) not in self._seen:
            if value.nbytes > MOST_BYTES:
                self._require_room(value.nbytes)
            np.save(file := io.BytesIO(), value)
            name = f"{hashlib.sha256(file.getbuffer()).hexdigest()[:32]}.npy"
            self.arrays[name] = file.getvalue()
            self._require_room(0)
            # Numbered, since two equal arrays must not come back as one.
            self._seen[id(value)] = value, ("array", name, len(self._seen))
        return self._seen[id(value)][1]

    def _stand_in(self, text: str, is_path: bool) -> tuple[Any, ...] | None:
        if not is_path and (bare := self.secrets.out_of_value(text)) != text:
            return "text", bare.encode(errors="surrogateescape")  # or it would come here again
        if text in self._scripts and text.startswith("/"):
            return "path", os.path.relpath(text), is_path, False
        if text.startswith("/") and (short := without_own_paths(f"{text}/")) != f"{text}/":
            return "path", short.strip("/"), is_path, text.endswith("/")
        return None

    def _require_room(self, more: int) -> None:
        if self._stream.tell() + sum(map(len, self.arrays.values())) + more > MOST_BYTES:
            raise InputError(
                f"its objects hold over {MOST_BYTES // 2**20} MiB; give the data as a file"
            )


def unpickled(file: Path, arrays: Path) -> list[Any]:
    """The `objects` of a `Packer`. This runs their code."""
    loaded: dict[tuple[Any, ...], Any] = {}

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, key: tuple[Any, ...]) -> Any:
            match key:
                case ("environment",):
                    return os.environ
                case ("text", bare):
                    return refilled(bare.decode(errors="surrogateescape"))
                case ("path", short, is_path, has_slash):
                    path = Path(short).expanduser().absolute()
                    return path if is_path else str(path) + "/" * has_slash
            if key not in loaded:
                loaded[key] = np.load(arrays / key[1])
            return loaded[key]

    with file.open("rb") as stream:
        return Unpacker(stream).load()


def decode(value: Any, objects: list[Any], text: Callable[[str], str]) -> Any:
    """What `Packer.encode` was given, with each text passed through `text`."""
    if isinstance(value, list):
        return [decode(item, objects, text) for item in value]
    if not isinstance(value, dict):
        return text(value) if isinstance(value, str) else value
    ((kind, held),) = value.items()
    if kind == "dict":
        return {key: decode(item, objects, text) for key, item in held.items()}
    if kind == "range":
        return range(*held)
    if kind in ("problem", "solver"):
        spec, options = decode(held, objects, text)
        return (catalog.problem if kind == "problem" else catalog.solver)(spec, **options)
    if kind == "tuple":
        return tuple(held)
    if objects[held[0]] is None:
        raise InputError(
            f"the folder does not keep the data that {held[1]} held in memory; its author can "
            "add it with keep_data=True"
        )
    return objects[held[0]]
