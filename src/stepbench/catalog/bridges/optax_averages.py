"""The transformations of optax whose answer is an average, and not their parameters."""

from typing import Any, NamedTuple

import jax
import optax


class _Lookahead(NamedTuple):
    inner: Any
    #: The slow parameters, which `optax.lookahead` itself keeps in a pair with the fast ones.
    slow: Any


def on_plain_parameters(transformation: Any) -> Any:
    """The transformation, or for `optax.lookahead` one that needs no `LookaheadParams`."""
    if getattr(transformation.update, "__module__", "") != optax.lookahead.__module__:
        return transformation

    def init(params: Any) -> _Lookahead:
        return _Lookahead(transformation.init(optax.LookaheadParams(params, params)), params)

    def update(gradient: Any, state: _Lookahead, params: Any) -> tuple[Any, _Lookahead]:
        pair = optax.LookaheadParams(params, state.slow)
        updates, inner = transformation.update(gradient, state.inner, pair)
        return updates.fast, _Lookahead(inner, optax.apply_updates(state.slow, updates.slow))

    return optax.GradientTransformation(init, update)


def name_of_average(state: Any) -> str:
    """Empty if the parameters are the answer."""
    if isinstance(state, _Lookahead):
        return "the slow parameters"
    return "schedule_free_eval_params" if _schedule_free(state) else ""


def average_and_iterate(params: Any, state: Any) -> tuple[Any, Any]:
    """The average, and the point that it follows."""
    if isinstance(state, _Lookahead):
        return state.slow, params
    inner = _schedule_free(state)
    return optax.contrib.schedule_free_eval_params(inner, params), inner.z


@jax.jit
def moved_to(average: Any, iterate: Any, state: Any) -> tuple[Any, Any]:
    """The parameters and the state that have that average and that iterate."""
    if isinstance(state, _Lookahead):
        return iterate, state._replace(slow=average)
    b1 = _schedule_free(state).b1
    params = jax.tree.map(lambda x, z: b1 * x + (1 - b1) * z, average, iterate)
    return params, jax.tree.map(
        lambda node: node._replace(z=iterate) if _is_schedule_free(node) else node,
        state,
        is_leaf=_is_schedule_free,
    )


def _is_schedule_free(node: Any) -> bool:
    return isinstance(node, optax.contrib.ScheduleFreeState)


def _schedule_free(state: Any) -> Any:
    return next(filter(_is_schedule_free, jax.tree.leaves(state, is_leaf=_is_schedule_free)), None)
