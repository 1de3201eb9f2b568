"""From logits to classes, and from classes to scores. All on the host."""

import numpy as np

from stepbench.core.points import Array
from stepbench.protocols.blocks import Bounds


def least_squares_codes(gram: Array, cross: Array, bounds: Bounds) -> Array:
    """Row i minimizes h' G h / 2 - h' cross[i] within the bounds."""
    from scipy.optimize import lsq_linear, nnls

    # Unit columns, so that the cut-off for dependent ones ignores how each is scaled.
    lengths = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = values > 1e-12 * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    targets = (cross / lengths) @ vectors / roots
    if bounds == (None, None):
        return (targets / roots) @ vectors.T / lengths
    lower, upper = (-np.inf if bounds[0] is None else bounds[0]), bounds[1]
    upper = np.inf if upper is None else upper
    if not kept.any():
        return np.zeros_like(cross).clip(lower, upper)
    system = (vectors * roots).T
    if bounds == (0, None):  # many times faster than the general solver
        return np.array([nnls(system, target, maxiter=10_000)[0] for target in targets]) / lengths
    return np.array([lsq_linear(system * lengths, t, (lower, upper), "bvls").x for t in targets])


def best_threshold(scores: Array, labels: Array) -> float:
    """The cut with the greatest true-positive less false-positive rate, midway between scores."""
    order = np.argsort(scores)
    scores, positive = scores[order], labels[order] == 1
    # The difference of the rates, times both class sizes: integers, so that ties are exact.
    gains = np.cumsum(np.where(positive, -np.sum(~positive), np.sum(positive)))[:-1]
    cuts = np.flatnonzero(scores[1:] > scores[:-1])
    if not len(cuts):  # the scores say nothing, so answer with the commoner class
        return -np.inf if positive.mean() > 0.5 else np.inf
    best = cuts[np.argmax(gains[cuts])]
    return float(scores[best] + scores[best + 1]) / 2


def decide(logits: Array, threshold: float) -> Array:
    """The likeliest class; of two classes, the second wherever its logit passes the threshold."""
    return np.where(logits.max(axis=1) > threshold, logits.argmax(axis=1) + 1, 0)


def f_score(truth: Array, predicted: Array, scored: Array) -> float:
    """The mean F1 score of the `scored` classes, each of which occurs in `truth`."""
    actual, called = truth[:, None] == scored, predicted[:, None] == scored
    return float(np.mean(2 * (actual & called).sum(0) / (actual.sum(0) + called.sum(0))))
