"""Send the user's code to a worker."""

import io
import marshal
from types import CodeType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def dumps(value: Any) -> bytes:
    """As `cloudpickle.dumps`, but code keeps the name of its file, for tracebacks."""
    _Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()
