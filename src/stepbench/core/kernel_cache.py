"""Compiled kernels on disk: a file for each, named by all that went into it.

numba's own cache keeps the variants of a function in one index, which it writes without a lock,
and it misses an edit to a helper. Here there is no index, and all installs can share a folder.
"""

import hashlib
import os
import pickle
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from stepbench.core.kernel_source import UnknownSource, source_digest

_VERSIONS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
_NO_EFFECT_ON_CODE = {"NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS"}
_SEAL_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    if chosen := os.environ.get("STEPBENCH_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen, "kernels")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stepbench", "kernels")


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Takes the place of a dispatcher's cache. A file that is unusable only costs a compilation."""

    def __init__(self, body: FunctionType) -> None:
        self._body, self._name = body, body.__qualname__
        self._files: dict[Any, Path] = {}

    def load_overload(self, signature: Any, context: Any) -> Any:
        # All that machine code needs. A refresh of the context would import numba's compiler too.
        rtsys.initialize(context)
        with suppress(UnknownSource, OSError, RuntimeError, ImportError):  # or no home, or no file
            key = self._key(signature, context)
            # Machine code is found by its name, which variants from two processes could share.
            self._body.__qualname__ = f"{self._name}_{key}"
            self._files[signature] = file = cache_folder() / f"{key}.nbc"
            content = file.read_bytes()
            if content[:_SEAL_BYTES] == _seal(file, payload := content[_SEAL_BYTES:]):
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        file = self._files.pop(signature, None)
        if file is None or compiled.library.has_dynamic_globals:  # addresses in this process
            return
        payload = serialize.dumps(compiled._reduce())
        draft = file.with_name(f"draft-{uuid.uuid4().hex}.nbc")
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_seal(file, payload) + payload)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)

    def _key(self, signature: Any, context: Any) -> str:
        names = {name for name in os.environ if name.startswith("NUMBA_")} - _NO_EFFECT_ON_CODE
        settings = [(name, os.environ[name]) for name in sorted(names)]
        processor = context.codegen().magic_tuple()
        parts = source_digest(self._body), signature, settings, processor, _VERSIONS
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _seal(file: Path, payload: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + payload).digest()
