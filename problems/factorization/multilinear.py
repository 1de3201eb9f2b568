"""What NMF and CP share: a sum of rank-one terms, with a loss, a mask and a constraint."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.errors import InputError
from stepbench.core.points import Array, Blocks, DataMatrix, is_sparse, map_point, norm
from stepbench.kernels.balance import revived_norms
from stepbench.kernels.listed_products import Listing
from stepbench.kernels.matrices import column_norms, is_mostly_zeros
from stepbench.kernels.projections import soft_threshold
from stepbench.problems.blocks import BlockProblem
from stepbench.problems.factorization.contractions import model_of
from stepbench.problems.factorization.divergence import Divergence, divergence
from stepbench.problems.factorization.factor_blocks import Setting, gram_of
from stepbench.problems.factorization.losses import Loss, MaskedSquares, Squares
from stepbench.problems.factorization.nndsvd import nndsvd
from stepbench.problems.factorization.observations import HeldOut
from stepbench.problems.factorization.penalty import least_penalty_scales
from stepbench.problems.factorization.quadratic import NonnegativeQuadratic
from stepbench.problems.factorization.recovery import factor_match_score
from stepbench.problems.inputs import check_size, stored_entries
from stepbench.protocols.operations import FREE, HIDDEN, STANDARD, Operation, Operations
from stepbench.protocols.problem import LABEL, OPTIONAL

StartName: TypeAlias = Literal["random", "nndsvd"]
# From so many multiplications in a product on, a run's checkpoints repay the import of numba.
_WORTH_COMPILING = 4 * 10**6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Multilinear(BlockProblem):
    """The loss of a rank-`rank` model of `data`, which is zero where `mask` is false."""

    model: ClassVar[str]
    #: The blocks that the point holds as rank x size.
    transposed: ClassVar[tuple[int, ...]] = ()
    data: DataMatrix
    rank: int
    nonnegative_data: bool
    nonzeros: int
    loss: str = field(default="squared", metadata=OPTIONAL)
    mask: DataMatrix | None = field(default=None, metadata=OPTIONAL)
    held_out: HeldOut | None = field(default=None, metadata=OPTIONAL)
    nonnegative: bool = field(default=True, metadata=OPTIONAL)
    l1: float = field(default=0.0, metadata=OPTIONAL)
    l2: float = field(default=0.0, metadata=OPTIONAL)
    #: Every seed's start, if it is not random. The fingerprint sees it through its objective.
    first_point: Blocks | None = field(default=None, metadata=LABEL)
    #: The size x rank factors from which the data was made, if it was.
    planted: Sequence[Array] = field(default=(), metadata=LABEL)

    operations: ClassVar[Operations] = {
        **dict.fromkeys(["model", "rank", "loss", "masked", "nonnegative", "l1", "l2"], FREE),
        **dict.fromkeys(["has_negative_entries", "margins", "observed_share"], FREE),
        "has_sparse_products": FREE,
        "imputed": Operation({"blocks": 1}, parts={}),
        "scaled_block": STANDARD["block"],
        **dict.fromkeys(["penalty", "rebalanced"], FREE),
        **dict.fromkeys(["held_out", "planted"], HIDDEN),
    }
    better: ClassVar[dict[str, str]] = {
        "holdout_error": "lower",
        "holdout_kl": "lower",
        "recovery": "higher",
    }

    @classmethod
    def fitting(
        cls, data: DataMatrix, rank: int, start: StartName = "random", **variant: Any
    ) -> Self:
        """The problem on data that has been checked and copied."""
        check_size("a factor", max(data.shape), rank)
        check_size("the factors", sum(data.shape))
        entries = stored_entries(data)
        nonzeros, least = int(np.count_nonzero(entries)), entries.min(initial=0)
        problem = cls(
            data=data, rank=rank, nonnegative_data=bool(least >= 0), nonzeros=nonzeros, **variant
        )
        if not (entries.max(initial=0) > 0 if problem.nonnegative else nonzeros):
            kind = "positive" if problem.nonnegative else "nonzero"
            raise InputError(f"data has no {kind} entry, so zero factors are already the best fit")
        return replace(problem, first_point=problem._svd_start()) if start == "nndsvd" else problem

    def on(self, backend: Backend) -> Self:
        return super(Multilinear, self.changed(held_out=None, planted=())).on(backend)

    def for_referee(self, backend: Backend) -> Self:
        if not self.measures_on_backend:
            return self
        if backend.name != "numpy":  # with `held_out` and `planted`, which `on` leaves out
            own = super().for_referee(backend)
            return self._as_referee(own, held_out=self.held_out, planted=self.planted)
        if self.nonzeros * self.rank < _WORTH_COMPILING:
            return self
        return self._as_referee(self, _loss=self._new_loss(compiled=True))

    @property
    def masked(self) -> bool:
        return self.mask is not None

    @property
    def has_negative_entries(self) -> bool:
        return not self.nonnegative_data

    @cached_property
    def has_sparse_products(self) -> bool:
        """Whether its passes over the data are left to our kernels, and not to BLAS."""
        is_plain_matrix = self.data.ndim == 2 and not self.masked
        return is_sparse(self.data) or (is_plain_matrix and is_mostly_zeros(self.data))

    @property
    def constrained(self) -> bool:
        return self.nonnegative

    def withheld(self) -> dict[str, str]:
        """Offering `nonnegative_data` declares that each block is a `NonnegativeQuadratic`."""
        reasons = super().withheld()
        if self.loss == "kl" or self.masked or not self.nonnegative:
            reasons["nonnegative_data"] = "has other blocks than nonnegative least squares"
        if self.loss != "kl":
            reasons |= dict.fromkeys(["margins", "scaled_block"], "does not have the KL loss")
        if self.loss == "kl" or not self.masked or is_sparse(self.mask):
            reasons["imputed"] = "has no dense mask under the squared loss"
        if not (self.l1 or self.l2) or "measure" in self._outdated:
            reasons["rebalanced"] = "has neither `l1` nor `l2` as its only penalty"
        return reasons

    @cached_property
    def _loss(self) -> Loss:
        return self._new_loss(compiled=self.is_solvers_copy)

    def _new_loss(self, *, compiled: bool) -> Loss:
        kind = Divergence if self.loss == "kl" else MaskedSquares if self.masked else Squares
        return kind(self.data, self.mask, self.backend, compiled)

    def _factors(self, x: Sequence[Array]) -> Blocks:
        """Turn a point into its size x rank factors, or those back into a point."""
        return Blocks([U.T if mode in self.transposed else U for mode, U in enumerate(x)])

    def block(self, x: Blocks, index: int) -> Any:
        mode = range(len(x))[index]
        setting = Setting(
            self.backend, mode, mode in self.transposed, self.nonnegative, self.l1, self.l2
        )
        return self._loss.block(self._factors(x), setting)

    @property
    def observed_share(self) -> float:
        size: int = math.prod(self.data.shape)
        return self._loss.observed / size

    def imputed(self, x: Blocks, step: float = 1.0) -> Self:
        """The problem with no mask, whose data is the model plus `step` times the residual.

        At 1 that is the data with the model in its gaps: an upper bound that touches at x.
        """
        weights, data = self._blend(step)
        filled = model_of(self._factors(x), self.backend.xp)
        filled *= weights
        filled += data
        return self.changed(data=filled, mask=None)

    @cached_property
    def _blend(self) -> Callable[[float], tuple[Array, Array]]:
        xp, mask, data = self.backend.xp, self.mask, self.data
        return lru_cache(1)(lambda step: (1 - step * xp.astype(mask, data.dtype), step * data))

    def cross_of(self, data: DataMatrix) -> Callable[[Sequence[Array], int], Array]:
        """The products of any host array, in its own precision, with size x rank factors."""
        return Squares(data, None, Backend(data.dtype.name), compiled=True).cross

    @cached_property
    def margins(self) -> Blocks:
        """The data's share at each index of each mode, in the form of a point of rank 1."""
        ones = [self.backend.asarray(np.ones((size, 1))) for size in self.data.shape]
        sums = [self._loss.cross(ones, mode) for mode in range(len(ones))]
        return self._factors([part / self.backend.xp.sum(part) for part in sums])

    def scaled_block(self, x: Blocks, index: int, scales: Blocks) -> NonnegativeQuadratic:
        """The block of least squares on the data over the model of `scales`, a point of rank 1."""
        cross = self._loss.cross(self._factors(x / scales), index) / self._factors(scales)[index]
        gram = gram_of(self._factors(x), index)
        return NonnegativeQuadratic(gram, cross, self.backend, index in self.transposed)

    @property
    def trivial_objective(self) -> float:
        return math.inf if self.loss == "kl" else self._loss.squared_norm / 2

    def start(self, rng: Generator) -> Blocks:
        if self.first_point is not None:
            return self.first_point.copy()
        return self._fitted(self._uniform(rng))

    def _svd_start(self) -> Blocks:
        factors = nndsvd(self.data, self.rank)
        if self.loss == "kl":  # a zero in the model would make the loss infinite
            factors = [np.where(U > 0, U, U.mean()) for U in factors]
        x = Blocks(map(np.ascontiguousarray, self._factors(factors)))
        return x if len(x) == 2 and self.loss != "kl" and not self.masked else self._fitted(x)

    def _fitted(self, x: Blocks) -> Blocks:
        """Balanced, and times the scalar that fits the data best."""
        units, shared = self._directions(x)
        balanced = self._factors([unit * shared for unit in units])
        return Blocks(map(np.ascontiguousarray, balanced * self._best_scale(x)))

    def _uniform(self, rng: Generator) -> Blocks:
        return self._factors([rng.random((size, self.rank)) for size in self.data.shape])

    def _best_scale(self, x: Blocks) -> float:
        """The number by which to multiply every factor."""
        return float(self._loss.best_scale(self._factors(x)) ** (1 / len(x)))

    def objective(self, x: Blocks) -> float:
        return self._loss.value(self._factors(x)) + self.penalty(x)

    def penalty(self, x: Sequence[Array]) -> float:
        """What `l1` and `l2` charge for these blocks."""
        if not (self.l1 or self.l2):
            return 0.0
        xp = self.backend.xp
        return float(sum(xp.sum(abs(U) * (self.l1 + self.l2 / 2 * abs(U))) for U in x))

    @property
    def nonsmooth(self) -> bool:
        return self.l1 > 0

    def prox(self, x: Blocks, step: float) -> Blocks:
        if self.l1:
            x = Blocks([soft_threshold(self.backend.xp, U, step * self.l1) for U in x])
        return self.project(x)

    def rebalanced(self, x: Blocks) -> Blocks:
        """The same model, with each component scaled among the factors to its least penalty."""
        factors = self._factors(x)
        scales = least_penalty_scales(factors, self.l1, self.l2, self.backend)
        return self._factors(factors * Blocks(scales))

    def project(self, x: Blocks) -> Blocks:
        if not self.nonnegative:
            return Blocks(x)
        return map_point(lambda block: self.backend.xp.maximum(block, 0.0), tuple(x))

    def lipschitz(self, x: Blocks) -> float:
        """A bound on the joint Hessian's norm at x. No global constant exists."""
        return self._loss.lipschitz(self._factors(x)) + self.l2

    def measure(self, x: Blocks) -> dict[str, float]:
        """With no penalty, judged on balanced factors: (cW, H/c) then has the same verdict."""
        outside = max(map(self._negative_share, self._factors(x))) if self.nonnegative else 0.0
        if self.l1 or self.l2:
            loss = self._loss.value(factors := self._factors(x))
            objective, stationarity = loss + self.penalty(x), self._stationarity(Blocks(x))
        else:
            factors, loss, stationarity = self._balanced_measures(x)
            objective = loss
        return {
            "objective": objective,
            "stationarity": stationarity,
            "infeasibility": outside,
            **self._scores(factors, loss),
        }

    def _balanced_measures(self, x: Blocks) -> tuple[Blocks, float, float]:
        """Factors of the same model, their loss and their stationarity."""
        units, shared = self._directions(x)
        own, others = revived_norms(shared, len(x), self._loss.squared_norm**0.5 / self.rank)

        def scaled(norms: Array) -> Blocks:
            return self._factors(Blocks(units) * self.backend.asarray(norms))

        x = scaled(own)
        around = x if np.array_equal(own, others) else scaled(others)
        blocks = [self.block(around, index) for index in range(len(x))]
        factors = self._factors(around.replace(-1, x[-1]))
        loss = self._loss.value_beside(factors, blocks[-1])
        return factors, loss, math.hypot(*map(self._mapping, blocks, x))

    def _mapping(self, block: Any, value: Array) -> float:
        """L (U - max(0, U - g/L)) = min(L U, g), which needs no division and loses no digits."""
        xp, gradient = self.backend.xp, block.gradient(value)
        if self.nonnegative:
            gradient = xp.minimum(self._loss.curvature(block) * value, gradient)
        return float(norm(gradient))

    def _negative_share(self, factor: Array) -> float:
        """The largest share of a column's norm that is negative."""
        backend = self.backend
        if backend.xp.min(factor) >= 0:
            return 0.0
        whole, below = (column_norms(U, backend) for U in (factor, backend.xp.minimum(factor, 0.0)))
        return float(np.max(below / np.where(whole > 0, whole, 1)))

    def _scores(self, factors: Blocks, loss: float) -> dict[str, float]:
        """How well the model fits, with no penalty."""
        scores = {}
        if self.loss == "squared":
            scores["relative_error"] = math.sqrt(2 * loss / self._loss.squared_norm)
        if self.held_out is not None:
            values, model = self._hidden.values, self._hidden.model(factors)
            scores["holdout_error"] = float(norm(model - values) / norm(values))
            if self.loss == "kl":
                each = divergence(values, model, self.backend)
                scores["holdout_kl"] = float(self.backend.xp.mean(each))
        if self.planted:
            fitted = map_point(self.backend.to_host, factors)
            scores["recovery"] = factor_match_score(self.planted, fitted)
        return scores

    @cached_property
    def _hidden(self) -> Listing:
        assert self.held_out is not None
        return Listing(self.data.shape, *self.held_out, self.backend)

    def _directions(self, x: Blocks) -> tuple[list[Array], Array]:
        """The factors with unit columns, and each component's norm, shared equally among them."""
        factors = self._factors(x)
        norms = [column_norms(factor, self.backend) for factor in factors]
        shared: Any = math.prod(n ** (1 / len(factors)) for n in norms)
        return list(factors / [self.backend.asarray(np.where(n > 0, n, 1)) for n in norms]), shared
