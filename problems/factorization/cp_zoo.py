"""Ready-made CP instances."""

from dataclasses import replace
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
import scipy.sparse

from stepbench.options import AtLeastOne, Count, Natural, NonNegative, Positive, Share
from stepbench.problems.factorization.contractions import model_of
from stepbench.problems.factorization.cp import CP, check_rank, cp
from stepbench.problems.factorization.nmf_zoo import add_noise, known_optimum, sparse_uniform
from stepbench.problems.factorization.posing import LossName
from stepbench.problems.inputs import check_size
from stepbench.problems.instances import instance_of

Shape: TypeAlias = Annotated[tuple[Count, ...], msgspec.Meta(min_length=2, max_length=32)]


def cp_synthetic(
    shape: Shape = (100, 50, 30),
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
    data = add_noise(rng, model_of(factors, np), noise)
    problem = instance_of(cp, settings, data=data, rank=rank)
    return replace(problem, optimum=known_optimum(problem, noise), planted=tuple(factors))


def cp_counts(
    shape: Shape = (300, 200, 100),
    rank: Count = 5,
    events: Count = 50_000,
    spread: Positive = 0.1,
    loss: LossName = "kl",
    data_seed: Natural = 0,
    **settings: Any,
) -> CP:
    """CP of a sparse tensor of simulated counts, by default under the KL loss.

    Minimize the sum of X log(X / M) - X + M, for M = sum_j U_1[:, j] o ... o U_m[:, j], U_i >= 0.

    Each of the `events` picks a component, and then an index in each mode from that component's
    distribution, which is drawn from Dirichlet(`spread`). Other options are those of `cp`.
    """
    check_size("the events", events, len(shape))
    check_size("the factors", sum(shape), rank)
    rng = np.random.default_rng(data_seed)
    factors = [rng.dirichlet(np.full(size, spread), rank).T for size in shape]
    shares = rng.multinomial(events, np.full(rank, 1 / rank))
    coords = tuple(
        np.hstack([rng.choice(len(U), share, p=U[:, j]) for j, share in enumerate(shares)])
        for U in factors
    )
    data = scipy.sparse.coo_array((np.ones(events), coords), shape)
    problem = instance_of(cp, settings, data=data, rank=rank, loss=loss)
    return replace(problem, planted=tuple(factors))
