"""One step of an optax transformation, compiled, and what it reads of the problem."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import jax
import optax

from stepbench.catalog.bridges.jax_oracle import TracedOracle

# What is offered to an `update` that takes any keyword, until no link of its chain refuses.
_OFFERS = [
    ("value", "grad", "value_fn", "obj_fn", "grad_fn"),
    ("value", "grad", "value_fn"),
    ("value",),
    ("grad_fn",),
    (),
]
_SEARCHES = (optax.ScaleByZoomLinesearchState, optax.ScaleByBacktrackingLinesearchState)


class Update:
    """`step(params, state, gradient, value)` gives the next parameters and state."""

    def __init__(self, transformation: Any, params: Any) -> None:
        self.init, self.traced = transformation.init, TracedOracle()
        self._update, self._functions = transformation.update, self.traced.functions()
        value = jax.numpy.zeros((), jax.tree.leaves(params)[0].dtype)
        arguments, refusals = (params, self.init(params), params, value), []
        parameters = inspect.signature(self._update).parameters
        named = [name for name in list(parameters)[3:] if name in _OFFERS[0]]
        is_closed = all(p.kind is not p.VAR_KEYWORD for p in parameters.values())
        for names in [tuple(named)] if is_closed else _OFFERS:
            try:
                program = jax.make_jaxpr(step := self._with(names))(*arguments).jaxpr
            except jax.errors.JAXTypeError:  # Python code that looks at the numbers
                self.step, self.reads_value, self.is_compiled = step, "value" in names, False
                return
            except (TypeError, ValueError) as refusal:
                refusals.append(refusal)
            else:
                read = [*program.outvars, *(name for line in program.eqns for name in line.invars)]
                self.reads_value = any(name is program.invars[-1] for name in read)
                self.step, self.is_compiled = jax.jit(step), True
                return
        raise refusals[0]

    def _with(self, names: tuple[str, ...]) -> Callable[..., Any]:
        def step(params: Any, state: Any, gradient: Any, value: Any) -> Any:
            offered = self._functions | {"value": value, "grad": gradient}
            updates, state = self._update(gradient, state, params, **{n: offered[n] for n in names})
            return optax.apply_updates(params, updates), state

        return step


def left_by_search(state: Any) -> tuple[Any, Any] | None:
    """The new point's value and gradient, if a line search ends the chain and kept them."""
    while type(state) is tuple and state:
        state = state[-1]
    is_kept = isinstance(state, _SEARCHES) and state.grad is not None
    return (state.value, state.grad) if is_kept and math.isfinite(state.value) else None
