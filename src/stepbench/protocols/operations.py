"""How a problem declares what a solver may use, and what each use is counted as."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeAlias

from stepbench.core.errors import InputError

Cost: TypeAlias = int | Callable[..., float]


@dataclass(frozen=True)
class Operation:
    """What a solver's use of one attribute means. See `counted`, `FREE` and `HIDDEN`.

    Attributes
    ----------
    counts : dict
        What a call adds to each kind.
    obscures : tuple of str
        The kinds that become unknown, since the solver can then do such work unseen.
    parts : dict, optional
        The operations of the object that it gives, such as a block.
    hidden : bool
        Whether it is out of a solver's reach.
    """

    counts: Mapping[str, Cost] = field(default_factory=dict)
    obscures: tuple[str, ...] = ()
    parts: Operations | None = None
    hidden: bool = False


Operations: TypeAlias = Mapping[str, Operation]


def counted(**costs: Cost) -> Operation:
    """Declare, in a problem's `operations`, what each call of a method is counted as.

    Parameters
    ----------
    **costs : int or callable
        For each kind of work, how much a call adds: a number, or a function of the problem and
        the call's arguments. A new kind becomes a column of the results, and a metric.

    Returns
    -------
    Operation

    Examples
    --------
    >>> import stepbench as sb
    >>> operations = {
    ...     "times": sb.counted(products=1),
    ...     "times_each": sb.counted(products=lambda problem, vectors: len(vectors)),
    ... }
    """
    for kind, cost in costs.items():
        if not (callable(cost) or (isinstance(cost, int | float) and cost >= 0)):
            raise InputError(f"the cost of {kind} must be a number or a function, not {cost!r}")
    return Operation(costs)


FREE = Operation()
FREE.__dict__[
    "__doc__"
] = """Declare, in a problem's `operations`, a fact that solvers get for nothing.

Examples
--------
>>> import stepbench as sb
>>> operations = {"size": sb.FREE}
"""
HIDDEN = Operation(hidden=True)
HIDDEN.__dict__["__doc__"] = """Declare, in a problem's `operations`, what no solver may see.

Examples
--------
>>> import stepbench as sb
>>> operations = {"true_signal": sb.HIDDEN}
"""

#: For the parts of a block with which a solver can do its work unseen.
BLOCK_WORK = Operation(obscures=("block_gradients", "block_projections", "block_values"))
_BLOCK = {
    "gradient": counted(block_gradients=1),
    **dict.fromkeys(["project", "prox"], counted(block_projections=1)),
    "step": counted(block_gradients=1, block_projections=1),
    "value": counted(block_values=1),
    **dict.fromkeys(["lipschitz", "orient"], FREE),
    "bounds": Operation(obscures=("block_projections",)),
    **dict.fromkeys(["gram", "cross"], BLOCK_WORK),
}
_MANIFOLD = {
    **dict.fromkeys(["retract", "retract_inexactly"], counted(retractions=1)),
    "project": counted(projections=1),
    **dict.fromkeys(["name", "tangent", "transport", "scale"], FREE),
}
_SAMPLER = dict.fromkeys(["name", "hitting_time", "target_time"], FREE)

#: What is declared for every problem, which offers those that it defines.
STANDARD: Operations = {
    "objective": counted(values=1),
    "gradient": counted(gradients=1),
    "value_and_gradient": counted(values=1, gradients=1),
    **dict.fromkeys(["project", "prox"], counted(projections=1)),
    "nonsmooth": FREE,
    "linear_minimizer": counted(linear_minimizations=1),
    "block": Operation({"blocks": 1}, parts=_BLOCK),
    "hessian": counted(hessians=1),
    "hessian_product": counted(hessian_products=1),
    "hessian_diagonal": counted(hessian_diagonals=1),
    "hessian_rows": counted(hessian_row_blocks=1),
    "riemannian_gradient": counted(gradients=1),
    "riemannian_hessian_product": counted(hessian_products=1),
    "multipliers": counted(values=1),
    "retract": counted(retractions=1),
    "manifold": Operation(parts=_MANIFOLD),
    "component_gradient": counted(component_gradients=1),
    "component_value_and_gradient": counted(component_gradients=1),
    "component_surrogate": counted(component_gradients=1),
    "sampler": Operation(parts=_SAMPLER),
    **dict.fromkeys(["visit", "visits", "components", "component_lipschitz"], FREE),
    "effective_lipschitz": FREE,
    **dict.fromkeys(["name", "backend", "lipschitz", "constrained", "box", "remark", "log"], FREE),
    **dict.fromkeys(
        ["nonnegative_data", "nonzeros", "trivial_objective", "target", "iterations"], FREE
    ),
    # Each gives the bare problem, with its answers.
    **dict.fromkeys(["on", "changed", "for_seed"], HIDDEN),
}


@cache
def declared_by(kind: type) -> Operations:
    """The `operations` of a class and of its bases. An operation's kinds of call add up."""
    merged: dict[str, Operation] = {}
    for base in reversed(kind.__mro__):
        if isinstance(own := vars(base).get("operations"), Mapping):
            for name, operation in own.items():
                if not isinstance(operation, Operation):
                    raise InputError(
                        f"{kind.__name__} declares {name!r} as {operation!r}; use "
                        "stepbench.counted(kind=1), stepbench.FREE or stepbench.HIDDEN"
                    )
                if operation.counts and (before := merged.get(name)) and before.counts:
                    operation = replace(before, counts={**before.counts, **operation.counts})
                merged[name] = operation
    return merged


def defines(subject: Any, name: str) -> bool:
    """Whether it has that attribute. No property is computed to find out."""
    return hasattr(type(subject), name) or hasattr(subject, name)
