import math
from typing import Literal

from numpy.random import Generator

from stepbench.core.points import Array, Point
from stepbench.core.rounding import in_precision
from stepbench.core.solvers import Range, declare
from stepbench.options import Count, NonNegative
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.descent import descent_from
from stepbench.reference_solvers.second_order.face import CurvedFace
from stepbench.reference_solvers.second_order.rpcholesky import Sketch
from stepbench.reference_solvers.second_order.sequential import SequentialSketch

# Below this fraction of |F|^2, Woodbury's subtraction leaves too few digits.
_LEAST_DAMPING = 1e-12


@declare(
    needs=["objective", "gradient"],
    epoch=1,
    tune={"hessian_lipschitz": Range(1e-12, 10)},
)
def rlqn(
    problem: Curved,
    x: Point,
    rng: Generator,
    *,
    rank: Count = 50,
    rule: Literal["eigen", "trace"] = "eigen",
    hessian_lipschitz: NonNegative = 1e-6,
    shift: NonNegative = 0.0,
    block: Count = 1,
    prefetch: Count = 16,
) -> Points:
    """Randomized low-rank quasi-Newton, in O(p * rank) memory: it never forms the Hessian.

    Randomly pivoted Cholesky gives F'F ~ H + shift I. The direction is -(F'F + delta I)^-1 g by
    Woodbury's formula, with Armijo's line search, and delta = sqrt(hessian_lipschitz |F|^2 |g|) +
    e.

    Parameters
    ----------
    rank : int
        The most pivots that an iteration draws.
    rule : {"eigen", "trace"}
        e is the least eigenvalue of F F', or the trace of what F'F misses.
    hessian_lipschitz : float
        The Hessian's Lipschitz constant, relative to its norm.
    shift : float
        It is raised where H shows a negative eigenvalue.
    block : int
        The pivots that are drawn together. 1 is the published method; a block can spend rows on
        pivots that are much alike.
    prefetch : int
        With `block=1`, the rows of so many likely pivots are fetched together. It changes no
        pivot, but some rows go unused: the trace's `rows_fetched` counts them all. Set it to 1
        if a block of rows costs as much as its rows one by one.

    References
    ----------
    Lyu, "How to improve first-order optimization methods", talk, May 2024.
    Chen, Epperly, Tropp and Webber, "Randomly Pivoted Cholesky: Practical Approximation of a Kernel
    Matrix with Few Entry Evaluations", arXiv 2207.06503.
    """
    state, xp = descent_from(problem, x, "hessian_rows", "hessian_diagonal"), problem.backend.xp
    kind, fetched = SequentialSketch if block == 1 else Sketch, 0

    def direction() -> Array:
        nonlocal fetched
        # A row that takes a product is not worth a guess.
        has_rows = problem.offers("hessian_rows") and not isinstance(state.model, CurvedFace)
        count = prefetch if block == 1 and has_rows else block
        sketch = kind(state.model, state.x, rng, rank, shift).complete(count)
        problem.log(rows_fetched=(fetched := fetched + sketch.fetched))
        factor, gradient = sketch.factor, state.gradient
        if not factor.shape[0]:
            return -gradient / (state.grad_norm or 1.0)
        values = xp.linalg.eigvalsh(gram := factor @ factor.T)
        least, largest = float(values[0]), float(values[-1])
        damping = math.sqrt(hessian_lipschitz * largest * state.grad_norm)
        damping += least if rule == "eigen" else sketch.residual
        damping = max(damping, in_precision(_LEAST_DAMPING, problem.backend) * largest)
        identity = xp.eye(gram.shape[0], dtype=gram.dtype, device=gram.device)
        weights = xp.linalg.solve(gram + damping * identity, factor @ gradient)
        return (weights @ factor - gradient) / damping

    for _ in state.iterations():
        state.search(direction())
        yield state.point
