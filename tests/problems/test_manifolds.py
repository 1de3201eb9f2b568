import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from stepbench.problems.manifolds.fixed_rank import dense
from tests.instances import instance

LABELS = ["eigenspace-sparse", "completion", "precision", "nearest-psd", "nearest-isospectral"]
seeds = st.integers(0, 10**6)


def point_and_direction(problem, seed):
    """A generic point, and a unit tangent vector there."""
    rng = np.random.default_rng(seed)
    x = problem.start(rng)
    shape = problem.riemannian_gradient(x).shape
    x = problem.retract(x, 0.05 * problem.manifold.tangent(x, rng.standard_normal(shape)))
    vector = problem.manifold.tangent(x, rng.standard_normal(shape))
    return x, vector / np.linalg.norm(vector)


def as_matrices(problem, x, vector):
    """The point and the tangent vector in the surrounding space."""
    match problem.manifold.name:
        case "fixed-rank":
            (U, _, V), (M, Up, Vp) = x, problem.manifold.split(vector)
            return dense(x), U @ M @ V.T + Up @ V.T + U @ Vp.T
        case "positive-definite":
            return x, np.linalg.cholesky(x) @ vector @ np.linalg.cholesky(x).T
        case "fixed-spectrum":
            return x, vector @ x - x @ vector
    return x, vector


@pytest.mark.parametrize("label", LABELS)
@given(seed=seeds, length=st.sampled_from([1e-9, 0.1, 3.0]))
def test_tangents_are_fixed_by_projection_and_retractions_stay_feasible(label, seed, length):
    problem = instance(label)
    x, vector = point_and_direction(problem, seed)
    np.testing.assert_allclose(problem.manifold.tangent(x, vector), vector, atol=1e-13)
    assert problem.manifold.distance(problem.retract(x, length * vector)) < 1e-12


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("label", LABELS)
def test_a_retraction_follows_its_tangent_to_second_order(label, exact):
    problem = instance(label)
    x, vector = point_and_direction(problem, 0)
    X, Z = as_matrices(problem, x, vector)
    for t in (1e-2, 1e-4):
        moved, _ = as_matrices(problem, problem.retract(x, t * vector, exact=exact), vector)
        assert np.linalg.norm(moved - X - t * Z) < 3 * t**2


@pytest.mark.parametrize("label", LABELS)
def test_the_gradient_gives_the_slope_along_a_retraction(label):
    problem = instance(label)
    x, vector = point_and_direction(problem, 1)
    ahead, behind = (problem.objective(problem.retract(x, t * vector)) for t in (1e-5, -1e-5))
    gradient = problem.riemannian_gradient(x)
    assert np.vdot(gradient, vector) == pytest.approx((ahead - behind) / 2e-5, rel=1e-6)
    np.testing.assert_allclose(problem.manifold.tangent(x, gradient), gradient, atol=1e-12)


@pytest.mark.parametrize("label", LABELS[:2])
def test_hessian_products_give_the_curvature_along_a_retraction(label):
    problem = instance(label)
    x, vector = point_and_direction(problem, 2)
    values = [problem.objective(problem.retract(x, t * vector)) for t in (-1e-4, 0, 1e-4)]
    curvature = np.vdot(vector, problem.riemannian_hessian_product(x, vector))
    assert curvature == pytest.approx(np.diff(values, 2)[0] / 1e-8, rel=1e-4)


@given(seed=seeds, length=st.sampled_from([0, 1e-3, 1.0, 1e5]))
def test_exact_retractions_are_the_textbook_ones(seed, length):
    problem = instance("completion")
    x, vector = point_and_direction(problem, seed)
    U, s, Vt = np.linalg.svd(sum(as_matrices(problem, x, length * vector)))
    moved = dense(problem.retract(x, length * vector))
    np.testing.assert_allclose(moved, U[:, :2] * s[:2] @ Vt[:2], atol=1e-10 * s[0])

    problem = instance("eigenspace-synthetic")
    x, vector = point_and_direction(problem, seed)
    polar, _ = scipy.linalg.polar(x + length * vector)
    np.testing.assert_allclose(problem.retract(x, length * vector), polar, atol=1e-12)


def test_positive_definite_retractions_are_the_textbook_ones():
    problem = instance("precision")
    x, vector = point_and_direction(problem, 0)
    X, Z = as_matrices(problem, x, vector)
    relative = np.linalg.solve(X, Z)
    np.testing.assert_allclose(problem.retract(x, vector), X @ scipy.linalg.expm(relative))
    np.testing.assert_allclose(problem.retract(x, vector, exact=False), X + Z + Z @ relative / 2)


def test_completion_in_factors_equals_completion_written_out():
    problem = instance("completion")
    x, _ = point_and_direction(problem, 0)
    mask = problem.data.toarray() != 0
    residual = mask * (dense(x) - dense(problem.planted))
    for point in (x, 1.0 * x):
        assert problem.objective(point) == pytest.approx(np.sum(residual**2) / (2 * mask.mean()))
    np.testing.assert_allclose(problem.gradient(x)[0], residual / mask.mean(), atol=1e-14)
    error = np.linalg.norm(dense(x) - dense(problem.planted)) / np.linalg.norm(problem.planted[1])
    assert problem.measure(x)["relative_error"] == pytest.approx(error)


def unchecked_rotation(problem, x, rng):
    while True:
        rotation = np.eye(len(x)) - 0.25 * problem.riemannian_gradient(x)
        x = rotation @ x @ rotation.T
        yield x


def test_a_drifting_method_cannot_win():
    run = sb.solve("nearest-isospectral", unchecked_rotation, iterations=2000, tolerance=1e-8)
    assert run.trace.stationarity.iloc[-1] < 1e-8
    assert run.status == "infeasible"
    problem = instance("eigenspace-synthetic")
    run = sb.solve(problem, lambda problem, x, rng: iter([3 * x]))
    assert run.trace.objective.iloc[-1] < problem.optimum
    assert run.status == "infeasible"
    assert sb.solve("precision", lambda problem, x, rng: iter([-x])).status == "infeasible"


@pytest.mark.parametrize("label", [label for label in LABELS if label != "nearest-psd"])
def test_a_start_off_the_manifold_is_projected(label):
    problem, rng = instance(label), np.random.default_rng(0)
    start = problem.start(rng)
    start = (
        [block + 0.1 for block in start] if label == "completion" else start + np.tri(*start.shape)
    )
    run = sb.solve(problem, "rgd-bb", start=start, iterations=5)
    assert "projected" in run.message
    assert run.trace.infeasibility.max() < 1e-12


def test_a_large_sparse_eigenspace_is_solved_without_a_dense_copy():
    data = scipy.sparse.diags_array(np.append([5.0, 4], np.linspace(-1, 1, 20_000)))
    run = sb.solve(sb.problem("eigenspace", data=data, rank=2), "rgd", tolerance=1e-8)
    assert run.trace.objective.iloc[-1] == pytest.approx(-4.5)


@pytest.mark.parametrize(
    ("data", "rank", "cause"),
    [
        (np.ones((3, 4)), 1, "square"),
        (np.tri(3), 1, "symmetric"),
        (np.eye(3), 3, "rank=3"),
        (np.zeros((3, 3)), 1, "zero"),
        (np.diag([1, np.nan]), 1, "NaN"),
    ],
)
def test_bad_eigenspace_data_is_refused(data, rank, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.problem("eigenspace", data=data, rank=rank)
