"""`inner=exact` against SciPy's solvers, and against the conditions of optimality."""

import numpy as np
import pytest
from scipy.optimize import minimize, nnls

import stepbench as sb
from stepbench.core.backend import NUMPY
from stepbench.kernels.nnls import solve_nnls
from tests.instances import instance
from tests.problems.smf_formulas import Dense
from tests.strict_backend import StrictBackend


@pytest.mark.parametrize("kind", ["plain", "scaled", "repeated", "dead", "wide", "collinear"])
def test_active_sets_fit_as_well_as_scipy(kind):
    rng = np.random.default_rng(0)
    for rank in (1, 3, 8, 20):
        A = rng.normal(size=(rank // 2 + 1 if kind == "wide" else 30, rank))
        if kind == "scaled":
            A *= np.geomspace(1e-8, 1e8, rank)
        elif kind == "collinear":
            A = 1 + 1e-4 * A
        elif kind != "plain":
            A[:, 0] = A[:, -1] * (kind == "repeated")
        B = rng.normal(size=(50, len(A))) + 0.5
        start = rng.random((50, rank)) * (rng.random((50, rank)) < 0.5)
        ours = solve_nnls(NUMPY, A.T @ A, B @ A, start)
        assert ours.min() >= 0
        least = [nnls(A, b, maxiter=10_000)[1] ** 2 for b in B]
        assert np.sum((ours @ A.T - B) ** 2, axis=1) == pytest.approx(least, rel=1e-11, abs=1e-11)


def test_a_singular_block_follows_a_slope_in_its_null_space():
    solved = solve_nnls(NUMPY, np.ones((2, 2)), np.array([[2.0, 1.0]]), np.ones((1, 2)))
    assert solved[0] == pytest.approx([2, 0], abs=1e-14)


def test_exact_solves_fit_the_flat_problem_in_one_iteration():
    for seed in range(5):
        run = sb.solve("nmf-flat", "bcd[inner=exact]", seed=seed, iterations=1)
        assert run.rows[-1]["relative_error"] < 1e-7


def constrained_smf(model="w"):
    balls = {"W": 1.5, "H": 4.0, "beta": 0.2, "Gamma": 0.1}
    dense = Dense(model, k=2, nonnegative="H", bounds={"W": (-0.4, 0.5)}, max_norm=balls)
    return dense.problem()


PROBLEMS = {
    "nmf": lambda: instance("nmf-synthetic"),
    "cp": lambda: instance("cp-synthetic"),
    "smf": lambda: Dense().problem(),
    "smf-w in balls": constrained_smf,
    "smf-h in balls": lambda: constrained_smf("h"),
}


@pytest.mark.parametrize("label", PROBLEMS)
@pytest.mark.parametrize("rho", [0, 0.7])
@pytest.mark.parametrize("radius", [np.inf, 0.3, 0.01])
def test_each_block_meets_the_conditions_of_optimality(label, rho, radius):
    problem = PROBLEMS[label]()
    x = problem.start(np.random.default_rng(0))
    spec = f"bmm-dr[inner=exact,rho={rho},radius={radius},schedule=power]"
    run = sb.solve(problem, spec, start=x, iterations=1)
    assert (run.status, run.message) == ("budget", "")
    for index, new in enumerate(run.point):
        block, move = problem.block(x, index), new - x[index]
        slope, L = block.gradient(new) + rho * move, block.lipschitz + rho
        assert np.linalg.norm(move) <= radius * (1 + 1e-12)

        def residual(multiplier, block=block, new=new, slope=slope, move=move, L=L):
            return np.linalg.norm(new - block.project(new - (slope + multiplier * move) / L))

        multiplier = 0.0
        if np.linalg.norm(move) > radius * (1 - 1e-9):
            multiplier = golden_minimum(residual, 0, np.linalg.norm(slope) / radius * 1.1)
        assert residual(multiplier) < 1e-11 * np.linalg.norm(new)
        x = x.replace(index, new)


def golden_minimum(function, low, high):
    grid = np.linspace(low, high, 200)
    best = min(grid, key=function)
    low, high = max(best - grid[1], low), best + grid[1]
    for _ in range(80):
        left, right = high - 0.618 * (high - low), low + 0.618 * (high - low)
        low, high = (low, right) if function(left) < function(right) else (left, high)
    return low


def test_a_block_in_a_box_and_two_balls_is_that_of_slsqp():
    problem = constrained_smf()
    x = problem.start(np.random.default_rng(0))
    spec = "bmm-dr[inner=exact,rho=2,radius=0.3,schedule=power]"
    ours, old = sb.solve(problem, spec, start=x, iterations=1).point[0].ravel(), x[0].ravel()

    def value(w):
        return problem.objective(x.replace(0, w.reshape(x[0].shape))) + np.sum((w - old) ** 2)

    balls = {"type": "ineq", "fun": lambda w: [1.5**2 - w @ w, 0.3**2 - np.sum((w - old) ** 2)]}
    theirs = minimize(value, old, bounds=[(-0.4, 0.5)] * old.size, constraints=balls, tol=1e-13)
    assert ours == pytest.approx(theirs.x, abs=1e-5)


@pytest.mark.parametrize("label", ["cp", "smf-w in balls"])
@pytest.mark.parametrize("solver", ["bcd[inner=exact]", "bmm-dr[inner=exact,radius=0.2]"])
@pytest.mark.parametrize(
    "backend",
    [StrictBackend(), pytest.param("cupy", marks=pytest.mark.gpu)],
    ids=["strict", "cupy"],
)
def test_other_backends_and_float32_agree(label, solver, backend):
    problem = PROBLEMS[label]()
    expected = sb.solve(problem, solver, iterations=1).point
    for settings, error in [({"backend": backend}, 1e-9), ({"dtype": "float32"}, 1e-3)]:
        run = sb.solve(problem, solver, iterations=1, **settings)
        assert run.status == "budget", run.traceback
        for ours, theirs in zip(run.point, expected, strict=True):
            assert np.linalg.norm(ours - theirs) <= error * np.linalg.norm(theirs)


def test_a_block_that_is_left_unsolved_is_reported(monkeypatch):
    monkeypatch.setattr("stepbench.reference_solvers.block.exact._MOST_STEPS", 3)
    run = sb.solve(Dense().problem(), "bcd[inner=exact]", iterations=1)
    assert "not solved to rounding" in run.message


@pytest.mark.parametrize("seed", range(4))
def test_a_radius_around_singular_blocks_never_raises_the_error(seed):
    run = sb.solve("nmf-flat", "bcd-dr[inner=exact,radius=3]", seed=seed, iterations=40)
    assert run.status == "budget", run.traceback
    assert np.diff(run.trace.relative_error).max() < 1e-7
    assert run.rows[-1]["relative_error"] < 1e-6
