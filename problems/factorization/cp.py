"""CP decomposition of a tensor."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from stepbench.core.errors import InputError
from stepbench.core.points import is_sparse
from stepbench.options import BelowOne, Count, Flag, Natural, NonNegative
from stepbench.problems.factorization.contractions import best_split
from stepbench.problems.factorization.multilinear import Multilinear, StartName
from stepbench.problems.factorization.posing import LossName, Missing, posed
from stepbench.problems.inputs import check_size, real_copy


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CP(Multilinear):
    """Minimize |X - sum_j U_1[:, j] o ... o U_m[:, j]|^2 / 2 over U_i (size x rank)."""

    model: ClassVar[str] = "cp"
    measures_on_backend: ClassVar[bool] = True

    def details(self) -> dict[str, Any]:
        return {"shape": self.data.shape}


def cp(
    data: Any,
    rank: Count,
    *,
    nonnegative: Flag = True,
    loss: LossName = "squared",
    mask: Any = None,
    missing: Missing = None,
    holdout: BelowOne = 0.0,
    holdout_seed: Natural = 0,
    l1: NonNegative = 0.0,
    l2: NonNegative = 0.0,
    start: StartName = "random",
) -> CP:
    """CP decomposition of your own dense or sparse array, of order 2 or more.

    Minimize |X - sum_j U_1[:, j] o ... o U_m[:, j]|^2 / 2 over factors U_i >= 0 (size x rank).

    Parameters
    ----------
    nonnegative : bool
        False lets the factors take any sign.
    loss, mask, missing, holdout, holdout_seed, l1, l2, start
        As for `nmf`.
    """
    if loss == "kl" and not nonnegative:
        raise InputError("loss=kl needs a positive model, which nonnegative=false does not give")
    tensor = real_copy(data, "data")
    if tensor.ndim < 2 or 0 in tensor.shape:
        raise InputError(f"data must have two or more modes, none empty, not shape {tensor.shape}")
    fields = posed(
        tensor,
        data,
        loss=loss,
        mask=mask,
        missing=missing,
        holdout=holdout,
        holdout_seed=holdout_seed,
    )
    check_rank(tensor.shape, rank, dense=not is_sparse(fields["data"]))
    return CP.fitting(
        rank=rank, start=start, l1=float(l1), l2=float(l2), nonnegative=nonnegative, **fields
    )


def check_rank(shape: tuple[int, ...], rank: int, dense: bool = True) -> None:
    """Refuse a rank that no tensor of this shape needs, or that memory cannot hold."""
    if rank > (fibres := math.prod(shape) // max(shape)):
        size = " x ".join(map(str, shape))
        raise InputError(f"rank={rank} exceeds {fibres}, the most that a {size} tensor can have")
    if dense:
        split = best_split(shape)
        longest = max(math.prod(shape[:split]), math.prod(shape[split:]))
        check_size(f"a product of factors of rank={rank}", longest, rank)
