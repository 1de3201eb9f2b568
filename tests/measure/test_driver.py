"""Solvers that must not look good, and the clock."""

import itertools
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import stepbench as sb
from stepbench.measure import clock as clocks
from stepbench.measure import stepping
from stepbench.measure.budget import checkpoints


def my_gradient_method(problem, x, rng, *, step=0.01):
    while True:
        x = problem.project(x - step * problem.gradient(x))
        yield x


def my_block_method(problem, x, rng):
    while True:
        for i in range(len(x)):
            block = problem.block(x, i)
            x = x.replace(i, block.project(x[i] - block.gradient(x[i]) / block.lipschitz))
        yield x


def yielding(make):
    def solver(problem, x, rng):
        while True:
            yield make(x)

    return solver


@pytest.mark.parametrize(
    ("mine", "reference", "counts"),
    [
        (my_gradient_method, "pgd[step=0.01]", {"gradients": 30, "projections": 30, "blocks": 0}),
        (my_block_method, "adaptive-bcd", {"gradients": 0, "blocks": 60}),
    ],
)
def test_a_users_solver_runs_and_is_counted(small, mine, reference, counts):
    run = sb.solve(small, mine, iterations=30)
    assert_allclose(run.trace.objective, sb.solve(small, reference, iterations=30).trace.objective)
    assert counts.items() <= run.rows[-1].items()


def test_work_on_the_raw_data_is_unknown_not_zero(small):
    assert np.isnan(sb.solve(small, "sklearn-cd", iterations=2).rows[-1]["gradients"])


@given(st.integers(0, 10**7))
def test_checkpoints_are_shared_and_end_at_the_budget(last):
    stops = [0, *checkpoints(last)]
    assert stops[-1] == last
    assert set(stops[:-1]) <= {0, *checkpoints(10**8)}
    assert all(a < b <= 1.13 * a + 1.1 for a, b in itertools.pairwise(stops))


def test_tolerance_stops_a_run(small):
    run = sb.solve(small, "hals", iterations=10**4, tolerance=1e-6)
    ratios = run.trace.stationarity / run.trace.stationarity[0]
    assert run.status == "converged"
    assert ratios.iloc[-1] <= 1e-6 < ratios.iloc[-2]


@pytest.mark.parametrize("shrink", [0, 1e-5])
def test_zero_factors_never_converge_even_from_a_terrible_start(small, shrink):
    start = (np.full((30, 3), 50.0), np.full((3, 20), 50.0))
    run = sb.solve(small, yielding(lambda x: shrink * x), start=start, tolerance=1e-4)
    assert run.rows[-1]["objective"] < run.rows[0]["objective"]
    assert run.status == "budget"


def test_in_place_updates_leave_trace_and_point_right(small):
    def in_place(problem, x, rng):
        try:
            for point in my_block_method(problem, x.copy(), rng):
                x[0][:], x[1][:] = point
                yield list(x)
        finally:
            x[0][:] = -1

    run, expected = (sb.solve(small, s, iterations=25) for s in (in_place, my_block_method))
    assert_allclose(run.trace.objective, expected.trace.objective)
    assert_allclose(run.point[0], expected.point[0])


def test_a_vandal_changes_nothing_for_others(small):
    def vandal(problem, x, rng):
        problem.data[:] = x[0][:] = 0
        yield x

    start = sb.solve(small, "hals", iterations=1).point
    kept, before = start.copy(), small.data.copy()
    run = sb.solve(small, vandal, start=start)
    assert run.rows[-1]["objective"] == pytest.approx(np.sum(before**2) / 2)
    assert np.array_equal(small.data, before)
    assert np.array_equal(start[0], kept[0])


def raises_on_nan(problem, x, rng):
    yield from [x] * 14
    yield x * np.nan  # between two checkpoints
    raise np.linalg.LinAlgError("did not converge")


@pytest.mark.parametrize(
    ("solver", "status", "message"),
    [
        (yielding(lambda x: x * np.nan), "diverged", "iteration 1"),
        (yielding(lambda x: x * 1e200), "diverged", "iteration 1"),
        (raises_on_nan, "diverged", "iteration 15"),
        (yielding(lambda x: -x), "infeasible", "outside the constraint set"),
        (yielding(lambda x: 1 / 0), "error", "ZeroDivisionError"),
        (yielding(lambda x: sys.exit(3)), "error", "SystemExit"),
        (yielding(lambda x: (x[0], x[1].T)), "error", "shapes (30, 3), (3, 20), got"),
        (yielding(lambda x: x[0]), "error", "expected a tuple of 2"),
        (yielding(lambda x: None), "error", "got NoneType"),
        (yielding(lambda x: x * 1j), "error", "complex"),
        (lambda problem, x, rng: x, "error", "expected a generator function"),
        (lambda problem, x, rng: iter([]), "budget", ""),
        (lambda problem, x, rng: problem.gradeint(x), "error", "gradeint"),
    ],
)
def test_misbehaviour_is_a_status(small, solver, status, message):
    run = sb.solve(small, solver, iterations=20)
    assert run.status == status
    assert message in run.message


def test_a_missing_operation_skips_the_run():
    class Bare(sb.Problem):
        def start(self, rng):
            return np.ones(2)

        def measure(self, x):
            return {"objective": x @ x, "stationarity": 1, "infeasibility": 0}

    run = sb.solve(Bare(), my_gradient_method)
    assert run.status == "skipped"
    assert "`gradient`" in run.message


@pytest.fixture
def clock(monkeypatch, small):
    """Stands in for the wall clock, so that no test depends on speed."""
    # No run puts the state of a library's object back.
    clock, measure = mock.Mock(now=0.0), type(small).measure

    def slow_referee(self, x):
        clock.now += 1000
        return measure(self, x)

    for module in (stepping, clocks):
        monkeypatch.setattr(module, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(clocks.Clock, "_loss", lambda *_: (0.0, 0.0))
    monkeypatch.setattr(type(small), "measure", slow_referee)
    return clock


def test_set_up_is_on_the_clock_and_the_referee_is_not(small, clock):
    def solver(problem, x, rng):
        clock.now += 7
        while True:
            clock.now += 1
            yield x

    trace = sb.solve(small, solver, seconds=300).trace
    assert list(trace.seconds[1:]) == list(trace.iteration[1:] + 7)
    assert trace.iteration.iloc[-1] == 293


def test_a_black_box_restarts_and_only_its_last_call_counts(small, clock):
    def fit(problem, start, iterations, seed):
        clock.now += iterations
        start[0][:] *= 1.01**iterations
        return start

    run = sb.solve(small, sb.black_box(fit), iterations=15)
    assert list(run.trace.seconds) == list(run.trace.iteration)
    assert_allclose(run.point[0], 1.01**15 * sb.solve(small, "hals", iterations=0).point[0])


@pytest.mark.parametrize("is_black_box", [False, True])
@pytest.mark.parametrize(("seconds", "least", "most"), [(0.5, 0, 0), (150.5, 143, 150)])
def test_what_comes_after_the_budget_does_not_count(
    small, clock, is_black_box, seconds, least, most
):
    def solver(problem, x, rng):
        while True:
            clock.now += 1
            x[0][:] *= 1.001
            yield x

    def fit(problem, x, iterations, seed):
        return next(itertools.islice(solver(problem, x, None), iterations - 1, None))

    run = sb.solve(small, sb.black_box(fit) if is_black_box else solver, seconds=seconds)
    last, start = run.rows[-1]["iteration"], sb.solve(small, "hals", iterations=0).point
    assert least <= last <= most
    assert_allclose(run.point[0], 1.001**last * start[0])
    assert (run.status, "past the budget" in run.message) == ("budget", last == 0)


SUM = "logistic-synthetic[samples=100]"


@pytest.mark.parametrize("epoch", [1, 20, "components", None])
def test_a_solver_that_draws_visits_gets_whole_epochs_whatever_it_declares(epoch):
    @sb.declare(epoch=epoch)
    def solver(problem, x, rng):
        while True:
            for _ in range(5):
                problem.visit()
            yield x

    run = sb.solve(sb.problem(SUM).changed(iterations=2000), solver)
    assert run.visits == run.iteration_limit == 2000


def test_a_black_box_stays_within_a_default_budget():
    def fit(problem, x, iterations, seed):
        for _ in range(10 * iterations):
            problem.component_gradient(x, 0)
        return x

    run = sb.solve(sb.problem(SUM).changed(iterations=2100), sb.black_box(fit))
    assert 2000 <= run.rows[-1]["component_gradients"] <= 2100
    assert run.iteration_limit == run.rows[-1]["iteration"]


def test_a_run_says_why_its_counts_are_unknown(small):
    def solver(problem, x, rng):
        yield x * problem.secret

    assert "`secret`" in sb.solve(small.changed(secret=1), solver).message
    assert not sb.solve(small, "sklearn-cd", iterations=1).message


def test_seeds_decide_the_start_whatever_the_solver(small):
    def first(solver, seed):
        return sb.solve(small, solver, seed=seed, iterations=1).rows[0]["objective"]

    assert first("mu", 1) == first("hals", 1) != first("hals", 2)


def test_an_infeasible_start_is_projected_and_the_run_says_so(small):
    W, H = sb.solve(small, "hals", iterations=0).point
    run = sb.solve(small, "hals", start=(W - 0.1, H), iterations=0)
    assert "projected" in run.message
    assert_allclose(run.point[0], np.maximum(W - 0.1, 0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start": np.ones(3)}, "wrong start"),
        ({"start": (np.full((30, 3), np.nan), np.ones((3, 20)))}, "NaN"),
        ({"iterations": -1}, "iterations=-1"),
        ({"seconds": float("nan")}, "seconds=nan"),
        ({"seed": 0.5}, "seed=0.5"),
        ({"backend": "cuppy"}, "did you mean 'cupy'"),
    ],
)
def test_a_wrong_call_raises(small, arguments, message):
    with pytest.raises(sb.InputError, match=message):
        sb.solve(small, "hals", **arguments)
