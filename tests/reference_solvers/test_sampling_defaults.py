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
