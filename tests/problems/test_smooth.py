import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime, rosen

import stepbench as sb
from stepbench.problems.memo import AtLastPoint
from stepbench.problems.smooth.sets import Ball, Box, Simplex
from tests.instances import instance

CURVED = ["least-squares", "quartic", "plateau", "saddle", "rosenbrock", "function", "s2mpj"]
PLANTED = ["box-quadratic", "ball-quadratic", "simplex-quadratic"]
SETS = [Box(np.full(6, -0.5), np.arange(6.0)), Ball(), Simplex()]


def somewhere(problem):
    rng = np.random.default_rng(1)
    return problem.start(rng) + 0.1 * rng.random(problem.size)


@pytest.mark.parametrize("label", CURVED + PLANTED)
def test_gradient_matches_finite_differences(label):
    problem = instance(label)
    x = somewhere(problem)
    expected = approx_fprime(x, problem.objective)
    assert np.linalg.norm(problem.gradient(x) - expected) < 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("label", [*CURVED, "rosenbrock[size=5]"])
def test_every_form_of_the_hessian_matches_finite_differences(label):
    problem = instance(label) if label in CURVED else sb.problem(label)
    x, indices = somewhere(problem), np.array([1, 0])
    expected = approx_fprime(x, problem.gradient)
    close = {"atol": 1e-5 * np.abs(expected).max(), "rtol": 0}
    np.testing.assert_allclose(problem.hessian(x), expected, **close)
    np.testing.assert_allclose(problem.hessian_product(x, x), expected @ x, **close)
    np.testing.assert_allclose(problem.hessian_diagonal(x), np.diag(expected), **close)
    np.testing.assert_allclose(problem.hessian_rows(x, indices), expected[indices], **close)
    assert problem.lipschitz(x) >= np.linalg.norm(expected, 2) * (1 - 1e-5)


def test_rosenbrock_is_scipys():
    x = np.linspace(-1, 2, 7)
    assert sb.problem("rosenbrock[size=7]").objective(x) == pytest.approx(rosen(x))


@pytest.mark.parametrize("region", SETS, ids=lambda region: type(region).__name__)
@given(seed=st.integers(0, 10**6), scale=st.sampled_from([0.1, 3.0, 1e9]))
def test_projection_is_the_nearest_point(region, seed, scale):
    rng = np.random.default_rng(seed)
    x, direction = scale * rng.standard_normal((2, 6))
    nearest, vertex = region.project(x, np), region.linear_minimizer(direction, np)
    assert max(region.infeasibility(nearest), region.infeasibility(vertex)) < 1e-12
    for other in (region.project(3 * rng.standard_normal(6), np) for _ in range(10)):
        assert (x - nearest) @ (other - nearest) <= 1e-12 * max(scale, 1)
        assert direction @ (vertex - other) <= 1e-12 * scale


def test_projections_in_closed_form():
    np.testing.assert_allclose(Simplex().project(np.array([1, 0.5, -1]), np), [0.75, 0.25, 0])
    np.testing.assert_allclose(Ball().project(np.array([3.0, 4]), np), [0.6, 0.8])


def test_a_large_variable_hides_no_violation():
    box = Box(np.zeros(2), np.full(2, np.inf), compact=False)
    assert box.infeasibility(np.array([1e12, -1e-3])) == pytest.approx(1e-3)


@pytest.mark.parametrize("name", PLANTED)
def test_the_planted_solution_is_stationary_though_its_gradient_is_not_zero(name):
    problem = sb.problem(name)
    measures = problem.measure(problem.solution)
    assert measures["objective"] == 0
    assert max(measures["stationarity"], abs(measures["frank_wolfe_gap"])) < 1e-14
    assert np.linalg.norm(problem.gradient(problem.solution)) > 9e-4


@pytest.mark.parametrize(
    ("spectrum", "expected"),
    [
        ("geometric", [1, 0.25, 0.0625, 0]),
        ("cluster", [1, 0.25, 0.0625, 0.0625]),
        ("power", [1, 1 / 4, 1 / 9, 1 / 16]),
        ("even", [1, 11 / 16, 6 / 16, 1 / 16]),
    ],
)
def test_least_squares_has_the_chosen_spectrum(spectrum, expected):
    problem = sb.problem(
        "least-squares[samples=4,features=9,rank=3,conditioning=16]", spectrum=spectrum
    )
    np.testing.assert_allclose(np.linalg.svdvals(problem.data) ** 2, expected, atol=1e-14)


def test_a_point_changed_in_place_is_evaluated_again():
    calls = []
    total, x = AtLastPoint(lambda x: calls.append(1) or x.sum(), np), np.ones(3)
    assert [total(x), total(x.copy())] == [3, 3]
    x[0] = 5
    assert (total(x), len(calls)) == (7, 2)
