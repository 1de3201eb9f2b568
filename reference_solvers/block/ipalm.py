from itertools import count
from typing import Annotated, Literal, TypeAlias

import msgspec
from numpy.random import Generator

from stepbench.core.points import Blocks
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.blocks import Blockwise
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.step import block_of, prox, proximal_step

Inertia: TypeAlias = Annotated[float, msgspec.Meta(ge=0, lt=1)]

_THEORY_INERTIA = 0.4


@declare(
    needs=["block", "prox"],
    epoch=1,
    in_place=False,
    tune={"alpha": Range(0.4, 0.99), "scale": Range(0.6, 1.6)},
)
def ipalm(
    problem: Blockwise,
    x: Blocks,
    rng: Generator,
    *,
    alpha: Inertia | None = None,
    beta: Inertia | None = None,
    scale: Positive = 1.0,
    constants: Literal["practical", "theory"] = "practical",
) -> Points:
    """Inertial proximal alternating linearized minimization (Pock and Sabach).

    For each block U in turn, with D its last move and L its current Lipschitz constant, U <- Prox(U
    + alpha D - a * gradient(U + beta D), a), a = scale / tau. With no inertia it is `adaptive-bcd`.

    Parameters
    ----------
    alpha : float, optional
        By default (k - 1) / (k + 2) at iteration k, the paper's dynamic choice, or 0.4 in `theory`.
    beta : float, optional
        By default `alpha`.
    scale : float
        Multiplies the step.
    constants : {"practical", "theory"}
        `practical` has tau = L, and can go uphill. `theory` has tau = L (1 + 2 beta) / (2 (1 -
        alpha)), from the proof of convergence on convex sets.

    References
    ----------
    Pock and Sabach, "Inertial Proximal Alternating Linearized Minimization (iPALM) for Nonconvex
    and Nonsmooth Problems", SIAM J. Imaging Sci. 9(4), 2016.
    """
    if alpha is None and constants == "theory":
        alpha = _THEORY_INERTIA
    previous = x
    for k in count(1):
        a = (k - 1) / (k + 2) if alpha is None else alpha
        b = a if beta is None else beta
        size = scale * (2 * (1 - a) / (1 + 2 * b) if constants == "theory" else 1)
        for index in range(len(x)):
            block, value = block_of(problem, x, index), x[index]
            move = value - previous[index]
            if a == b:
                new = proximal_step(block, value + a * move, size, block.lipschitz)
            else:
                gradient, tau = block.gradient(value + b * move), block.lipschitz / size
                new = prox(block, value + a * move - gradient / tau, 1 / tau)
            previous, x = previous.replace(index, value), x.replace(index, new)
        yield x
