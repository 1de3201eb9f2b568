"""Recognize an optimizer that was written for PyTorch, optax or SciPy, and make it a solver.

None of these libraries is imported here: whoever holds one of their objects has done that.
"""

import inspect
import sys
from contextlib import suppress
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from stepbench.core.bridge import Bridge
from stepbench.core.errors import InputError
from stepbench.core.foreign import require
from stepbench.core.solvers import Solver, from_function
from stepbench.core.specs import format_spec


def bridged(source: Any) -> Solver | None:
    """The solver, or None if `source` is none of theirs. A partial's keywords are its options."""
    is_partial = isinstance(source, partial) and not source.args
    func, options = (source.func, source.keywords) if is_partial else (source, {})
    if (bridge := _bridge(func, given=set(options))) is None:
        return None
    name = library_name(getattr(func, "func", func)) or (
        from_function(func).name if callable(func) else "optax"
    )
    return Solver(bridge, name, format_spec(name, options), dict(options))


def library_name(func: Any) -> str:
    """Optax's own go by their specs, since several are named as reference solvers are."""
    name = getattr(func, "__name__", "")
    for module in ("optax", "optax.contrib"):
        if isinstance(func, FunctionType) and getattr(sys.modules.get(module), name, None) is func:
            return f"{module}:{name}"
    return ""


def is_transformation(source: object) -> bool:
    optax = sys.modules.get("optax")
    return bool(optax and isinstance(source, optax.GradientTransformation | optax.MultiSteps))


def _bridge(func: Any, given: set[str]) -> Bridge | None:
    if func is getattr(sys.modules.get("scipy.optimize"), "minimize", object()):
        from stepbench.catalog.bridges.minimizers import Minimizer

        return Minimizer(func)
    if (torch := sys.modules.get("torch")) and isinstance(func, torch.optim.Optimizer):
        name = type(func).__name__
        raise InputError(
            f"this {name} is bound to its parameters already, and each run needs a fresh one: "
            f"give the class, as in stepbench.solver({name}, lr=0.01), or a function of `params`"
        )
    if (library := _library(func, given)) == "torch":
        require(library)
        from stepbench.catalog.bridges.torch_optimizers import TorchOptimizer

        return TorchOptimizer(func)
    if library == "optax":
        require(library)
        from stepbench.catalog.bridges.optax_transformations import OptaxOptimizer

        return OptaxOptimizer(func)
    return None


def _library(func: Any, given: set[str]) -> str:
    """Whose optimizer it is or makes. A function that could be a solver is left as one."""
    if is_transformation(func) or library_name(getattr(func, "func", func)):
        return "optax"
    if isinstance(func, type) and "torch.optim.optimizer" in _modules_of(func):
        return "torch"
    if not isinstance(func, FunctionType) or inspect.isgeneratorfunction(func):
        return ""
    parameters = inspect.signature(func).parameters.values()
    needed = [
        p.name
        for p in parameters
        if p.default is p.empty and p.name not in given and p.kind < p.VAR_POSITIONAL
    ]
    if len(needed) >= 3 or needed[:1] == ["problem"]:
        return ""
    packages = {module.partition(".")[0] for module in _modules_of(func)}
    if "stepbench" in packages:  # it makes a problem
        return ""
    if "optax" in packages:
        return "optax"
    return "torch" if needed and "torch" in packages else ""


def _modules_of(value: Any, depth: int = 3) -> set[str]:
    """Where a value comes from; for a function, also the values and modules that it names."""
    if isinstance(value, ModuleType):
        return {value.__name__}
    if isinstance(value, type):
        return {base.__module__ for base in value.__mro__}
    if not isinstance(value, FunctionType):
        return {type(value).__module__}
    found = {value.__module__ or ""}
    with suppress(ValueError):  # a cell that is still empty
        scopes = inspect.getclosurevars(value)
        found |= {name for name in scopes.unbound if name.partition(".")[0] in ("torch", "optax")}
        for named in [*scopes.globals.values(), *scopes.nonlocals.values()] * bool(depth):
            found |= _modules_of(named, depth - 1)
    return found
