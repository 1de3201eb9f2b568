"""Benchmarks for nonconvex optimization: solvers propose points, stepbench measures them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepbench.catalog.names import problem as problem
    from stepbench.catalog.names import solver as solver
    from stepbench.catalog.trials import solve as solve
    from stepbench.core.callbacks import with_callback as with_callback
    from stepbench.core.errors import InputError as InputError
    from stepbench.core.errors import Unsupported as Unsupported
    from stepbench.core.points import Blocks as Blocks
    from stepbench.core.points import inner as inner
    from stepbench.core.points import norm as norm
    from stepbench.core.points import seal as seal
    from stepbench.core.solvers import Range as Range
    from stepbench.core.solvers import black_box as black_box
    from stepbench.core.solvers import declare as declare
    from stepbench.problems.blocks import Block as Block
    from stepbench.problems.blocks import BlockProblem as BlockProblem
    from stepbench.problems.factorization.quadratic import (
        NonnegativeQuadratic as NonnegativeQuadratic,
    )
    from stepbench.problems.manifolds.base import Manifold as Manifold
    from stepbench.problems.manifolds.base import ManifoldProblem as ManifoldProblem
    from stepbench.problems.sampling.finite_sum import FiniteSum as FiniteSum
    from stepbench.protocols.operations import FREE as FREE
    from stepbench.protocols.operations import HIDDEN as HIDDEN
    from stepbench.protocols.operations import counted as counted
    from stepbench.protocols.problem import Problem as Problem
    from stepbench.reports.views import Results as Results
    from stepbench.reports.views import load as load
    from stepbench.study.runner import run as run
    from stepbench.tracking.case import Case as Case

__version__ = "0.1.0"

# Resolved on first use, so that the command line starts without NumPy or pandas.
_HOMES = {
    "Block": "problems.blocks",
    "BlockProblem": "problems.blocks",
    "Blocks": "core.points",
    "Case": "tracking.case",
    "FREE": "protocols.operations",
    "FiniteSum": "problems.sampling.finite_sum",
    "HIDDEN": "protocols.operations",
    "InputError": "core.errors",
    "Manifold": "problems.manifolds.base",
    "ManifoldProblem": "problems.manifolds.base",
    "NonnegativeQuadratic": "problems.factorization.quadratic",
    "Problem": "protocols.problem",
    "Range": "core.solvers",
    "Results": "reports.views",
    "Unsupported": "core.errors",
    "black_box": "core.solvers",
    "counted": "protocols.operations",
    "declare": "core.solvers",
    "inner": "core.points",
    "load": "reports.views",
    "norm": "core.points",
    "problem": "catalog.names",
    "run": "study.runner",
    "seal": "core.points",
    "solve": "catalog.trials",
    "solver": "catalog.names",
    "with_callback": "core.callbacks",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'stepbench' has no attribute {name!r}")
    return getattr(import_module(f"stepbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
