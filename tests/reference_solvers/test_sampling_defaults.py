"""The default constants converge in few epochs, on data that had no part in choosing them."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

import stepbench as sb


@pytest.mark.parametrize("solver", ["sag", "mc-sag", "miso", "rmiso", "saga", "svrg"])
@pytest.mark.parametrize("sampler", ["iid", "reshuffle", "cyclic"])
def test_a_default_arrives_and_stays(solver, sampler):
    for seed in range(3):
        data, labels = make_classification(400 * (seed + 1), 10, flip_y=0.2, random_state=seed)
        problem = sb.problem("logistic", data=data, labels=labels, sampler=sampler)
        least = sb.solve(problem, "newton", iterations=10).rows[-1]["objective"]
        trace = sb.solve(problem, solver, seed=seed).trace
        gaps = (trace.objective - least) / (trace.objective[0] - least)
        assert np.all(gaps[trace.iteration > 60 * len(data)] < 1e-4)


def test_the_theorys_step_for_sag_is_an_option():
    problem = sb.problem("logistic-synthetic[samples=30,features=4,sampler=reshuffle]")
    step = 1 / (59 * problem.component_lipschitz)
    runs = [
        sb.solve(problem, sb.solver("sag", **o)) for o in ({"constants": "theory"}, {"step": step})
    ]
    assert np.allclose(runs[0].point, runs[1].point, rtol=1e-12)


def with_outliers():
    """Five rows are five times as long as the rest, and have the wrong label."""
    data, labels = make_classification(300, 10, n_redundant=0, random_state=0)
    data[:5], labels[:5] = 5 * data[:5], 1 - labels[:5]
    return sb.problem("logistic", data=data, labels=labels)


def test_a_few_long_rows_do_not_slow_the_methods_without_a_table():
    problem = with_outliers()
    bounds = np.sum(problem.data**2, axis=1) / 4
    assert problem.effective_lipschitz == pytest.approx(bounds @ bounds / sum(bounds) + 1 / 300)
    L = problem.component_lipschitz
    for default, cautious in {"psgd": 1 / L, "svrg": 0.5 / L}.items():
        runs = [
            sb.solve(problem, solver, iterations=3000).rows[-1]["objective"]
            for solver in (default, sb.solver(default, step=cautious))
        ]
        assert runs[0] < runs[1]


@pytest.mark.parametrize("solver", ["sag", "saga", "miso", "svrg"])
def test_long_rows_do_not_keep_a_default_from_converging(solver):
    assert sb.solve(with_outliers(), solver, tolerance=1e-5, iterations=10**5).status == "converged"


def test_rmisos_damping_on_a_dictionary_follows_the_units_of_the_data():
    problem = sb.problem("cp-stream[shape=(4,3),rank=2,slices=5]")
    points = [
        sb.solve(problem.changed(data=unit * problem.data), "rmiso[variant=dynamic]", iterations=9)
        for unit in (1, 100)
    ]
    assert np.allclose(points[0].point[0], points[1].point[0])
