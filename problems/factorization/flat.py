"""An NMF landscape that is almost flat around its minimizers."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Blocks
from stepbench.options import Count, Natural, NonNegative
from stepbench.problems.factorization.nmf import NMF, nmf
from stepbench.problems.inputs import check_size


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FlatNMF(NMF):
    """NMF from unbalanced uniform factors, whose size is part of the experiment."""

    rescaled: bool = False
    measures_on_backend: ClassVar[bool] = True

    def start(self, rng: Generator) -> Blocks:
        x = self._uniform(rng)
        return Blocks(map(np.ascontiguousarray, x * (self._best_scale(x) if self.rescaled else 1)))


def nmf_flat(
    start: Literal["raw", "rescaled"] = "raw",
    samples: Count = 100,
    features: Count = 50,
    rank: Count = 7,
    decay: NonNegative = 7.0,
    data_seed: Natural = 0,
) -> NMF:
    """NMF of an almost rank-one matrix, from a raw or a rescaled start.

    Minimize |X - W H|^2 / 2 over W >= 0 (samples x rank) and H >= 0 (rank x features).

    X = sum_j 10^(-`decay` j) w_j h_j', with uniform w_j and h_j. The raw start is uniform, and
    far too large; the rescaled one is its multiple that fits best.
    """
    check_size("the data", samples, features)
    check_size("a factor", max(samples, features), rank)
    rng = np.random.default_rng(data_seed)
    weighted = rng.random((samples, rank)) * 10.0 ** (-decay * np.arange(rank))
    flat = FlatNMF.fitting(nmf(weighted @ rng.random((rank, features)), rank).data, rank)
    return replace(flat, rescaled=start == "rescaled", iterations=100, target=1e-12, optimum=0.0)
