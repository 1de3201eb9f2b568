from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import declare
from stepbench.options import Count
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.descent import descent_from
from stepbench.reference_solvers.second_order.sketched_cg import SketchedCG


@declare(needs=["objective", "gradient"], epoch=1)
def newton_cg_rpcholesky(problem: Curved, x: Point, rng: Generator, *, rank: Count = 512) -> Points:
    """Newton-CG preconditioned by randomly pivoted Cholesky, for a Hessian of nearly low rank.

    Solve H d = -g roughly by CG, and follow d with Armijo's line search. The preconditioner inverts
    a sketch of H, which doubles: at once while the spectrum falls steeply, never where it is flat,
    and otherwise whenever CG has cost as much as doubling would. If the Hessian has changed by
    then, the sketch is drawn anew instead.

    Parameters
    ----------
    rank : int
        The most rows of H in a sketch.

    References
    ----------
    Chen, Epperly, Tropp and Webber, "Randomly Pivoted Cholesky: Practical Approximation of a Kernel
    Matrix with Few Entry Evaluations", arXiv 2207.06503.
    Frangella, Tropp and Udell, "Randomized Nystrom Preconditioning", SIAM J. Matrix Anal. Appl.
    44(2), 2023.
    """
    state = descent_from(problem, x, "hessian_rows", "hessian_diagonal", "hessian_product")
    cg = SketchedCG(rng, rank)
    for _ in state.iterations():
        state.search(cg.solve(state.model, state.x, state.gradient, state.forcing))
        yield state.point
