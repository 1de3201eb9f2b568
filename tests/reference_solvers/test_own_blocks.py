"""Block solvers on a user's problem: the unchecked kernels get only what they can take."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import stepbench as sb
from stepbench.core.backend import NUMPY
from stepbench.kernels.sweep import sweep_columns
from stepbench.problems.factorization.quadratic import NonnegativeQuadratic

UPDATES = [
    lambda block, value: sweep_columns(NUMPY, block, value),
    lambda block, value: block.step(value, 1.0, 7.0),
]


@dataclass(frozen=True, kw_only=True)
class Unconstrained(sb.Problem):
    """|U - centre|^2 / 2, whose block names its parts as NMF's does."""

    centre: np.ndarray

    def start(self, rng):
        return sb.Blocks([np.ones_like(self.centre)])

    def objective(self, x):
        return np.sum((x[0] - self.centre) ** 2) / 2

    def gradient(self, x):
        return sb.Blocks([x[0] - self.centre])

    def block(self, x, index):
        return SimpleNamespace(
            gram=np.eye(2),
            cross=self.centre,
            orient=lambda block: block,
            lipschitz=1.0,
            bounds=(None, None),
            gradient=lambda block: block - self.centre,
            project=lambda block: block,
        )


@pytest.mark.parametrize("solver", ["adaptive-bcd", "bcd", "bcd[inner=exact]", "ipalm"])
def test_a_block_without_bounds_is_not_clipped(solver):
    centre = np.array([[-1.0, 2.0], [3.0, -4.0]])
    run = sb.solve(Unconstrained(centre=centre), solver, iterations=2)
    assert run.status == "budget", run.message
    assert_allclose(run.point[0], centre)


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("dtype", ["int64", "int8", "float16"])
def test_a_block_of_any_type_moves_as_in_float64(update, dtype):
    parts = np.array([[3, 1], [1, 4]]), np.arange(80).reshape(40, 2) % 7, np.ones((40, 2))
    moved = []
    for kind in ("float64", dtype):
        gram, cross, value = (part.astype(kind) for part in parts)
        moved.append(update(NonnegativeQuadratic(gram, cross, NUMPY), value))
    assert_allclose(*moved)


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize(("gram", "cross"), [((3, 3), (5, 2)), ((2, 2), (1, 2)), ((2, 2), (2, 5))])
def test_parts_that_do_not_fit_are_refused_before_the_kernel(update, gram, cross):
    with pytest.raises(ValueError, match="do not fit"):
        update(NonnegativeQuadratic(np.ones(gram), np.ones(cross), NUMPY), np.ones((5, 2)))
