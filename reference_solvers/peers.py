"""What a specialized solver or an adapter checks before it starts."""

from importlib import import_module
from typing import Any

from stepbench.core.errors import Unsupported


def require_model(problem: Any, *models: str) -> None:
    """Skip the run unless the problem is of one of these kinds."""
    if getattr(problem, "model", None) not in models:
        raise Unsupported(f"fits only {' and '.join(models)}, not {problem.name}")


def require_peer(problem: Any, module: str, *models: str) -> Any:
    """The peer's module. Skips the run unless it is installed and can take this problem."""
    if models:
        require_model(problem, *models)
    if problem.backend.name != "numpy":
        raise Unsupported("runs on the numpy backend only")
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise Unsupported(f"needs {error.name}, which comes with the `peers` extra") from None
