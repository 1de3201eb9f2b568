"""The multinomial logistic loss, with class 0 as the reference whose logit is zero."""

from typing import Any

import numpy as np

from stepbench.core.points import Array


def _shifted(logits: Array, xp: Any) -> tuple[Array, Array, Array]:
    top = xp.maximum(xp.max(logits, axis=1, keepdims=True), 0.0)
    weights = xp.exp(logits - top)
    return top, weights, xp.exp(-top) + xp.sum(weights, axis=1, keepdims=True)


def probabilities(logits: Array, xp: Any) -> Array:
    """Of classes 1 to k, a row per sample."""
    _, weights, total = _shifted(logits, xp)
    return weights / total


def total_loss(logits: Array, indicators: Array, xp: Any) -> float:
    """The sum over samples of log(1 + sum_c exp(a_c)) - a_y."""
    top, _, total = _shifted(logits, xp)
    own = xp.sum(logits * indicators, axis=1, keepdims=True)
    return float(xp.sum(top - own + xp.log(total)))


def least_loss(features: Array, indicators: Array, ridge: float) -> float:
    """The optimum of a small ridge regression on the host."""
    from scipy.optimize import minimize

    shape = (features.shape[1], indicators.shape[1])

    def value_and_gradient(flat: Array) -> tuple[float, Array]:
        logits = features @ flat.reshape(shape)
        gradient = features.T @ (probabilities(logits, np) - indicators)
        value = total_loss(logits, indicators, np) + float(ridge * flat @ flat)
        return value, gradient.ravel() + 2 * ridge * flat

    zero = np.zeros(shape).ravel()
    if not zero.size:
        return value_and_gradient(zero)[0]
    return float(minimize(value_and_gradient, zero, jac=True, method="L-BFGS-B", tol=1e-14).fun)
