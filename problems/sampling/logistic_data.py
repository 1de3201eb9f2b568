"""Make a logistic regression problem from the user's data."""

import itertools
from typing import Any

import numpy as np
import scipy.sparse

from stepbench.core.errors import InputError
from stepbench.core.points import Array, DataMatrix
from stepbench.options import NonNegative
from stepbench.problems.inputs import as_matrix, stored_entries
from stepbench.problems.labels import labels_as_classes
from stepbench.problems.sampling.logistic import Logistic
from stepbench.problems.sampling.samplers import SamplerName, make_sampler, node_count

_EPOCHS = 100
# A feature has a huge offset if so many of its values range over less than this share of it.
_SAMPLED_ROWS, _NARROW = 1000, 1e-4


def logistic(
    data: Any,
    labels: Any,
    ridge: NonNegative | None = None,
    nonconvex: NonNegative = 0.0,
    sampler: SamplerName | None = None,
    graph: Any = None,
    nodes: Any = None,
    l1: NonNegative = 0.0,
) -> Logistic:
    """Two-class logistic regression on your own data, dense or sparse, with no intercept.

    Minimize mean_i log(1 + exp(-y_i a_i' x)) + `ridge` |x|^2 / 2 + `nonconvex` sum_j
    x_j^2 / (1 + x_j^2) + `l1` sum_j |x_j|, with the two classes as y = -1 and 1.

    With no penalty given, `ridge` is 1 / samples. Each sample is a component, unless `nodes`
    gives each sample's node, counted from 0. `graph` is a name, a networkx graph or a transition
    matrix.
    """
    matrix = as_matrix(data)
    samples = matrix.shape[0]
    classes, codes = labels_as_classes(labels, samples)
    if len(classes) > 2:
        raise InputError(f"labels hold {len(classes)} classes, but this problem takes two")
    if not stored_entries(matrix).any():
        raise InputError("data holds only zeros")
    sizes = np.ones(samples, np.int64)
    if nodes is not None:
        order, sizes = _group(nodes, samples, graph)
        matrix, codes = matrix[order], codes[order]
    if scipy.sparse.issparse(matrix):  # scikit-learn's solvers take only 32-bit indices
        matrix.indices, matrix.indptr = scipy.sparse.safely_cast_index_arrays(matrix)
    first_rows = np.append(0, np.cumsum(sizes))
    problem = Logistic(
        data=matrix,
        labels=(2.0 * codes - 1) / np.repeat(sizes, sizes),
        first_rows=first_rows,
        components=len(sizes),
        sampler=make_sampler(sampler, len(sizes), graph),
        ridge=(0.0 if nonconvex or l1 else 1 / samples) if ridge is None else ridge,
        nonconvex=nonconvex,
        l1=float(l1),
        iterations=_EPOCHS * len(sizes),
        grouped_curvature=_largest_curvature(matrix, first_rows) if len(sizes) < samples else None,
        has_huge_offset=_has_huge_offset(matrix),
    )
    if l1 and l1 >= (most := float(abs(matrix.T @ problem.labels).max()) / 2 / len(sizes)):
        return problem.changed(
            note=f"zero is stationary: no weight leaves it unless l1 < {most:.3g}"
        )
    return problem


def _has_huge_offset(matrix: DataMatrix) -> bool:
    """One such feature is as good as an intercept, and constant ones hide nothing."""
    sample = matrix[:: 1 + matrix.shape[0] // _SAMPLED_ROWS]
    if scipy.sparse.issparse(sample):
        sample = sample[:, sample[:1].nonzero()[1]].toarray()
    ranges = np.ptp(sample, axis=0)
    narrow = ranges[ranges < _NARROW * abs(sample[0])]
    return len(narrow) > 1 and bool(narrow.any())


def _group(nodes: Any, samples: int, graph: Any) -> tuple[Array, Array]:
    """The order that sorts the samples by node, and the size of each node."""
    nodes = np.asarray(nodes)
    if nodes.shape != (samples,) or nodes.dtype.kind not in "iu" or nodes.min() < 0:
        raise InputError(f"nodes must give each of the {samples} samples a whole number from 0")
    present, sizes = np.unique(nodes, return_counts=True)
    if len(present) < max(present[-1] + 1, node_count(graph, 0)):
        empty = np.argmax(np.append(present, -1) != np.arange(len(present) + 1))
        raise InputError(f"node {empty} is empty: every node needs at least one sample")
    return np.argsort(nodes, kind="stable"), sizes


def _largest_curvature(matrix: DataMatrix, first_rows: Array) -> float:
    largest = 0.0
    for first, stop in itertools.pairwise(first_rows):
        rows = matrix[first:stop]
        gram = rows @ rows.T if rows.shape[0] < rows.shape[1] else rows.T @ rows
        gram = gram.toarray() if scipy.sparse.issparse(gram) else gram
        largest = max(largest, np.linalg.eigvalsh(gram)[-1] / (4 * (stop - first)))
    return float(f"{largest:.9g}")  # the last digits depend on the BLAS
