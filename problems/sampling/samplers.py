"""The orders in which components are visited."""

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from stepbench.core.backend import compiled_on_host
from stepbench.core.errors import InputError, Unsupported
from stepbench.core.points import Array, DataMatrix

SamplerName: TypeAlias = Literal["iid", "cyclic", "reshuffle", "walk", "metropolis"]

#: Exact hitting times invert a dense matrix of this order.
MOST_NODES_FOR_TIMES = 2000
_MOST_DRAWN_NODES = 500
_WALKS = ("walk", "metropolis")


def make_sampler(
    name: SamplerName | None, components: int, graph: Any = None, seed: int = 0
) -> "Order | Walk":
    """With no name, a graph is walked and anything else is sampled independently."""
    name = name or ("iid" if graph is None else "walk")
    if name not in _WALKS:
        if graph is not None:
            raise InputError(f"sampler={name!r} follows no graph; use walk or metropolis")
        return Order(name, components)
    if graph is None:
        raise InputError(f"sampler={name!r} needs the option graph")
    from stepbench.problems.sampling.graphs import transition_matrix

    return Walk(name, transition_matrix(graph, components, name, seed))


def node_count(graph: Any, default: int) -> int:
    """The size of the user's own graph or transition matrix; else the default."""
    if graph is None or isinstance(graph, str):
        return default
    try:
        return int(graph.shape[0]) if hasattr(graph, "shape") else len(graph)
    except (TypeError, IndexError):
        raise InputError("graph must be a name, a networkx graph or a transition matrix") from None


def graph_or_default(graph: Any, sampler: SamplerName | None, default: str) -> Any:
    """A problem's default graph applies only to a sampler that follows one."""
    return default if graph is None and sampler in _WALKS else graph


def _draw_sizes() -> Iterator[int]:
    """Small at first, so that a short run draws and holds little."""
    size = 16
    while True:
        yield size
        size = min(2 * size, 2**14)


class Order:
    """Independent, cyclic or reshuffled visits. For reshuffling, the times are upper bounds."""

    def __init__(self, name: str, components: int) -> None:
        self.name, self._count = name, components
        bound = 2.0 * components - 1
        self.hitting_time = bound if name == "reshuffle" else float(components)
        self.target_time = (components + 1) / 2 if name == "cyclic" else self.hitting_time

    def stream(self, rng: Generator) -> Iterator[Array]:
        for size in _draw_sizes():
            if self.name == "iid":
                yield rng.integers(self._count, size=size)
                continue
            epochs = np.tile(np.arange(self._count), (-(-size // self._count), 1))
            if self.name == "reshuffle":
                rng.permuted(epochs, axis=1, out=epochs)
            yield epochs.reshape(-1)

    def details(self) -> dict[str, Any]:
        exact = {"hitting_time": self.hitting_time, "target_time": self.target_time}
        return {"sampler": self.name} | ({} if self.name == "reshuffle" else exact)


class Walk:
    """A Markov chain from a uniformly drawn node. A step costs the logarithm of a node's degree."""

    def __init__(self, name: str, transitions: DataMatrix) -> None:
        self.name, self._transitions = name, transitions
        self._count = transitions.shape[0]
        running = np.cumsum(transitions.data)
        before = np.append(0, running)[transitions.indptr[:-1]]
        self._thresholds = running - np.repeat(before, np.diff(transitions.indptr))
        self._times = None
        if self._count <= MOST_NODES_FOR_TIMES:
            times = expected_steps(transitions.toarray())
            # Rounded, since the last digits depend on the BLAS and would enter the fingerprint.
            self._times = [float(f"{t:.9g}") for t in (times.max(), times.mean(axis=1).max())]

    @property
    def hitting_time(self) -> float:
        return self._exact_times()[0]

    @property
    def target_time(self) -> float:
        return self._exact_times()[1]

    def _exact_times(self) -> list[float]:
        if self._times is None:
            raise Unsupported(
                f"needs hitting times, which are computed for up to {MOST_NODES_FOR_TIMES:,} "
                f"nodes, not {self._count:,}; set the option that defaults to them"
            )
        return self._times

    def stream(self, rng: Generator) -> Iterator[Array]:
        node, graph = int(rng.integers(self._count)), self._transitions
        for size in _draw_sizes():
            visits = compiled_on_host(_walk)(
                graph.indptr, graph.indices, self._thresholds, node, rng.random(size)
            )
            node = int(visits[-1])
            yield visits

    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"sampler": self.name}
        if not np.allclose(self._transitions.sum(axis=0), 1):  # or it is uniform in the long run
            details["uneven"] = True
        if self._times:
            details |= {"hitting_time": self.hitting_time, "target_time": self.target_time}
        if self._count <= _MOST_DRAWN_NODES:
            linked = (self._transitions + self._transitions.T).toarray()
            details["edges"] = np.argwhere(np.triu(linked, 1)).tolist()
        return details


def expected_steps(transitions: DataMatrix) -> Array:
    """h[u, v]: the expected number of steps, at least one, from u to v in an irreducible chain."""
    identity = np.eye(len(transitions))
    stationary = np.linalg.solve((identity - transitions + 1).T, np.ones(len(transitions)))
    fundamental = np.linalg.inv(identity - transitions + stationary)
    return (np.diag(fundamental) - fundamental + identity) / stationary


def _walk(starts: Array, neighbours: Array, thresholds: Array, node: int, draws: Array) -> Array:
    visits = np.empty(len(draws), np.int64)
    for step in range(len(draws)):
        edge, choices = starts[node], starts[node + 1] - starts[node]
        while choices > 1:  # a binary search with no branch to mispredict
            half = choices // 2
            edge += half * (thresholds[edge + half - 1] <= draws[step])
            choices -= half
        node = visits[step] = neighbours[edge]
    return visits
