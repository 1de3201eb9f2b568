"""NMF and nonnegative CP on the host, on ever better copies of the data."""

import math
from collections.abc import Callable
from collections.abc import Generator as Yields
from typing import Any

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, Blocks
from stepbench.kernels.matrices import squared_norm
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.automatic.compression import Compressed, modes_to_compress
from stepbench.reference_solvers.automatic.fused_hals import FusedHals

# With fewer nonzeros, products are not what takes the time.
_WORTH_A_COPY = 30_000
# The share of the data's squared norm that the rounding of float32 hides in a value.
_NOISE = 2e-7
# Shares of the objective. Only a start that an iteration lowers by the first is rough enough for
# the compressed copy, which is left once its iterations gain less than the second.
_FAR, _SLOW = 0.1, 5e-3
# Gains are averaged over so many iterations.
_WINDOW = 3


def hals_in_stages(problem: Any, x: Blocks, rng: Generator) -> Points:
    """`hals-extrapolated` on a compressed copy, then in float32, and last on the data itself."""

    def turned(blocks: Any) -> Blocks:
        """A point as size x rank factors, or those as a point."""
        return Blocks([U.T if mode in problem.transposed else U for mode, U in enumerate(blocks)])

    factors: Any = turned(x)
    if problem.nonzeros >= _WORTH_A_COPY:
        factors = yield from _in_float32(problem, factors, rng, turned)
    hals = FusedHals(factors, problem.cross_of(problem.data), problem.nonzeros, np.float64)
    while True:
        hals.iterate()
        yield turned(hals.factors)


def _in_float32(
    problem: Any, factors: list[Array], rng: Generator, turned: Callable[[Any], Blocks]
) -> Yields[Blocks, None, list[Array]]:
    """A stage that cannot gain, as on data beyond the range of float32, yields nothing."""
    data = problem.data.astype(np.float32)
    cross, trivial = problem.cross_of(data), squared_norm(data, np) / 2
    noise, hals = _NOISE * trivial, None

    def starts_well(hals: FusedHals, share: float) -> bool:
        hals.iterate()
        assert hals.first_value is not None
        gain = hals.first_value - hals.value
        return share * (trivial + hals.value) + 10 * noise < gain < math.inf

    def stage(hals: FusedHals, slow: float) -> Points:
        nonlocal factors
        values = []
        while True:
            hals.iterate()
            if not math.isfinite(hals.value):
                return
            yield turned(factors := hals.factors)
            values.append(hals.value)
            gain = min(values[:-_WINDOW], default=math.inf) - min(values[-_WINDOW:])
            if gain < _WINDOW * slow * (trivial + hals.value) + noise:
                return

    if modes := modes_to_compress(data, problem.rank, problem.nonzeros):
        small = Compressed(data, cross, modes, problem.rank, rng, problem.cross_of)
        hals = FusedHals(factors, small.cross, problem.nonzeros, np.float32)
    if hals and starts_well(hals, _FAR):
        yield from stage(hals, _SLOW)
        hals.use(cross)
    elif not starts_well(hals := FusedHals(factors, cross, problem.nonzeros, np.float32), 0):
        return factors
    yield from stage(hals, 0)
    return factors
