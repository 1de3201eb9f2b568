"""Starting factors, and the referee's view of a point. All points are on the host."""

import math

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, Blocks, map_point, norm
from stepbench.kernels.balance import revived_norms
from stepbench.kernels.low_rank import Spectrum
from stepbench.kernels.matrices import column_norms
from stepbench.kernels.projections import project_box
from stepbench.problems.supervised.objective import SupervisedObjective

# The root mean square of the first logits: small, yet far enough from the saddle at beta = 0.
_FIRST_LOGITS = 0.1


def starting_point(problem: SupervisedObjective, rng: Generator, from_svd: bool) -> Blocks:
    """Factors that are scaled to the data, a small random beta and Gamma = 0."""
    (samples, features), classes = problem.data.shape, len(problem.classes) - 1
    if from_svd:
        nothing = np.zeros((samples, 0)), np.zeros((features, 0))
        spectrum = Spectrum(problem._multiplier, problem.backend)
        codes, W, _ = spectrum.truncate(*nothing, 1.0, problem.rank)
    else:
        # Mixtures of the samples: no label can correct a direction that no sample has.
        codes = rng.normal(size=(samples, problem.rank))
        W = problem._multiplier.transposed_times(codes)
    W, H = (
        _with_allowed_signs(W, *problem.bounds[0]),
        _with_allowed_signs(codes.T, *problem.bounds[1]),
    )
    overlap, model = np.sum(problem._filtered(W) * H.T), np.sum((W.T @ W) * (H @ H.T))
    H = H * (overlap / model if overlap > 0 else math.sqrt(problem._squared_norm / model))
    beta, Gamma = (np.zeros((rows, classes)) for rows in (problem.rank, problem.auxiliary.shape[1]))
    x = _balance(problem, Blocks([W, H, beta, Gamma]))
    # The covariances' signs mirror the start, and so the run, when two classes swap their names.
    covariances = problem._features(x).T @ (problem._indicators - problem._indicators.mean(axis=0))
    beta = np.copysign(rng.normal(size=beta.shape), covariances)
    beta = _with_allowed_signs(beta, *problem.bounds[2])
    size = np.sqrt(np.mean((problem._features(x) @ beta) ** 2))
    x = x.replace(2, beta * (_FIRST_LOGITS / size if size else 1))
    return Blocks(map(np.ascontiguousarray, problem.project(_into_balls(problem, x))))


def _into_balls(problem: SupervisedObjective, x: Blocks) -> Blocks:
    """The same model, with the scale moved from a factor that is too long to the other."""
    W, H, beta, Gamma = x
    W_excess, H_excess = (
        max(float(np.linalg.norm(block)) / (radius or math.inf), 1.0)
        for block, radius in zip((W, H), problem.max_norms, strict=False)
    )
    shift = W_excess / H_excess
    beta = beta * shift if problem.model == "smf-w" else beta / shift
    return Blocks([W / shift, H * shift, beta, Gamma])


def _with_allowed_signs(block: Array, lower: float | None, upper: float | None) -> Array:
    if lower is not None and lower >= 0:
        return np.abs(block)
    return -np.abs(block) if upper is not None and upper <= 0 else block


def _balance(problem: SupervisedObjective, x: Blocks, judged: int | None = None) -> Blocks:
    """The same model, with each component's norm shared between the two lifted factors.

    `judged` is 0 for the one that holds W, or 1 for the one that holds H: see `revived_norms`.
    """
    W, H, beta, Gamma = x
    filters = problem.model == "smf-w"
    left, right, classifier = column_norms(W), column_norms(H.T), column_norms(beta.T)
    left, right = (
        (left, np.hypot(right, classifier)) if filters else (np.hypot(left, classifier), right)
    )
    shared = np.sqrt(left) * np.sqrt(right)
    wanted = shared, shared
    if judged is not None:
        own, other = revived_norms(shared, 2, problem._squared_norm**0.5 / problem.rank)
        wanted = (other, own) if judged else (own, other)
    left, right = wanted[0] / np.where(left > 0, left, 1), wanted[1] / np.where(right > 0, right, 1)
    return Blocks(
        [W * left, H * right[:, None], beta * (right if filters else left)[:, None], Gamma]
    )


def canonical(problem: SupervisedObjective, x: Blocks, judged: int | None = None) -> Blocks:
    """The balanced point, unless a ball or a bound other than a sign fixes the factors' scale."""
    is_fixed = any(any(bounds) for bounds in problem.bounds[:3]) or any(problem.max_norms[:3])
    return x if is_fixed else _balance(problem, x, judged)


def stationarity(problem: SupervisedObjective, x: Blocks) -> float:
    """The norm of L (U - Proj(U - gradient / L)) over the balanced blocks, each with its own L."""
    backend, norms = problem.backend, []
    for_W, for_H = (map_point(backend.asarray, canonical(problem, x, judged)) for judged in (0, 1))
    for index, point in enumerate(
        [for_W, for_H, for_H if problem.model == "smf-w" else for_W, for_H]
    ):
        block, value = problem.block(point, index), point[index]
        gradient, L = block.gradient(value), block.lipschitz
        if problem.max_norms[index]:
            trial = value - gradient / L
            mapping = gradient + L * (trial - block.project(trial))
        else:
            limits = [None if b is None else L * (value - b) for b in reversed(block.bounds)]
            mapping = project_box(backend.xp, gradient, *limits)
        norms.append(float(norm(mapping)))
    return math.hypot(*norms)


def infeasibility(problem: SupervisedObjective, x: Blocks) -> float:
    """The largest share of a component's norm, in any block, that lies outside its set."""
    shares = [0.0]
    for index, (value, inside) in enumerate(zip(x, problem.project(x), strict=True)):
        if inside is not value and value.size:
            value, inside = (value, inside) if index == 0 else (value.T, inside.T)
            norms = np.maximum(column_norms(value), column_norms(inside))
            shares.append(np.max(column_norms(value - inside) / np.where(norms > 0, norms, 1)))
    return float(max(shares))
