"""A cost that is read from a trace is within 5% of the true one, whatever the solver."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from stepbench.measure.budget import between, checkpoints


class Bowl(sb.Problem):
    def start(self, rng):
        return np.ones(1)

    def objective(self, x):
        return float(x @ x)

    def gradient(self, x):
        return 2 * x


def solvers(rate):
    """Two forms of one method, whose objective is rate ** iteration."""

    def stepped(problem, x, rng):
        while True:
            yield (x := x * math.sqrt(rate))

    def fit(problem, x, iterations, seed):
        return x * rate ** (iterations / 2)

    return stepped, sb.black_box(fit)


def first_hit(run, level):
    return next(row["iteration"] for row in run.rows if row["objective"] <= level)


@given(st.integers(1, 10**7), st.integers(1, 10**4))
def test_no_iteration_is_far_before_a_checkpoint(last, epoch):
    grid = [0, *checkpoints(last, epoch)]
    stops = sorted([*grid, *(n for ends in itertools.pairwise(grid) for n in between(*ends))])
    assert all(a < b <= 1.05 * (a + 1) for a, b in itertools.pairwise(stops))


@given(st.integers(1, 3000), st.sampled_from([1e-2, 3e-3, 1e-6]), st.sampled_from([0.0, None]))
def test_a_black_box_and_a_generator_get_the_same_cost(true, target, optimum):
    problem, rate = Bowl(target=target, optimum=optimum), target ** (1 / (true - 0.5))
    runs = [sb.solve(problem, s, iterations=true + true // 4 + 1) for s in solvers(rate)]
    stepped, boxed = (first_hit(run, target) for run in runs)
    assert true <= stepped == boxed <= 1.05 * true


def test_a_black_box_is_refined_only_near_targets():
    run = sb.solve(Bowl(optimum=0.0), solvers(0.95)[1], iterations=10**4)
    extra = run.trace[run.trace.on_grid == 0]
    assert 0 < len(extra) <= 12
    assert extra.objective.between(1e-7, 0.2).all()
    assert run.trace.iteration.is_monotonic_increasing
    assert run.point[0] == pytest.approx(0.95**5000, abs=0)


def test_the_shared_checkpoints_of_a_finite_sum_stay_in_mid_epoch():
    problem = sb.problem("logistic-synthetic[samples=100]")
    trace = sb.solve(problem, "sag", iterations=2000).trace
    assert list(trace.iteration[trace.on_grid == 1]) == [0, *checkpoints(2000, 100)]
    assert (trace.iteration[1:].to_numpy() <= 1.05 * (trace.iteration[:-1].to_numpy() + 1)).all()
