"""The S2MPJ collection (Gratton and Toint): the CUTEst problems in Python, from optiprofiler."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property, partial
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import numpy as np

from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.problems.smooth.callables import CurvedCallables
from stepbench.problems.smooth.function import start_and_box

#: From the collection's problem files, and for the last four NIST's certified values.
PUBLISHED_OPTIMA = {
    **dict.fromkeys(["ROSENBR", "BEALE", "CUBE", "DENSCHNA", "HELIX", "BOX3", "POWELLSG"], 0.0),
    "BARD": 8.214877307e-3,
    "JENSMP": 124.3621824,
    "BROWNDEN": 85822.20163,
    "OSBORNEA": 5.464894697e-5,
    **dict.fromkeys(["HS1", "HS3", "HS38"], 0.0),
    "HS4": 8 / 3,
    "HS5": -1.913222955,
    "HS45": 1.0,
    "HATFLDB": 5.572809e-3,
    "MISRA1ALS": 0.12455138894,
    "CHWIRUT2LS": 513.04802941,
    "RAT42LS": 8.0565229338,
    "THURBERLS": 5642.7082397,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Collected(CurvedCallables):
    entry: str

    @cached_property
    def fingerprint(self) -> str:
        from stepbench.core.fingerprints import value_fingerprint

        return value_fingerprint([self.entry, version("optiprofiler"), self.first_point])

    def _not_a_number(self, name: str, x: Array, value: Any) -> Any:
        """The collection says NaN outside a function's domain, from which a solver may retreat."""
        return np.array(np.inf) if name == "objective" else value


@cache
def _load(name: str) -> Any:
    try:
        from optiprofiler.problem_libs.s2mpj import s2mpj_load, s2mpj_select
    except ModuleNotFoundError as error:
        raise InputError(f"needs {error.name}, which comes with the `s2mpj` extra") from None
    try:
        return s2mpj_load(name)
    except ModuleNotFoundError:
        nearest = get_close_matches(name.upper(), s2mpj_select({"ptype": "ub"}), 1)
        hint = "".join(f"; did you mean {other!r}?" for other in nearest)
        raise InputError(f"the collection has no problem named {name!r}{hint}") from None
    except ValueError as error:
        raise InputError(f"cannot load {name!r}: {error}") from None


def _evaluate(name: str, method: str, x: Array) -> Any:
    # Looked up by name, since the collection's objects cannot be sent to a worker.
    return getattr(_load(name), method)(x)


def s2mpj(name: str) -> Collected:
    """An unconstrained or box problem of the S2MPJ collection, such as ROSENBR, from its start.

    Minimize the objective that the collection defines under that `name`.
    """
    source = _load(name)
    if source.ptype not in ("u", "b"):
        raise InputError(f"{name} has general constraints; only bounds are supported")
    methods = {"objective": "fun", "gradient": "grad", "hessian": "hess"}
    functions: dict[str, Callable[[Array], Any]] = {
        key: partial(_evaluate, name, method) for key, method in methods.items()
    }
    return Collected(
        entry=name,
        functions=functions,
        optimum=PUBLISHED_OPTIMA.get(name),
        iterations=500,
        **start_and_box(source.x0, SimpleNamespace(lb=source.xl, ub=source.xu)),
    )
