"""The entries of a product L R' at the places where a sparse matrix has its own."""

from collections.abc import Callable
from functools import cache

from stepbench.core.backend import Backend
from stepbench.core.device import Device, KernelFactory
from stepbench.core.points import Array, DataMatrix, is_sparse
from stepbench.kernels.matrices import Multiplier


class Observed:
    """A matrix with the pattern of `data`, refilled in place. `multiplier` multiplies by it."""

    def __init__(self, data: DataMatrix, backend: Backend) -> None:
        self._data, self._backend = data, backend
        self._is_sparse = is_sparse(data)
        self._matrix = data.copy() if self._is_sparse else backend.xp.ones_like(data)
        self.multiplier = Multiplier(self._matrix)

    def fill(self, left: Array, right: Array, *, less_data: bool = False) -> Array:
        """Set it to L R', perhaps less the data, and return its entries as a vector."""
        backend, matrix, data = self._backend, self._matrix, self._data
        rank = left.shape[1]
        if (left.shape, right.shape) != ((data.shape[0], rank), (data.shape[1], rank)):
            raise ValueError(f"factors of {left.shape} and {right.shape} do not fit {data.shape}")
        if not self._is_sparse:
            product = left @ right.T * backend.xp.astype(data != 0, data.dtype)
            matrix[...] = product - data if less_data else product
            return backend.xp.reshape(matrix, (-1,))
        factors = backend.contiguous(left), backend.contiguous(right)
        pattern = matrix.indptr, matrix.indices
        backend.launch(sample_kernel(rank), data.shape[0], *pattern, *factors, matrix.data)
        if less_data:
            matrix.data -= data.data
        return matrix.data


@cache
def sample_kernel(rank: int) -> KernelFactory:
    """The rank is a constant of the compiled loop, which can then be unrolled."""

    def factory(device: Device) -> Callable[..., None]:
        thread = device.thread

        def sample(chunk: int, starts: Array, cols: Array, L: Array, R: Array, out: Array) -> None:
            rows = len(L)  # a shape would be unsigned on the GPU
            for i in range(thread() * chunk, min((thread() + 1) * chunk, rows)):
                for entry in range(max(starts[i], 0), starts[i + 1]):
                    j = max(cols[entry], 0)  # no index is negative, so none is checked
                    total = L[i, 0] * R[j, 0]
                    for c in range(1, rank):
                        total += L[i, c] * R[j, c]
                    out[entry] = total

        return sample

    return factory
