"""A block iteration over its unavoidable products: `python -m benchmarks.scripts.products`.

NMF and SMF need X H' and X'W. CP of order 3 needs 1.5 products of the unfolded tensor.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

import stepbench as sb
from benchmarks.peers.inputs import described
from benchmarks.scripts.timing import best_seconds, seconds_per_iteration, show
from stepbench.catalog.trials import prepare
from stepbench.kernels.matrices import Multiplier

_SOLVERS = ["block-pgd", "adaptive-bcd", "mu", "hals", "hals-extrapolated", "bcd", "lpgd-warm"]


def _problems() -> Iterator[tuple[str, Any]]:
    rng = np.random.default_rng(0)
    for shape, rank in [((60_000, 784), 32), ((5000, 5000), 64), ((500, 40_000), 8)]:
        yield "NMF", sb.problem("nmf", data=rng.random(shape), rank=rank)
    sparse = scipy.sparse.random_array((50_000, 10_000), density=0.01, format="csr", rng=rng)
    yield "NMF, 1% nonzero", sb.problem("nmf", data=sparse, rank=20)
    yield "CP", sb.problem("cp", data=rng.random((300, 250, 200)), rank=16)
    data, labels = rng.random((10_000, 1500)), rng.random(10_000) < 0.5
    yield "SMF", sb.problem("smf", data=data, labels=labels, rank=20)


def _product_seconds(problem: Any) -> float:
    data, rng = problem.data, np.random.default_rng(0)
    matrix = Multiplier(data.reshape(-1, data.shape[-1]) if data.ndim == 3 else data)
    left, right = (rng.random((problem.rank, size)).T for size in matrix.matrix.shape)
    if data.ndim == 3:
        return 1.5 * best_seconds(lambda: matrix.times(right))
    return best_seconds(lambda: (matrix.times(right), matrix.transposed_times(left)))


def _seconds(problem: Any, solver: str, dtype: str = "float64") -> float | None:
    try:
        return seconds_per_iteration(prepare(problem, solver, dtype=dtype), 2)
    except sb.Unsupported:
        return None


def main() -> None:
    rows = []
    for name, problem in _problems():
        floor, seconds = _product_seconds(problem), [_seconds(problem, s) for s in _SOLVERS]
        double, single = seconds[1], _seconds(problem, _SOLVERS[1], "float32")
        assert double
        assert single
        size = described(name, problem.data, problem.rank)
        ratios = [f"{each / floor:.2f}" if each else "" for each in seconds]
        rows.append([size, floor * 1e3, *ratios, f"{double / single:.1f}"])
    header = ["input", "products, ms", *_SOLVERS, "float32 speed-up"]
    show("An iteration over its products, and `adaptive-bcd` in float32", header, rows)


if __name__ == "__main__":
    main()
