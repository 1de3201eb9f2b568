from itertools import islice, pairwise

import numpy as np
import pytest

import stepbench as sb
from stepbench.catalog import names as catalog
from stepbench.problems.manifolds.fixed_rank import dense
from stepbench.problems.smooth.planted import PlantedQuadratic
from stepbench.problems.smooth.sets import Simplex
from tests.instances import instance
from tests.strict_backend import StrictBackend

PLANTED = ["box-quadratic", "ball-quadratic", "simplex-quadratic"]
PROJECTED = ["pgd", "pgd-backtracking", "pgd-momentum", "pgd-adaptive"]


def iterates(problem, solver, count, start=None, **options):
    """The start and the points that follow it."""
    rng = np.random.default_rng(0)
    start = problem.start(rng) if start is None else start
    points = catalog.lookup("solver", solver)(problem, start, rng, **options)
    return [start, *islice(points, count)]


@pytest.mark.parametrize(
    ("solver", "ceiling"), list(zip(PROJECTED, [8000, 2600, 520, 2600], strict=True))
)
def test_each_method_solves_the_planted_box_problem(solver, ceiling):
    problem = sb.problem("box-quadratic")
    x = iterates(problem, solver, ceiling)[-1]
    assert problem.measure(x)["stationarity"] < 1e-8
    np.testing.assert_allclose(x, problem.solution, atol=1e-4)


@pytest.mark.parametrize("solver", PROJECTED)
@pytest.mark.parametrize("name", PLANTED[1:])
def test_each_method_solves_on_a_ball_and_a_simplex(name, solver):
    problem = sb.problem(name, size=20, conditioning=10)
    np.testing.assert_allclose(sb.solve(problem, solver).point, problem.solution, atol=1e-7)


@pytest.mark.parametrize("solver", ["pgd", "pgd-backtracking"])
@pytest.mark.parametrize("label", PLANTED)
def test_every_step_gains_a_sufficient_decrease(label, solver):
    problem = instance(label)
    for x, y in pairwise(iterates(problem, solver, 30)):
        gain = (y - x) @ (y - x) / 2 if solver == "pgd" else 0
        assert problem.objective(y) <= problem.objective(x) - gain + 1e-16


def test_backtracking_never_steps_shorter_than_half_of_one_over_l():
    problem = instance("least-squares")
    for x, y in pairwise(iterates(problem, "pgd-backtracking", 30)):
        assert np.linalg.norm(y - x) >= np.linalg.norm(problem.gradient(x)) / 2


def test_momentum_without_restarts_keeps_nesterovs_bound():
    problem = sb.problem("box-quadratic")
    points = iterates(problem, "pgd-momentum", 500, restart=False)
    bounds = 2 * np.sum((points[0] - problem.solution) ** 2) / np.arange(1, 502) ** 2
    assert np.all(np.array([problem.objective(x) for x in points])[1:] <= bounds[1:])
    assert problem.objective(points[-1]) < problem.objective(iterates(problem, "pgd", 500)[-1]) / 9


def test_the_adaptive_step_follows_its_formula_and_asks_for_no_values():
    problem = instance("least-squares")
    points, steps = iterates(problem, "pgd-adaptive", 12), [1e-300, 1e-6]
    for before, x, after in zip(points, points[1:], points[2:], strict=False):
        gradient = problem.gradient(x)
        local = np.linalg.norm(x - before) / np.linalg.norm(gradient - problem.gradient(before))
        steps.append(min(np.sqrt(1 + steps[-1] / steps[-2]) * steps[-1], local / 2))
        np.testing.assert_allclose(after, x - steps[-1] * gradient, rtol=1e-10)
    assert sb.solve(problem, "pgd-adaptive").trace["values"].max() == 0


def test_frank_wolfe_adds_one_vertex_at_a_time():
    zero = np.zeros(30)
    problem = PlantedQuadratic(
        size=30, region=Simplex(), curvature=np.eye(30), solution=zero, slope=zero
    )
    points = iterates(problem, "frank-wolfe", 29, start=np.eye(30)[0])
    np.testing.assert_allclose([problem.objective(x) for x in points], 0.5 / np.arange(1, 31))


@pytest.mark.parametrize("label", PLANTED)
def test_the_frank_wolfe_gap_bounds_the_error(label):
    trace = sb.solve(instance(label), "frank-wolfe").trace
    assert (trace.frank_wolfe_gap >= trace.objective - 1e-15).all()
    assert trace.objective.iloc[-1] < 0.01 * trace.objective[0]
    assert trace.projections.max() == 0


def test_frank_wolfe_is_skipped_on_an_unbounded_set():
    for label in ["s2mpj", "rosenbrock", "nmf-synthetic"]:
        run = sb.solve(instance(label), "frank-wolfe")
        assert run.status == "skipped"
        assert "linear_minimizer" in run.message


def test_pgd_on_completion_truncates_a_full_svd():
    problem = instance("completion")
    points, data = iterates(problem, "pgd", 10, step=0.5), problem.data.toarray()
    X = dense(points[0])
    for _ in range(10):
        U, s, Vt = np.linalg.svd(X - 0.5 * (data != 0) * (X - data) / 0.7)
        X = U[:, :2] * s[:2] @ Vt[:2]
    np.testing.assert_allclose(dense(points[-1]), X, atol=1e-12)


@pytest.mark.parametrize("solver", PROJECTED)
def test_units_do_not_matter(solver):
    data = instance("nmf-synthetic").data
    runs = [
        sb.solve(sb.problem("nmf", data=unit * data, rank=3), solver, iterations=20)
        for unit in (1e-9, 1, 1e9)
    ]
    errors = [run.trace.relative_error.iloc[-1] for run in runs]
    assert errors == pytest.approx([errors[1]] * 3, rel=1e-4)


@pytest.mark.parametrize(
    ("solver", "iterations"), [("pgd-momentum", 40), ("pgd-adaptive", 1600), ("frank-wolfe", 40)]
)
@pytest.mark.parametrize("active", [0.2, 1])
def test_a_device_restarts_alike_and_rests_at_the_solution(solver, iterations, active):
    problem = sb.problem("box-quadratic", size=5, conditioning=30, active=active)
    host, device = (
        sb.solve(problem, solver, iterations=iterations if active == 1 else 40, backend=backend)
        for backend in ("numpy", StrictBackend())
    )
    assert device.status == "budget"
    np.testing.assert_allclose(device.point, host.point, atol=1e-10)
