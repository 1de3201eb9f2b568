"""The second-order solvers on blocks and on convex sets, against answers known otherwise."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

import stepbench as sb

OURS = ["newton", "levenberg-marquardt", "trust-region", "rlqn", "newton-cg-rpcholesky"]
SCIPY = ["scipy-newton-cg", "scipy-trust-ncg", "scipy-trust-krylov", "scipy-trust-exact"]
A = np.random.default_rng(0).normal(size=(9, 6)) * np.geomspace(1, 0.05, 6)
B = np.random.default_rng(2).normal(size=9)


class InBall(sb.Block):
    def project(self, block):
        return block / max(1, np.linalg.norm(block) / 0.5)


@dataclass(frozen=True, kw_only=True)
class Regression(sb.BlockProblem):
    """|A x - B|^2 / 2, with x in a 2 x 2 block and a vector."""

    region: str

    @property
    def constrained(self):
        return self.region != "free"

    def start(self, rng):
        return sb.Blocks([np.zeros((2, 2)), np.zeros(2)])

    def objective(self, x):
        return np.sum((A @ np.append(*x) - B) ** 2) / 2

    def block(self, x, index):
        def gradient(u):
            whole = A.T @ (A @ np.append(*x.replace(index, u)) - B)
            return np.split(whole, [4])[index].reshape(u.shape)

        kind = InBall if self.region == "balls" else sb.Block
        return kind(gradient, 20.0, (0 if self.region == "nonnegative" else None, None))


def answer(region):
    if region == "balls":
        balls = {"type": "ineq", "fun": lambda x: [0.25 - u @ u for u in np.split(x, [4])]}
        found = scipy.optimize.minimize(
            lambda x: np.sum((A @ x - B) ** 2), np.zeros(6), constraints=balls, tol=1e-14
        )
        return found.x
    return np.linalg.lstsq(A, B)[0] if region == "free" else scipy.optimize.nnls(A, B)[0]


@pytest.mark.parametrize("solver", OURS + SCIPY)
@pytest.mark.parametrize("region", ["free", "nonnegative", "balls"])
def test_a_users_blocks_are_solved_within_their_sets(solver, region):
    run = sb.solve(Regression(region=region), solver, iterations=30)
    if solver in SCIPY and region != "free":
        assert (run.status, "takes no constraints" in run.message) == ("skipped", True)
        return
    assert run.trace.infeasibility.max() < 1e-15
    assert_allclose(np.append(*run.point), answer(region), atol=2e-6)
    assert run.rows[-1]["hessian_products"] == 0  # the differences count as gradients


@pytest.mark.parametrize("solver", OURS[1:])
def test_they_find_the_factorization_that_hals_finds(solver):
    problem = "nmf-synthetic[samples=8,features=6,rank=2]"
    ours, peer = sb.solve(problem, solver, iterations=30), sb.solve(problem, "hals", iterations=999)
    assert ours.rows[-1]["objective"] == pytest.approx(peer.rows[-1]["objective"], rel=1e-6)
    assert min(factor.min() for factor in ours.point) >= 0


@pytest.mark.parametrize("solver", OURS)
def test_they_leave_the_point_at_which_a_projected_newton_step_stays(solver):
    H, centre = np.array([[2.0, 1], [1, 2]]), np.array([-1.0, 1])
    problem = sb.problem(
        "function",
        objective=lambda x: (x - centre) @ H @ (x - centre) / 2,
        gradient=lambda x: H @ (x - centre),
        hessian=lambda x: H,
        start=[0, 1],
        bounds=[(0, None)] * 2,
    )
    assert_allclose(sb.solve(problem, solver, iterations=10).point, [0, 0.5], atol=1e-9)
