"""Digests that tell whether a problem or a solver is still the one that was measured."""

import dis
import hashlib
import importlib.metadata
import pickle
import re
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from stepbench.core.errors import InputError
from stepbench.core.imports import dependencies

_DIGITS = 16
_CUPY = ("cupy", "cupy-cuda12x", "cupy-cuda13x")
_BENEATH = ("llvmlite", "array-api-compat", "autograd", "networkx")
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "tensorly", "pymanopt", *_CUPY, *_BENEATH)
# The packages that decide what a stored run holds.
_MEASURING = (
    "core",
    "protocols",
    "kernels",
    "measure",
    "problems",
    "reference_solvers",
    "catalog",
    "study",
)
# Results store digests, so a class keeps the address at which it was first digested.
_FIRST_ADDRESS = {"stepbench.core.points": "stepbench.points"}
_RANDOM_ID = re.compile("[0-9a-f]{32}")


class Digester(cloudpickle.Pickler):  # type: ignore[misc]
    """Hashes what would be sent to a worker, and notes the modules that this would import."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.modules: set[str] = set()
        super().__init__(SimpleNamespace(write=self.digest.update))

    def persistent_id(self, value: Any) -> Any:
        """Stand-ins for objects whose pickle varies while their meaning does not."""
        if isinstance(value, np.ma.MaskedArray):
            return [np.asarray(value), np.ma.getmaskarray(value)]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            content = hashlib.sha256(np.ascontiguousarray(value).view(np.uint8).data).digest()
            return content + f"{value.dtype}{value.shape}".encode()
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return _tensor_parts(torch, value)  # its pickle holds an address
        if hasattr(type(value), "tocsr") and not isinstance(value, type):
            if value.ndim > 2:
                return [value.shape, value.coords, value.data]
            rows = value.tocsr()
            return [rows.shape, rows.indptr, rows.indices, rows.data]
        if isinstance(value, str):  # pickle tells equal strings apart by identity
            return _FIRST_ADDRESS.get(value, value).encode(errors="backslashreplace")
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, CodeType):  # without its file and line numbers
            base = ""
            for step in dis.get_instructions(value):
                if step.opname == "IMPORT_NAME":
                    self.modules.add(base := step.argval)
                elif step.opname == "IMPORT_FROM" and base:
                    self.modules.add(f"{base}.{step.argval}")
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable]
        if type(value).__name__ == "CPUDispatcher":
            return [value.py_func, value.targetoptions]  # numba pickles a random id
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif callable(value):
            self.modules.add(getattr(value, "__module__", None) or "")
        return None

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple):
            # A class that is sent by value carries a random id among its arguments.
            steady = [a for a in reduced[1] if not (isinstance(a, str) and _RANDOM_ID.fullmatch(a))]
            return (reduced[0], tuple(steady), *reduced[2:])
        return reduced

    def dump(self, value: Any) -> None:
        try:
            super().dump(value)
        except (TypeError, ValueError, AttributeError, pickle.PicklingError) as error:
            raise InputError(
                f"this cannot be sent to a worker process: {error}. Make such an object, as a "
                "library or a file that is open, inside the function or in a module that it imports"
            ) from None


def _tensor_parts(torch: Any, tensor: Any) -> list[Any]:
    kind = f"{tensor.dtype} {tuple(tensor.shape)} {tensor.layout} {tensor.requires_grad}"
    held = tensor.detach().cpu()
    if held.layout != torch.strided:
        entries = held.to_sparse_coo().coalesce()
        return [kind, entries.indices(), entries.values()]
    flat = held.resolve_conj().resolve_neg().reshape(-1)
    return [kind, flat.clone(memory_format=torch.contiguous_format).view(torch.uint8).numpy()]


def value_fingerprint(value: Any) -> str:
    """A digest of a value, such as a matrix."""
    digester = Digester()
    digester.dump(value)
    return digester.digest.hexdigest()[:_DIGITS]


def code_fingerprint(value: Any, *, libraries: bool = True) -> str:
    """A digest of a value and of the user's modules behind it.

    With `libraries`, also of stepbench and of the versions of the packages that it imports.
    """
    digester = Digester()
    digester.dump(value)
    sources, releases = dependencies(digester.modules)
    parts = {name: file.read_bytes() for name, file in sources.items()}
    if libraries:
        parts |= releases | {"stepbench": source_fingerprint().encode() + _own_libraries()}
    return value_fingerprint([digester.digest.digest(), sorted(parts.items())])


def user_modules(value: Any) -> dict[str, Path]:
    """The user's own modules that unpickling and running `value` may import."""
    digester = Digester()
    digester.dump(value)
    return dependencies(digester.modules)[0]


def _own_libraries() -> bytes:
    """The versions of what our solvers and adapters compute with."""
    found = (entry for name in _LIBRARIES for entry in importlib.metadata.distributions(name=name))
    return " ".join(entry.version for entry in found).encode()


@cache
def source_fingerprint() -> str:
    """A digest of the installed stepbench."""
    files = [file for name in _MEASURING for file in sorted(folder_of(name).rglob("*.py"))]
    return value_fingerprint([file.read_bytes() for file in files])


def folder_of(package: str) -> Path:
    """Where one of our packages lies. Three of them need not be below `stepbench`."""
    return Path(import_module(f"stepbench.{package}").__path__[0])
