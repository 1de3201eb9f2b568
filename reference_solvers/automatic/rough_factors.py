"""NMF and nonnegative CP on the host, on ever better copies of the data."""

import math
from collections import deque
from typing import Any

import numpy as np
import scipy.sparse
from numpy.random import Generator

from stepbench.core.points import Blocks, DataMatrix
from stepbench.kernels.matrices import squared_norm
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.automatic.compression import Compressed, modes_to_compress
from stepbench.reference_solvers.automatic.fused_hals import Cross, FusedHals

#: With fewer nonzeros, products are not what takes the time.
WORTH_A_COPY = 30_000
# The share of the data's squared norm that the rounding of float32 hides in a value.
_NOISE = 2e-7
# Shares of the objective. Only a start that an iteration lowers by the first is rough enough for
# the compressed copy, which is left once its iterations gain less than the second. So is float32,
# at the third.
_FAR, _SLOW, _SLOWER = 0.1, 5e-3, 5e-5
# Gains are averaged over so many iterations.
_WINDOW = 3


def fused_hals(problem: Any, x: Blocks, rng: Generator) -> Points:
    """The iterates of `hals-extrapolated`."""
    cross = problem.cross_of(problem.data)
    hals = FusedHals(_turned(problem, x), cross, problem.nonzeros, np.float64)
    while True:
        hals.iterate()
        yield _turned(problem, hals.factors)


def rough_hals(problem: Any, x: Blocks, rng: Generator) -> Points:
    """The same method on a compressed copy, and then in float32, while each shows a gain.

    From a good start, or on data beyond the range of float32, it yields nothing.
    """
    data = _in_float32(problem.data)
    cross, trivial = problem.cross_of(data), squared_norm(data, np) / 2
    noise = _NOISE * trivial
    if not 0 < trivial < math.inf:
        return

    def begun(cross: Cross, least_share: float) -> FusedHals | None:
        """After the first iteration, if that gains this share of the objective."""
        hals = FusedHals(_turned(problem, x), cross, problem.nonzeros, np.float32)
        hals.iterate()
        least = max(least_share * (trivial + hals.value), 10 * noise)
        return hals if least < hals.first_value - hals.value < math.inf else None

    def stage(hals: FusedHals, slow: float) -> Points:
        values: deque[float] = deque(maxlen=_WINDOW)
        least = math.inf  # before those
        while True:
            hals.iterate()
            if not math.isfinite(hals.value):
                return
            yield _turned(problem, hals.factors)
            least = min(least, values[0]) if len(values) == _WINDOW else least
            values.append(hals.value)
            gain = least - min(values)
            if gain < _WINDOW * slow * abs(trivial + hals.value) + noise:
                return

    modes, hals = modes_to_compress(data, problem.rank, problem.nonzeros), None
    if modes:
        small = Compressed(data, cross, modes, problem.rank, rng, problem.cross_of)
        if hals := begun(small.cross, _FAR):
            yield from stage(hals, _SLOW)
            hals.use(cross)
    if hals := hals or begun(cross, 0):
        yield from stage(hals, _SLOWER)


def _in_float32(data: DataMatrix) -> DataMatrix:
    if isinstance(data, scipy.sparse.csr_array):  # `astype` would copy and check the indices too
        return type(data)((data.data.astype(np.float32), data.indices, data.indptr), data.shape)
    return data.astype(np.float32)


def _turned(problem: Any, blocks: Any) -> Blocks:
    """A point as size x rank factors, or those as a point."""
    return Blocks([U.T if mode in problem.transposed else U for mode, U in enumerate(blocks)])
