"""Random matrices with a chosen spectrum."""

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array
from stepbench.problems.inputs import check_size


def orthonormal(rng: Generator, rows: int, columns: int) -> Array:
    """Orthonormal columns, uniformly distributed."""
    check_size("a basis", rows, columns)
    basis, triangle = np.linalg.qr(rng.standard_normal((rows, columns)))
    return np.ascontiguousarray(basis * np.sign(np.diag(triangle)))


def symmetric_with(eigenvalues: Array, rng: Generator) -> Array:
    """An exactly symmetric matrix with these eigenvalues and random eigenvectors."""
    basis = orthonormal(rng, len(eigenvalues), len(eigenvalues))
    matrix = (basis * eigenvalues) @ basis.T
    return (matrix + matrix.T) / 2
