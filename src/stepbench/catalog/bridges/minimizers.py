"""`scipy.optimize.minimize` as a solver, with any of its methods or the user's own."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import optimize

from stepbench.core.bridge import Bridge
from stepbench.core.callbacks import Callback, reported
from stepbench.core.errors import InputError, Unsupported, unknown_name
from stepbench.core.options import ignores_other_keywords, parameters_of
from stepbench.core.points import Point
from stepbench.core.rounding import require_float64
from stepbench.core.solvers import Declaration
from stepbench.kernels.spaces import flatten, unflatten
from stepbench.reference_solvers.peers import require_peer
from stepbench.reference_solvers.second_order.flat import Flat
from stepbench.reference_solvers.second_order.outside_scipy import bounds_of

#: What each method is given, beside the objective.
_METHODS = {
    **dict.fromkeys(["nelder-mead", "powell", "cobyla", "cobyqa"], ("bounds",)),
    **dict.fromkeys(["cg", "bfgs"], ("jac",)),
    **dict.fromkeys(["l-bfgs-b", "tnc", "slsqp", "trust-constr"], ("jac", "bounds")),
    **dict.fromkeys(["newton-cg", "trust-ncg", "trust-krylov"], ("jac", "hessp")),
    **dict.fromkeys(["dogleg", "trust-exact"], ("jac", "hess")),
}
_OPERATIONS = {"jac": "gradient", "hess": "hessian", "hessp": "hessian_product"}
#: What `minimize` itself hands to a method of the user's, after `fun` and `x0`.
_SUPPLIED = {"args", "bounds", "constraints", "callback", *_OPERATIONS}
_OURS = ("method", "tol", "options")


class Minimizer(Bridge):
    """It keeps its own stopping rules. Options other than `method` and `tol` are its `options`."""

    declaration = Declaration(needs=("objective", "project"), epoch=1)
    #: Those of the user's method, so that its step size is tuned.
    further: tuple[Parameter, ...] = ()

    def options(self) -> list[Parameter]:
        return [
            Parameter("method", Parameter.KEYWORD_ONLY),
            Parameter("tol", Parameter.KEYWORD_ONLY, default=None),
            Parameter("options", Parameter.KEYWORD_ONLY, default=None),
            *self.further,
            Parameter("others", Parameter.VAR_KEYWORD),
        ]

    def fitted(self, options: Mapping[str, Any]) -> Bridge:
        fitted, method = Minimizer(self.func), options["method"]
        taken = {*_SUPPLIED, *_OURS, *(options.get("options") or ())}
        own = parameters_of(method, 2).values() if callable(method) else ()
        fitted.further = tuple(p for p in own if p.name not in taken)
        return fitted

    def check(self, options: Mapping[str, Any]) -> None:
        own = _own(options)
        if callable(method := options["method"]):
            known = parameters_of(method, 2).keys() - _SUPPLIED
            if (lost := own.keys() - known) and ignores_other_keywords(method):
                raise unknown_name(f"option of {method.__name__}", min(lost), known)
            return
        if str(method).lower() not in _METHODS:
            raise unknown_name("method of SciPy", method, _METHODS)

        def stop(*_: object) -> None:
            raise InterruptedError

        given = {name: stop for name in _METHODS[method.lower()] if name != "bounds"}
        # SciPy only warns of an option that the method lacks, before its first call.
        with warnings.catch_warnings(action="error", category=optimize.OptimizeWarning):
            try:
                with suppress(InterruptedError):
                    optimize.minimize(stop, [0.0], method=method, options=own, **given)
            except optimize.OptimizeWarning as warning:
                raise InputError(f"SciPy's {method}: {warning}") from None
            except (TypeError, ValueError):  # the run reports it, if it holds at the true size
                return

    def __call__(
        self, problem: Any, x: Point, rng: Generator, /, **options: Any
    ) -> Iterator[Point]:
        require_peer(problem, "scipy.optimize")
        require_float64(problem.backend)
        method, tol, flat = options["method"], options.get("tol"), Flat(problem, x)
        offered = [name for name, operation in _OPERATIONS.items() if problem.offers(operation)]
        names = [*offered, "bounds"] if callable(method) else _METHODS[method.lower()]
        if problem.offers("retract") or (problem.constrained and "bounds" not in names):
            raise Unsupported("cannot take these constraints with this method")
        given = {
            name: bounds_of(problem, x) if name == "bounds" else getattr(flat, _OPERATIONS[name])
            for name in names
        }

        def loop(report: Callback) -> None:
            def callback(xk: Any = None, *_: object, intermediate_result: Any = None) -> None:
                found = intermediate_result if xk is None else xk
                found = found.x if isinstance(found, optimize.OptimizeResult) else found
                report(unflatten(np.asarray(found), x, np))

            start = flatten(x, np)
            found = optimize.minimize(
                flat.objective,
                start,
                method=method,
                tol=tol,
                callback=callback,
                options=_own(options),
                **given,
            )
            if not callable(method) and np.array_equal(found.x, start):  # no step was possible
                report(x)

        return reported(loop)


def _own(options: Mapping[str, Any]) -> dict[str, Any]:
    """The method's options: given one by one, or in `options` as `minimize` takes them."""
    if not isinstance(together := options.get("options") or {}, Mapping):
        raise InputError(f"options must be a dict, not {together!r}; or give them one by one")
    single = {k: v for k, v in options.items() if k not in _OURS}
    return {**together, **single}
