"""Alternating least squares, for CP with signed factors."""

from functools import partial
from typing import Any

from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import declare
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import cycle
from stepbench.reference_solvers.block.extrapolation import extrapolated_cycle

# Exact solves move far at first, and no constraint clips an overshoot.
_FIRST_BETA = 0.4


@declare(needs=["block"], models=["cp"], epoch=1, in_place=False)
def als(problem: Any, x: Blocks, rng: Generator) -> Points:
    """Alternating least squares, for `cp[nonnegative=false]`.

    For each factor in turn, U <- M G^+, which minimizes tr(U G U')/2 - tr(U'M). Under a mask each
    row has its own G. `l2` is part of G.

    References
    ----------
    Kolda and Bader, "Tensor Decompositions and Applications", SIAM Review 51(3), 2009.
    """
    require_signed(problem)
    yield from cycle(problem, x, partial(_least_squares, problem))


@declare(needs=["block"], models=["cp"], epoch=1, in_place=False)
def als_extrapolated(problem: Any, x: Blocks, rng: Generator) -> Points:
    """`als` with the extrapolation of `hals-extrapolated`, for CP with factors of any sign.

    Each factor is solved against the others' extrapolated values, then itself extrapolated: Y <- U
    + beta (U - U_old). beta grows while the objective falls, and halves when it rises. If at least
    half the entries of dense data are observed, each iteration fills the others from the model.

    References
    ----------
    Ang, Cohen, Gillis and Hien, "Accelerating Block Coordinate Descent for Nonnegative Tensor
    Factorization", Numer. Linear Algebra Appl. 28(5), 2021. The constants are ours.
    """
    require_signed(problem)
    yield from extrapolated_cycle(problem, x, partial(_least_squares, problem), beta=_FIRST_BETA)


def require_signed(problem: Any) -> None:
    if problem.nonnegative:
        raise Unsupported("needs signed factors, which cp[nonnegative=false] has")


def _least_squares(problem: Any, block: Any, _: Array) -> Array:
    backend: Backend = problem.backend
    xp, by_row = backend.xp, block.offers("grams")
    gram = block.grams if by_row else block.gram
    # With a unit diagonal, a small component is not mistaken for rounding.
    diagonal = xp.linalg.diagonal(gram)
    scales = 1 / xp.sqrt(xp.where(diagonal > backend.tiny, diagonal, 1.0))
    gram = gram * scales[..., :, None] * scales[..., None, :]
    if not by_row:
        # LAPACK raises on overflowed entries; M overflows too, and the run diverges.
        values, vectors = xp.linalg.eigh(xp.where(xp.isfinite(gram), gram, 0.0))
        kept = values > gram.shape[0] * backend.epsilon * values[-1]
        vectors = vectors * scales[:, None]
        return block.cross @ (vectors / xp.where(kept, values, xp.inf) @ vectors.T)
    # A row with few entries has a singular G. This damping picks a small solution.
    identity = xp.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    damped = gram + backend.epsilon**0.75 * identity
    return xp.linalg.solve(damped, (block.cross * scales)[:, :, None])[:, :, 0] * scales
