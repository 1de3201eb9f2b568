from typing import Any

from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks, norm
from stepbench.core.solvers import Range, declare
from stepbench.kernels.matrices import Multiplier, squared_norm
from stepbench.options import NonNegative, Positive
from stepbench.protocols.blocks import Bounds
from stepbench.protocols.problem import Points
from stepbench.protocols.supervised import Supervised
from stepbench.reference_solvers.supervised.common import MODELS, fit_logistic

_CODE_STEPS, _CODE_RATE = 5, 1.0
_FLOOR = 1e-8
_ADAGRAD_EPSILON = 1e-10


class _Adagrad:
    def __init__(self, rate: float, xp: Any) -> None:
        self._rate, self._xp, self._squares = rate, xp, 0.0

    def __call__(self, value: Array, gradient: Array) -> Array:
        """Overwrites `gradient`, since with many features each copy of W counts."""
        self._squares += gradient * gradient
        root = self._xp.sqrt(self._squares)
        root += _ADAGRAD_EPSILON
        gradient *= -self._rate
        gradient /= root
        gradient += value
        return gradient


@declare(models=MODELS, tune={"rate": Range(1e-3, 10)})
def neural(
    problem: Supervised,
    x: Blocks,
    rng: Generator,
    *,
    rate: Positive = 0.1,
    decay: NonNegative = 0.1,
    unit: Positive | None = None,
) -> Points:
    """Lee, Lyu and Yao's two-network heuristic for SMF-W, with explicit gradients.

    A classifier (mean loss) and a reconstruction (mean squared error) each take an Adagrad step.
    Their copies of W are averaged with weights 1 and xi, and scaled to norm 1. Logistic regression
    then refits beta and Gamma, and H takes five fresh Adagrad steps of rate 1. Nothing makes the
    objective fall.

    Parameters
    ----------
    rate : float
        Adagrad's.
    decay : float
        The classifier's weight decay.
    unit : float, optional
        It runs on the same objective, with the data divided by this: its constants suit entries
        of about 1. By default their root mean square; the authors' code has 1.

    References
    ----------
    Lee, Lyu and Yao, "Supervised Matrix Factorization: Local Landscape Analysis and Applications",
    ICML 2024.
    """
    if problem.model != "smf-w":
        raise Unsupported("fits only model=w")
    signs, free = problem.bounds[:2], problem.bounds[2:]
    if not {*signs} <= {(None, None), (0.0, None)} or {*free} != {(None, None)}:
        raise Unsupported("can keep W and H nonnegative, but no other bounds")
    if any(problem.max_norms):
        raise Unsupported("cannot keep a block within `max_norm`")
    backend, xp, data = problem.backend, problem.backend.xp, Multiplier(problem.data)
    (W, H, beta, Gamma), (samples, features) = x, data.matrix.shape
    mean = 2 / (samples * features)
    unit = unit or (squared_norm(data.matrix, xp) / (samples * features)) ** 0.5

    def clip(block: Array, bounds: Bounds) -> Array:
        return block if bounds[0] is None else xp.maximum(block, _FLOOR)

    def reconstruction_gradient(W: Array, H: Array) -> Array:
        gradient = data.transposed_times(-mean / unit * H.T)
        gradient += W @ (mean * (H @ H.T))
        return gradient

    size = float(norm(W)) or 1.0
    # The same model, at the norm that W is held to.
    W, H, beta = W / size, H * (size / unit), beta * (size * unit)
    classify, rebuild, recode = (_Adagrad(rate, xp) for _ in range(3))
    filtered = data.times(W) / unit
    while True:
        errors = problem.loss_gradient(filtered @ beta + problem.auxiliary @ Gamma) / samples
        merged = classify(W, data.transposed_times(errors / unit) @ beta.T + decay * W)
        merged += problem.xi * unit**2 * rebuild(W, reconstruction_gradient(W, H))
        H = recode(H, mean * (W.T @ W @ H - filtered.T))
        W = clip(merged / (float(norm(merged)) or 1.0), signs[0])
        filtered, gram, polish = data.times(W) / unit, W.T @ W, _Adagrad(_CODE_RATE, xp)
        if not xp.all(xp.isfinite(filtered)):
            raise FloatingPointError("W is not finite")
        fitted = fit_logistic(problem, backend.to_host(filtered), solver="newton-cholesky")
        beta, Gamma = map(backend.asarray, fitted)
        for _ in range(_CODE_STEPS):
            H = clip(polish(H, mean * (gram @ H - filtered.T)), signs[1])
        yield Blocks([W, unit * H, beta / unit, Gamma])
