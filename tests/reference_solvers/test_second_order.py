from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.core.backend import NUMPY
from stepbench.measure.own_columns import logged
from stepbench.reference_solvers.second_order.conjugate_gradients import truncated_cg
from stepbench.reference_solvers.second_order.dense import invert_lower, solve_if_definite
from stepbench.reference_solvers.second_order.rpcholesky import Sketch
from stepbench.reference_solvers.second_order.sequential import SequentialSketch
from tests.instances import instance
from tests.strict_backend import StrictBackend

SAFEGUARDED = ["levenberg-marquardt", "trust-region", "rlqn", "newton-cg-rpcholesky"]
seeds = st.integers(0, 10**6)


def quadratic(matrix, start=None):
    return sb.problem(
        "function",
        objective=lambda x: x @ matrix @ x / 2,
        gradient=lambda x: matrix @ x,
        hessian=lambda x: matrix,
        start=np.ones(len(matrix)) if start is None else start,
        check=False,
    )


def gram(seed, size, rank):
    factor = np.random.default_rng(seed).standard_normal((size, rank))
    return factor @ factor.T


def sketched(matrix, rng, blocks):
    sketch = Sketch(quadratic(matrix), np.ones(len(matrix)), rng, sum(blocks))
    for block in blocks:
        sketch.grow(block)
    return sketch


@pytest.mark.parametrize("matrix", [gram(0, 6, 9), np.diag([2.0, -1]), gram(0, 6, 3)])
def test_newton_finds_a_quadratics_stationary_point_in_one_step(matrix):
    point = sb.solve(quadratic(matrix), "newton", iterations=1).point
    np.testing.assert_allclose(point, 1 - np.linalg.pinv(matrix) @ matrix.sum(axis=1), atol=1e-11)


@pytest.mark.parametrize(
    ("solver", "ceiling"),
    [("newton", 6), *zip(SAFEGUARDED, [35, 30, 60, 30], strict=True)],
)
def test_rosenbrock(solver, ceiling):
    assert sb.solve("rosenbrock", solver, iterations=ceiling).trace.stationarity.iloc[-1] < 1e-8


@pytest.mark.parametrize("solver", SAFEGUARDED)
@pytest.mark.parametrize("spec", ["saddle", "plateau", "s2mpj[name=DENSCHNB]"])
def test_indefinite_and_singular_hessians_lead_downhill_to_the_minimum(spec, solver):
    objective = sb.solve(spec, solver, iterations=100).trace.objective
    assert objective.is_monotonic_decreasing
    assert objective.iloc[-1] < 1e-12


@pytest.mark.parametrize("solver", ["newton", *SAFEGUARDED])
def test_indefinite_hessians_are_handled_alike_on_another_backend(solver):
    host, other = (
        sb.solve("plateau[size=4,distance=2]", solver, iterations=4, backend=backend).point
        for backend in ("numpy", StrictBackend())
    )
    np.testing.assert_allclose(other, host, rtol=1e-7)


def test_a_cholesky_that_returns_nan_as_cupys_does_means_indefinite(monkeypatch):
    matrix = np.array([[1.0, 2], [2, 1]])
    assert solve_if_definite(matrix, np.ones(2), np) is None
    monkeypatch.setattr(np.linalg, "cholesky", lambda a: np.array([[1, 0], [2, np.nan]]))
    assert solve_if_definite(matrix, np.ones(2), np) is None


@pytest.mark.parametrize("solver", ["newton", *SAFEGUARDED])
def test_without_a_hessian_or_blocks_or_on_a_manifold_they_are_skipped(solver):
    for label, reason in {"ball-quadratic": "needs `hessian", "completion": "manifold"}.items():
        run = sb.solve(instance(label), solver)
        assert run.status == "skipped"
        assert reason in run.message


@pytest.mark.parametrize("solver", SAFEGUARDED)
@pytest.mark.parametrize("unit", [1e-18, 1e18])
def test_other_units_converge_too(solver, unit):
    run = sb.solve(quadratic(unit * gram(0, 5, 9)), solver, iterations=100, tolerance=1e-9)
    assert run.status == "converged"


def test_levenberg_marquardt_solves_the_damped_system():
    matrix = gram(1, 5, 9)
    point = sb.solve(quadratic(matrix), "levenberg-marquardt[damping=3]", iterations=1).point
    np.testing.assert_allclose(point, 1 - np.linalg.solve(matrix + 3 * np.eye(5), matrix.sum(1)))


@given(seed=seeds, radius=st.sampled_from([1e-3, 1.0, 1e3]), shift=st.sampled_from([0, 5]))
def test_steihaugs_step_gains_at_least_the_cauchy_decrease(seed, radius, shift):
    matrix = gram(seed, 8, 10) - shift * np.eye(8)
    gradient = np.random.default_rng(seed + 1).standard_normal(8)
    step = truncated_cg(matrix.dot, gradient, 0.1, NUMPY, radius=radius)
    d, slope = step.vector, np.linalg.norm(gradient)
    assert step.decrease == pytest.approx(-gradient @ d - d @ matrix @ d / 2)
    assert step.decrease >= slope / 2 * min(radius, slope / np.linalg.norm(matrix, 2))
    assert np.linalg.norm(d) <= radius * (1 + 1e-12)
    assert step.at_boundary == (np.linalg.norm(d) > radius * (1 - 1e-12))


@given(seed=seeds, blocks=st.sampled_from([[1] * 4, [1] * 9, [4], [4, 4], [12]]))
def test_the_sketch_leaves_a_semidefinite_residual_of_the_stated_trace(seed, blocks):
    matrix = gram(seed, 12, 6)
    found = sketched(matrix, np.random.default_rng(seed), blocks)
    residual = matrix - found.factor.T @ found.factor
    assert np.linalg.eigvalsh(residual)[0] > -1e-8
    assert np.trace(residual) == pytest.approx(found.residual, abs=1e-8)
    assert (found.residual < 1e-8) == (sum(blocks) >= 6)


def in_sequence(problem, rng, most, prefetch):
    return SequentialSketch(problem, np.ones(problem.size), rng, most).complete(prefetch)


def eliminated(matrix, pivot):
    return matrix - np.outer(matrix[pivot], matrix[pivot]) / matrix[pivot, pivot]


def pivots_of(factor):
    """A pivot's column ends with its own row of the factor."""
    ended = [set(np.flatnonzero(abs(factor[j:]).sum(0) < 1e-9)) for j in range(len(factor))]
    return tuple((after - before).pop() for before, after in pairwise(ended))


def test_sequences_of_pivots_have_the_published_distribution():
    matrix, rng, draws = gram(3, 4, 6), np.random.default_rng(0), 4000
    problem, chances = quadratic(matrix), {}
    for pivots in permutations(range(4), 3):
        left, chances[pivots] = matrix, 1.0
        for pivot in pivots:
            chances[pivots] *= left[pivot, pivot] / np.trace(left)
            left = eliminated(left, pivot)
    seen = Counter(pivots_of(in_sequence(problem, rng, 4, 2).factor) for _ in range(draws))
    expected = [draws * chance for chance in chances.values()]
    assert scipy.stats.chisquare([seen[pivots] for pivots in chances], expected).pvalue > 0.01


@pytest.mark.parametrize(("size", "rank", "most"), [(40, 40, 11), (40, 9, 30), (90, 120, 80)])
def test_fetching_ahead_changes_no_pivot(size, rank, most):
    left = matrix = gram(0, size, rank)
    alone, *ahead = (
        in_sequence(quadratic(matrix), np.random.default_rng(1), most, count)
        for count in (1, 5, 99)
    )
    assert alone.fetched == alone.rank == min(rank, most)
    for sketch in ahead:
        np.testing.assert_allclose(sketch.factor, alone.factor, atol=1e-12)
    for row in alone.factor:  # only at its pivot does a row take all that is left
        left = eliminated(left, np.argmax(row**2 / (np.diag(left) + 1e-9)))
    np.testing.assert_allclose(matrix - alone.factor.T @ alone.factor, left, atol=1e-8)
    assert alone.residual == pytest.approx(np.trace(left), abs=1e-8)


def test_rlqn_logs_every_row_that_it_fetches(monkeypatch):
    problem, asked = quadratic(gram(0, 40, 9)), []
    rows = type(problem).hessian_rows
    monkeypatch.setattr(
        type(problem), "hessian_rows", lambda *given: asked.append(len(given[2])) or rows(*given)
    )
    run = prepare(problem, "rlqn").after(3)
    assert logged(run.private) == {"rows_fetched": sum(asked)}
    assert sum(asked) > 3 * 9 > len(asked)


def test_pivots_are_drawn_in_proportion_to_the_diagonal():
    matrix, rng = np.diag([1.0, 3, 6]), np.random.default_rng(0)
    problem, x = quadratic(matrix), np.ones(3)
    drawn = sum(Sketch(problem, x, rng, 1).complete(1).factor[0] != 0 for _ in range(1500))
    np.testing.assert_allclose(drawn / 1500, [0.1, 0.3, 0.6], atol=0.04)


@pytest.mark.parametrize("blocks", [[1, 1], [2], None])
def test_an_indefinite_matrix_is_shifted(blocks):
    matrix, rng = np.array([[1.0, 2], [2, 1]]), np.random.default_rng(0)
    found = sketched(matrix, rng, blocks) if blocks else in_sequence(quadratic(matrix), rng, 2, 2)
    assert found.shift >= 1
    np.testing.assert_allclose(found.factor.T @ found.factor, matrix + found.shift * np.eye(2))


def test_rlqn_at_full_rank_takes_levenberg_marquardts_step():
    matrix = gram(2, 6, 9)
    values, slope = np.linalg.eigvalsh(matrix), np.linalg.norm(matrix.sum(axis=1))
    damping = np.sqrt(1e-6 * values[-1] * slope) + values[0]
    ours, theirs = (
        sb.solve(quadratic(matrix), solver, iterations=1).point
        for solver in ("rlqn", sb.solver("levenberg-marquardt", damping=damping))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-10)


@pytest.mark.parametrize(
    ("solver", "ceiling"),
    [("rlqn[rank=30]", 16), ("rlqn[rank=30,rule=trace]", 10), ("newton-cg-rpcholesky", 2)],
)
def test_low_rank_is_solved_in_a_few_steps_without_the_hessian(solver, ceiling):
    run = sb.solve("least-squares", solver, iterations=ceiling, tolerance=1e-8)
    assert run.status == "converged"
    assert run.trace.hessians.max() == 0


def test_rlqn_needs_memory_of_the_order_of_its_factor():
    size, rank = 100_000, 50
    data = np.random.default_rng(0).standard_normal((120, size))
    problem = instance("least-squares").changed(data=data, response=data[:, 0], size=size)
    trial = prepare(problem, sb.solver("rlqn", rank=rank))
    assert 1 < trial.early_peak_memory(2) / (8 * size * rank) < 1.5


@pytest.mark.parametrize(
    "method", ["L-BFGS-B", "Newton-CG", "trust-ncg", "trust-krylov", "trust-exact"]
)
def test_scipys_adapters_give_its_iterates_in_units_of_the_first_gradient(method):
    rosen = scipy.optimize.rosen, scipy.optimize.rosen_der, scipy.optimize.rosen_hess
    unit = np.linalg.norm(rosen[1](np.array([-1.2, 1])))
    unit /= 1e4 if method in ("Newton-CG", "trust-krylov") else 1
    second = {} if method == "L-BFGS-B" else {"hess": lambda x: rosen[2](x) / unit}
    expected = scipy.optimize.minimize(
        lambda x: rosen[0](x) / unit,
        [-1.2, 1],
        jac=lambda x: rosen[1](x) / unit,
        method=method,
        options={"maxiter": 6},
        **second,
    )
    name = "scipy-" + method.lower().replace("l-bfgs-b", "lbfgs")
    np.testing.assert_allclose(sb.solve("rosenbrock", name, iterations=6).point, expected.x)


@given(seed=seeds, size=st.sampled_from([1, 64, 65, 150]))
def test_a_triangle_is_inverted(seed, size):
    lower = np.linalg.cholesky(gram(seed, size, 2 * size + 5))
    np.testing.assert_allclose(invert_lower(lower) @ lower, np.eye(size), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "blocks"),
    [
        ("spectrum=even,conditioning=10", [1]),
        ("rank=45,conditioning=1e8", [2]),
        ("spectrum=power,conditioning=1e6", range(3, 10)),
    ],
)
def test_the_sketch_grows_only_where_that_pays(options, blocks):
    spec = f"least-squares[samples=600,features=500,{options}]"
    run = sb.solve(spec, "newton-cg-rpcholesky", iterations=12, tolerance=1e-8)
    assert run.status == "converged"
    assert run.trace.hessian_row_blocks.max() in blocks


def test_the_sketch_takes_memory_for_the_rank_that_it_finds():
    trial = prepare("least-squares[samples=30,features=20000]", "newton-cg-rpcholesky")
    assert trial.early_peak_memory(1) < 8 * 20_000 * 200


@pytest.mark.parametrize("solver", ["newton", *SAFEGUARDED])
@pytest.mark.parametrize("spec", ["least-squares[conditioning=1e3]", "rosenbrock"])
def test_float32_converges_as_far_as_it_can(spec, solver):
    run = sb.solve(spec, solver, iterations=100, dtype="float32")
    assert run.status == "budget"
    assert run.trace.objective.iloc[-1] < 1e-8 * run.trace.objective[0]


def test_lbfgs_stays_at_a_minimum_where_the_gradient_underflows():
    problem = sb.problem(
        "function",
        objective=lambda x: np.sum(x**4) / 4 + 2.5 * x @ x,
        gradient=lambda x: x**3 + 5 * x,
        start=np.random.default_rng(0).normal(size=10),
    )
    run = sb.solve(problem, "scipy-lbfgs", iterations=60)
    assert run.status == "budget"
    assert abs(run.point).max() < 1e-90
