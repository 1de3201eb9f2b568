"""From a user's data and options to the fields of a factorization."""

from typing import Any, Literal, TypeAlias

import numpy as np

from stepbench.core.errors import InputError
from stepbench.core.points import DataMatrix
from stepbench.problems.factorization.observations import check_observed, hold_out, observe
from stepbench.problems.inputs import check_finite, place_of, stored_entries

LossName: TypeAlias = Literal["squared", "kl"]
Missing: TypeAlias = Literal["nan"] | None


def posed(
    data: DataMatrix,
    labelled: Any,
    *,
    loss: LossName,
    mask: Any,
    missing: Missing,
    holdout: float,
    holdout_seed: int,
) -> dict[str, Any]:
    """`data` is the `real_copy` of `labelled`. Nothing looks at an entry that is not observed."""
    data, mask = observe(data, mask, missing == "nan", labelled)
    if mask is not None:
        check_observed(mask, labelled)
    check_finite(data, "data", labelled, nan_advice="; missing=nan takes NaN as missing")
    if loss == "kl" and (entries := stored_entries(data)).min(initial=0) < 0:
        first = int(np.argmax(entries < 0))
        raise InputError(
            f"loss=kl needs nonnegative data, but data holds the negative entry {entries[first]:g} "
            f"at {place_of(data, first, labelled)}"
        )
    held_out = None
    if holdout:
        data, mask, held_out = hold_out(data, mask, holdout, holdout_seed)
    for array in (data, mask):
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
    return {"data": data, "mask": mask, "held_out": held_out, "loss": loss}
