"""Send the user's code to a worker."""

import io
import marshal
import sys
from types import CodeType
from typing import Any

import cloudpickle

from stepbench.core.errors import InputError

_PYTHON = "{}.{}".format(*sys.version_info)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return _load_code, (_PYTHON, marshal.dumps(value))
        return super().reducer_override(value)


def _load_code(python: str, code: bytes) -> Any:
    """Another Python would run the bytecode unchecked, and crash or compute something else."""
    if python != _PYTHON:
        raise InputError(
            f"your code was loaded by Python {python}, and this worker has {_PYTHON}; use the same"
        )
    return marshal.loads(code)


def dumps(value: Any) -> bytes:
    """As `cloudpickle.dumps`, but code keeps the name of its file, for tracebacks."""
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()
