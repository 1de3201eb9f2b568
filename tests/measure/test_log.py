import math

import numpy as np
import pytest

import stepbench as sb


def halving(problem, x, rng):
    for count in range(1, 10**6):
        x = x - problem.gradient(x) / 1000
        problem.log(step=0.5**count)
        if count % 3 == 0:
            problem.log(restarts=count // 3)
        yield x


def test_a_column_holds_the_latest_value_and_costs_no_call():
    trace = sb.solve("rosenbrock", halving, iterations=7).trace
    np.testing.assert_array_equal(trace.step, [math.nan, *(0.5 ** np.arange(1, 8))])
    np.testing.assert_array_equal(trace.restarts, [math.nan] * 3 + [1, 1, 1, 2, 2])
    assert list(trace.gradients) == list(range(8))


def test_a_study_stores_what_a_black_box_logs(tmp_path):
    def fit(problem, start, iterations, seed):
        problem.log(sweeps=3 * iterations)
        return start

    sb.run("rosenbrock", [sb.black_box(fit), "pgd"], iterations=4, seeds=1, out=tmp_path)
    traces = sb.load(tmp_path).traces.query("iteration > 0")
    assert list(traces.sweeps[traces.solver == "fit"]) == [3, 6, 9, 12]
    assert traces.sweeps[traces.solver == "pgd"].isna().all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"objective": 0}, "try own_objective"),
        ({"gradients": 0}, "try own_gradients"),
        ({"mode": "3"}, "mode is a str"),
        ({"steps": np.ones(2)}, "steps is a ndarray"),
    ],
)
def test_a_solver_cannot_log_over_the_referee_nor_log_text(values, message):
    def solver(problem, x, rng):
        problem.log(**values)
        yield x

    run = sb.solve("rosenbrock", solver)
    assert (run.status, message in run.message) == ("error", True), run.message
