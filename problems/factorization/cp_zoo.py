"""Ready-made CP instances."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np

from stepbench.options import AtLeastOne, Count, Natural, NonNegative, Share
from stepbench.problems.factorization.contractions import best_split, khatri_rao
from stepbench.problems.factorization.cp import CP, check_rank, cp
from stepbench.problems.factorization.nmf_zoo import add_noise, sparse_uniform
from stepbench.problems.inputs import check_size
from stepbench.problems.instances import instance_of


def cp_synthetic(
    shape: Annotated[tuple[Count, ...], msgspec.Meta(min_length=2, max_length=32)] = (100, 50, 30),
    rank: Count = 5,
    noise: NonNegative = 0.05,
    conditioning: AtLeastOne = 1.0,
    density: Share = 1.0,
    data_seed: Natural = 0,
    **settings: Any,
) -> CP:
    """CP of a planted nonnegative tensor of any order, plus noise.

    Minimize |X - sum_j U_1[:, j] o ... o U_m[:, j]|^2 / 2 over factors U_i >= 0 (size x rank).

    The options mean what they mean for `nmf-synthetic`. Other options are those of `cp`.
    """
    check_size("the data", *shape)
    check_rank(shape, rank)
    rng = np.random.default_rng(data_seed)
    factors = [sparse_uniform(rng, (size, rank), density) for size in shape]
    factors[0] *= np.geomspace(1, 1 / conditioning, rank)
    split = best_split(shape)
    planted = khatri_rao(factors[:split], np).T @ khatri_rao(factors[split:], np)
    data = add_noise(rng, planted.reshape(shape), noise)
    problem = instance_of(cp, settings, data=data, rank=rank)
    return replace(problem, optimum=None if noise else 0.0)
