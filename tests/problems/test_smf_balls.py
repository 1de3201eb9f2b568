import numpy as np
import pytest
from scipy.optimize import minimize

import stepbench as sb
from tests.problems.smf_formulas import Dense

BALLS = {"W": 1.0, "H": 5.0, "beta": 0.02, "Gamma": 0.05}


@pytest.mark.parametrize("box", [(None, None), (0, None), (None, 0), (-0.1, 0.3)])
def test_the_projection_is_the_nearest_point(box):
    dense = Dense(bounds={"W": box}, max_norm={"W": 0.8})
    given, ball = dense.x[0].ravel(), {"type": "ineq", "fun": lambda w: 0.64 - w @ w}
    nearest = minimize(
        lambda w: np.sum((w - given) ** 2),
        0 * given,
        bounds=[box] * 27,
        constraints=ball,
        tol=1e-13,
    )
    assert dense.problem().project(dense.x)[0].ravel() == pytest.approx(nearest.x, abs=1e-6)


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("solver", ["adaptive-bcd", "bcd-dr[inner=step]", "auto"])
def test_solvers_end_stationary_on_the_spheres(model, solver):
    problem = Dense(model, rank=1, max_norm=BALLS).problem()
    run = sb.solve(problem, solver, iterations=150)
    assert run.trace.stationarity.iloc[-1] < 1e-5 * run.trace.stationarity.iloc[0]
    assert list(map(np.linalg.norm, run.point)) == pytest.approx(list(BALLS.values()))
    assert np.linalg.norm(problem.gradient(run.point)[0]) > 1


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("name", "WH")
def test_a_ball_for_one_factor_does_not_spoil_the_start(model, name):
    free, held = (Dense(model, ridge=0, max_norm=b).problem() for b in ({}, {name: 0.01}))
    values = [p.objective(p.start(np.random.default_rng(0))) for p in (free, held)]
    assert values[0] == pytest.approx(values[1])
    assert free.fingerprint != held.fingerprint


def test_a_point_outside_its_ball_is_infeasible():
    def leaves(problem, x, rng):
        yield x.replace(0, 2 * x[0])

    assert sb.solve('smf-cancer[max_norm={"W": 1}]', leaves).status == "infeasible"


@pytest.mark.parametrize("solver", ["lpgd", "lpgd-bb", "lpgd-warm", "neural", "scipy-lbfgs"])
@pytest.mark.parametrize("radius", [0.5, 1e9])
def test_a_solver_that_cannot_keep_a_ball_is_skipped(solver, radius):
    assert sb.solve(Dense(max_norm={"W": radius}).problem(), solver).status == "skipped"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_norm": {"V": 1}}, "'V'"),
        ({"max_norm": {"W": 0}}, "max_norm"),
        ({"max_norm": {"W": float("nan")}}, "max_norm"),
        ({"max_norm": {"W": 9}, "bounds": {"W": (1, 2)}}, "allow 0"),
    ],
)
def test_a_bad_ball_is_refused(options, cause):
    with pytest.raises(sb.InputError, match=cause):
        Dense(**options).problem()
