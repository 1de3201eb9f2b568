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


def logistic_penalty(l1_ratio: float) -> dict[str, Any]:
    """How to ask scikit-learn for that mix. Before 1.8 it ignores a ratio given on its own."""
    import sklearn

    if tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 8):
        return {"l1_ratio": l1_ratio}
    if 0 < l1_ratio < 1:
        return {"penalty": "elasticnet", "l1_ratio": l1_ratio}
    return {"penalty": "l1" if l1_ratio else "l2"}
