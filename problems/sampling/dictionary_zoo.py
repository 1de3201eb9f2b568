"""Ready-made dictionary learning instances."""

import math
from typing import Annotated, Any

import msgspec
import numpy as np

from stepbench.core.errors import InputError
from stepbench.options import Count, Natural, NonNegative
from stepbench.problems.datasets import mnist
from stepbench.problems.factorization.contractions import khatri_rao
from stepbench.problems.inputs import check_size
from stepbench.problems.sampling.dictionary import Dictionary
from stepbench.problems.sampling.graphs import MOST_CLIQUE_NODES
from stepbench.problems.sampling.samplers import (
    SamplerName,
    graph_or_default,
    make_sampler,
    node_count,
)

_SIDE = 28


def nmf_graph(
    graph: Any = None,
    sampler: SamplerName = "walk",
    nodes: Count = 20,
    images: Count = 10,
    rank: Count = 15,
    sparsity: NonNegative = 0.036,
    data_seed: Natural = 0,
) -> Dictionary:
    """Distributed NMF of real MNIST digits on a graph, by default a cycle, with one digit per node.

    Minimize the mean over nodes v of min_{H >= 0} |X_v - W H|^2 / 2 + `sparsity` sum(H), over W >=
    0 with columns of norm at most 1.

    A node's `images` stand side by side as X_v, with 28 rows, so W is 28 x rank.
    """
    nodes, (pixels, digits) = node_count(graph, nodes), mnist()
    if math.ceil(nodes / 10) * images > 500:
        raise InputError(f"{nodes} nodes of {images} images need more than the 500 of each digit")
    if rank > _SIDE:
        raise InputError(f"rank={rank} exceeds the {_SIDE} rows of an image")
    rng = np.random.default_rng(data_seed)
    unused = [iter(rng.permutation(np.flatnonzero(digits == digit))) for digit in range(10)]
    batches = []
    for node in range(nodes):
        chosen = pixels[[next(unused[10 * node // nodes]) for _ in range(images)]]
        columns = chosen.reshape(-1, _SIDE, _SIDE).transpose(0, 2, 1).reshape(-1, _SIDE)
        batches.append(columns[columns.any(axis=1)])  # a blank column costs nothing
    return Dictionary(
        data=np.vstack(batches),
        first_rows=(0, *np.cumsum([len(batch) for batch in batches]).tolist()),
        shape=(_SIDE,),
        rank=rank,
        sparsity=sparsity,
        components=nodes,
        sampler=make_sampler(sampler, nodes, graph_or_default(graph, sampler, "cycle")),
        iterations=30 * nodes,
        target=0.1,
    )


def cp_stream(
    shape: Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)] = (20, 15),
    rank: Count = 3,
    slices: Annotated[int, msgspec.Meta(ge=2, le=MOST_CLIQUE_NODES)] = 30,
    stay: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.9,
    data_seed: Natural = 0,
) -> Dictionary:
    """A Markov stream of tensor slices that share `rank` nonnegative rank-one atoms.

    Minimize the mean over slices X_v of min_{h >= 0} |X_v - D h|^2 / 2. Each column of D is an
    outer product of nonnegative vectors of norm at most 1.

    The chain keeps its slice with probability `stay`, else draws one uniformly. With a `shape`
    of one mode, this is online NMF.
    """
    check_size("the data", max(slices, rank), *shape)
    rng = np.random.default_rng(data_seed)
    factors = [rng.random((size, rank)) for size in shape]
    codes = rng.random((slices, rank)) ** 3
    return Dictionary(
        data=codes @ khatri_rao(factors, np),
        first_rows=tuple(range(slices + 1)),
        shape=shape,
        rank=rank,
        components=slices,
        sampler=make_sampler("walk", slices, stay * np.eye(slices) + (1 - stay) / slices),
        iterations=math.ceil(1000 / slices) * slices,
        optimum=0.0,
    )
