"""Which of our methods suit a problem, by what it offers."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Point
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.automatic.linear_models import before_newton
from stepbench.reference_solvers.automatic.linear_system import solve_system
from stepbench.reference_solvers.automatic.methods import Finite, Method
from stepbench.reference_solvers.automatic.principal_axes import (
    needs_principal_axes,
    newton_on_principal_axes,
)
from stepbench.reference_solvers.automatic.rough_eigenspace import (
    lanczos_from_below,
    rough_lanczos,
    suits_float32,
)
from stepbench.reference_solvers.automatic.rough_factors import WORTH_A_COPY, fused_hals, rough_hals
from stepbench.reference_solvers.block.als import als_extrapolated
from stepbench.reference_solvers.block.cycle import has_quadratic_blocks, is_multilinear, penalties
from stepbench.reference_solvers.block.extrapolation import extrapolated_cycle
from stepbench.reference_solvers.block.gradient import adaptive_bcd
from stepbench.reference_solvers.block.hals_extrapolated import hals_extrapolated
from stepbench.reference_solvers.block.inner import gradient_steps
from stepbench.reference_solvers.block.mu_warm import mu_warm
from stepbench.reference_solvers.first_order.adaptive import pgd_adaptive
from stepbench.reference_solvers.lasso.prox_newton import prox_newton
from stepbench.reference_solvers.riemannian.als import als_relaxed
from stepbench.reference_solvers.riemannian.barzilai_borwein import rgd_bb
from stepbench.reference_solvers.riemannian.lanczos import lanczos
from stepbench.reference_solvers.riemannian.rgd import rgd
from stepbench.reference_solvers.sampling.psgd import psgd
from stepbench.reference_solvers.second_order.newton_cg import newton_cg_rpcholesky
from stepbench.reference_solvers.second_order.trust_region import trust_region

# On less data, no saving would make up for counts that are unknown.
_LEAST_ENTRIES = 10_000
_HIGHEST_ALS_RANK = 20
_STEPS_PER_BLOCK = 8
# After these, entries near zero hold multiplicative updates back, and L-BFGS is the faster.
_MU_ITERATIONS = 200


def specialists(problem: Any, x: Any) -> Iterator[Method]:
    """The methods to run in turn, before L-BFGS."""

    def offers(*names: str) -> bool:
        return all(map(problem.offers, names))

    model = problem.model if offers("model") else None
    if offers("block", "nonzeros") and has_quadratic_blocks(problem):
        is_unpenalized = is_multilinear(problem) and not any(penalties(problem))
        if is_unpenalized and _is_plain(problem, problem.nonzeros):
            if problem.nonzeros >= WORTH_A_COPY:
                yield "hals-extrapolated on rough copies", Finite(rough_hals)
            yield "hals-extrapolated", fused_hals
        else:
            yield "hals-extrapolated", hals_extrapolated
    elif is_multilinear(problem):
        if problem.loss == "kl":
            yield "mu-warm", lambda *given: islice(mu_warm(*given), _MU_ITERATIONS)
        elif problem.nonnegative:
            yield "hals-extrapolated", hals_extrapolated
        elif not problem.nonsmooth:
            yield "als-extrapolated", als_extrapolated
        else:
            yield "extrapolated block steps", _extrapolated_steps
    elif problem.nonsmooth:
        if model == "logistic" and not problem.nonconvex:
            yield "prox-newton", prox_newton
    elif model == "eigenspace":
        if _is_plain(problem, x.shape[0] ** 2) and suits_float32(problem, x):
            yield "lanczos in float32", Finite(rough_lanczos)
            yield "lanczos", lanczos_from_below
        else:
            yield "lanczos", lanczos
    elif offers("riemannian_gradient", "retract", "manifold"):
        if model == "completion" and problem.rank <= _HIGHEST_ALS_RANK:
            yield "als-relaxed", als_relaxed
        if not offers("components"):  # a network's layers differ in scale, which L-BFGS learns
            yield "rgd-bb", rgd_bb
    elif offers("gradient", "hessian_product") and not problem.constrained and _is_vector(x):
        is_linear = model in ("logistic", "least-squares")
        is_plain = is_linear and _is_plain(problem, problem.row_count * x.shape[0])
        if offers("run_loop"):
            yield from before_newton(problem, x, is_plain)
            if is_linear and _is_on_host(problem) and needs_principal_axes(problem, x.shape[0]):
                yield "Newton on principal axes", Finite(newton_on_principal_axes)
        elif is_plain and model == "least-squares":
            yield "sampled rows, CG or Cholesky", Finite(solve_system)
        # Where f may be far from convex, a trust region is the safer.
        if is_linear and offers("hessian_rows", "hessian_diagonal"):
            yield "newton-cg-rpcholesky", newton_cg_rpcholesky
        else:
            yield "trust-region", trust_region


def without_values(problem: Any) -> Method:
    """The method for a problem that offers no `objective`."""
    by_operation: dict[str, Method] = {
        "riemannian_gradient": ("rgd", rgd),
        "block": ("adaptive-bcd", adaptive_bcd),
        "gradient": ("pgd-adaptive", pgd_adaptive),
        "component_gradient": ("psgd", psgd),
    }
    for operation, method in by_operation.items():
        if problem.offers(operation):
            return method
    raise Unsupported(f"needs `objective` or a gradient, and {problem.name} offers neither")


def _extrapolated_steps(problem: Any, x: Point, rng: Generator) -> Points:
    """For signed factors under `l1`, whose blocks have no closed form."""
    update = partial(gradient_steps, _STEPS_PER_BLOCK, problem, rho=0.0, radius=math.inf)
    return extrapolated_cycle(problem, x, update)


def _is_vector(x: Point) -> bool:
    return not isinstance(x, tuple) and x.ndim == 1


def _is_plain(problem: Any, entries: int) -> bool:
    """Whether it suits the methods that are written for data in float64 on the host."""
    return _is_on_host(problem) and entries >= _LEAST_ENTRIES


def _is_on_host(problem: Any) -> bool:
    return bool(problem.backend.xp is np and problem.backend.dtype == "float64")
