"""What an adapter checks before it starts."""

from importlib import import_module
from typing import Any

from stepbench.core.errors import Unsupported


def require_peer(problem: Any, module: str) -> Any:
    """The peer's module. Skips the run unless it is installed and the arrays are NumPy's."""
    if problem.backend.name != "numpy":
        raise Unsupported("runs on the numpy backend only")
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise Unsupported(f"needs {error.name}, which comes with the `peers` extra") from None
