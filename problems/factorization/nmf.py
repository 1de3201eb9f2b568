"""Nonnegative matrix factorization."""

from dataclasses import dataclass
from typing import Any, ClassVar

from stepbench.core.errors import InputError
from stepbench.options import BelowOne, Count, Natural, NonNegative
from stepbench.problems.factorization.multilinear import Multilinear, StartName
from stepbench.problems.factorization.posing import LossName, Missing, posed
from stepbench.problems.inputs import check_matrix, real_copy
from stepbench.protocols.problem import BlockLabels


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NMF(Multilinear):
    """Minimize |X - W H|^2 / 2 over W >= 0 (samples x rank) and H >= 0 (rank x features)."""

    model: ClassVar[str] = "nmf"
    measures_on_backend: ClassVar[bool] = True
    transposed: ClassVar[tuple[int, ...]] = (1,)
    target: float = 1e-2
    image_shape: tuple[int, int] | None = None

    def details(self) -> dict[str, Any]:
        atoms = {"image_shape": self.image_shape, "atoms_block": 1} if self.image_shape else {}
        return {"shape": self.data.shape, **atoms}

    def block_labels(self) -> list[BlockLabels]:
        return [BlockLabels("W", self.names.samples), BlockLabels("H", None, self.names.features)]


def nmf(
    data: Any,
    rank: Count,
    *,
    loss: LossName = "squared",
    mask: Any = None,
    missing: Missing = None,
    holdout: BelowOne = 0.0,
    holdout_seed: Natural = 0,
    l1: NonNegative = 0.0,
    l2: NonNegative = 0.0,
    start: StartName = "random",
) -> NMF:
    """NMF of your own array, DataFrame or sparse matrix, with a row per sample.

    Minimize |X - W H|^2 / 2 over W >= 0 (samples x rank) and H >= 0 (rank x features).

    Parameters
    ----------
    loss : {"squared", "kl"}
        `kl` is the sum of X log(X / WH) - X + WH, for counts.
    mask : array, optional
        True where an entry is observed; dense or sparse. The loss leaves the others out, and
        so it does the masked entries of a NumPy masked array.
    missing : {"nan"}, optional
        Take NaN as missing.
    holdout : float
        Hide this share of the observed entries from solvers, and score it as `holdout_error`.
    holdout_seed : int
        Chooses the hidden entries.
    l1, l2 : float
        Add `l1` times the sum of all factors' absolute entries, and `l2` / 2 times that of squares.
    start : {"random", "nndsvd"}
        Each seed's own uniform factors, or for all seeds those of the nonnegative double SVD.
    """
    check_matrix(matrix := real_copy(data, "data"), "data")
    if rank > min(matrix.shape):
        rows, columns = matrix.shape
        raise InputError(f"rank={rank} exceeds the smaller side of the {rows} x {columns} data")
    fields = posed(
        matrix,
        data,
        loss=loss,
        mask=mask,
        missing=missing,
        holdout=holdout,
        holdout_seed=holdout_seed,
    )
    return NMF.fitting(rank=rank, start=start, l1=float(l1), l2=float(l2), **fields)
