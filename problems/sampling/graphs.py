"""Graphs, and the transition matrices of walks on them."""

import math
import re
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from stepbench.core.errors import InputError, unknown_name
from stepbench.core.points import DataMatrix
from stepbench.problems.inputs import as_matrix

GRAPHS = ("complete", "lonely", "cycle", "grid", "barbell", "random")
#: For the graphs made of cliques, whose edges grow as the square of this.
MOST_CLIQUE_NODES = 2000
MOST_NODES = 1_000_000


def transition_matrix(graph: Any, nodes: int, sampler: str, seed: int) -> DataMatrix:
    """The CSR matrix of a walk on a named graph or a networkx graph, or the user's own, checked."""
    if isinstance(graph, str):
        graph = _named_graph(graph, nodes, seed)
    if hasattr(graph, "is_directed"):
        matrix = _walk_on(graph, sampler)
    elif sampler == "walk":
        matrix = _checked_transitions(graph)
    else:
        raise InputError(f"a transition matrix fixes the walk; sampler={sampler!r} needs a graph")
    if matrix.shape[0] != nodes:
        raise InputError(f"the graph has {matrix.shape[0]} nodes, but there are {nodes} components")
    matrix.eliminate_zeros()
    parts, part_of = connected_components(matrix, connection="strong")
    if parts > 1:
        raise InputError(
            f"the graph is disconnected, in {parts} parts: a walk cannot go both ways between "
            f"nodes 0 and {np.argmax(part_of != part_of[0])}"
        )
    return matrix


def _named_graph(name: str, nodes: int, seed: int) -> Any:
    import networkx as nx

    if name not in GRAPHS:
        raise unknown_name("graph", name, GRAPHS)
    least = 4 if name == "barbell" else 3
    most = MOST_CLIQUE_NODES if name in ("complete", "lonely", "barbell") else MOST_NODES
    if not least <= nodes <= most:
        raise InputError(f"the {name} graph takes {least} to {most:,} nodes, not {nodes:,}")
    match name:
        case "complete":
            return nx.complete_graph(nodes)
        case "lonely":
            graph = nx.complete_graph(range(1, nodes))
            graph.add_edge(0, nodes - 1)
            return graph
        case "cycle":
            return nx.cycle_graph(nodes)
        case "grid":
            height = max(d for d in range(1, math.isqrt(nodes) + 1) if nodes % d == 0)
            return nx.grid_2d_graph(height, nodes // height)
        case "barbell":
            return nx.barbell_graph(nodes // 2, nodes % 2)
        case _:
            return nx.connected_watts_strogatz_graph(nodes, min(4, nodes), 1.0, seed=seed)


def _walk_on(graph: Any, sampler: str) -> DataMatrix:
    import networkx as nx

    if not len(graph):
        raise InputError("the graph has no nodes")
    if sampler == "metropolis" and graph.is_directed():
        raise InputError("the metropolis sampler needs an undirected graph")
    edges = nx.to_scipy_sparse_array(graph, nodelist=_in_order(graph), weight=None, format="csr")
    degrees = np.diff(edges.indptr)
    sources = np.repeat(degrees, degrees)
    edges.data = 1 / (sources if sampler == "walk" else np.maximum(sources, degrees[edges.indices]))
    staying = 1 - edges.sum(axis=1)
    return (edges + scipy.sparse.diags_array(np.where(staying > 1e-9, staying, 0))).tocsr()


def _in_order(graph: Any) -> list[Any]:
    """By number, if the nodes are whole numbers such as 3, "3" or 3.0; else as they come."""
    found = [re.fullmatch(r"\s*([-+]?\d+)(\.0*)?\s*", str(node)) for node in graph]
    numbers = [int(match[1]) for match in found if match]
    if len(numbers) < len(graph):
        if len(numbers) > len(graph) / 2:
            odd = next(node for node, match in zip(graph, found, strict=True) if not match)
            raise InputError(f"most of the graph's nodes are whole numbers, but not {odd!r}")
        return list(graph)
    if len(by_number := dict(zip(numbers, graph, strict=True))) < len(graph):
        raise InputError("the graph has two nodes of the same number, such as 3 and '3'")
    return [by_number[number] for number in sorted(numbers)]


def _checked_transitions(given: Any) -> DataMatrix:
    matrix = scipy.sparse.csr_array(as_matrix(given, "the transition matrix"))
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"the transition matrix must be square, not of shape {matrix.shape}")
    if matrix.min() < 0:
        row = matrix.argmin() // matrix.shape[0]
        raise InputError(f"row {row} of the transition matrix has a negative entry")
    sums = matrix.sum(axis=1)
    if len(wrong := np.flatnonzero(abs(sums - 1) > 1e-6)):
        raise InputError(
            f"each row of the transition matrix must sum to 1, "
            f"but row {wrong[0]} sums to {sums[wrong[0]]:.7g}"
        )
    matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
    return matrix
