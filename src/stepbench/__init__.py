"""Benchmarks for nonconvex optimization: solvers propose points, stepbench measures them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepbench.catalog import problem as problem
    from stepbench.catalog import solver as solver
    from stepbench.driver import solve as solve
    from stepbench.errors import InputError as InputError
    from stepbench.errors import Unsupported as Unsupported
    from stepbench.points import Blocks as Blocks
    from stepbench.points import seal as seal
    from stepbench.protocols.problem import Problem as Problem
    from stepbench.results import Results as Results
    from stepbench.results import load as load
    from stepbench.runner import run as run
    from stepbench.solvers import black_box as black_box

__version__ = "0.1.0"

# Resolved on first use, so that the command line starts without NumPy or pandas.
_HOMES = {
    "Blocks": "points",
    "InputError": "errors",
    "Problem": "protocols.problem",
    "Results": "results",
    "Unsupported": "errors",
    "black_box": "solvers",
    "load": "results",
    "problem": "catalog",
    "run": "runner",
    "seal": "points",
    "solve": "driver",
    "solver": "catalog",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'stepbench' has no attribute {name!r}")
    return getattr(import_module(f"stepbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
