"""Logistic regression with an l1 penalty, against its optimality conditions and against peers."""

import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit

import stepbench as sb
from stepbench.reference_solvers.sampling.miso import plain_miso, plain_rmiso
from stepbench.reference_solvers.sampling.psgd import plain_psgd
from stepbench.reference_solvers.sampling.saga import plain_saga
from stepbench.reference_solvers.sampling.srmm import plain_srmm
from stepbench.reference_solvers.sampling.svrg import plain_svrg
from tests.instances import instance
from tests.strict_backend import StrictBackend

L1 = 0.02


def posed(shape=(60, 12), sparse=False, unit=1.0, **options):
    rng = np.random.default_rng(0)
    A = (rng.normal(size=shape) + rng.normal(size=(shape[0], 1))) * (rng.random(shape) < 0.6)
    A[:, 1] = 0
    y = np.where(rng.random(len(A)) < expit(A[:, :4].sum(axis=1)), 1, -1)
    data = scipy.sparse.csr_array(unit * A) if sparse else unit * A
    return sb.problem("logistic", data=data, labels=y, l1=unit * L1, **options), A, y


def violation(A, y, x, ridge=0.0):
    slope = ridge * x - A.T @ (y * expit(-y * (A @ x))) / len(A)
    return np.where(x == 0, abs(slope) - L1, abs(slope + L1 * np.sign(x))).max()


def test_the_objective_and_the_referee_are_as_stated():
    problem, A, y = posed()
    x = np.random.default_rng(1).normal(size=12) * np.geomspace(1e-4, 1, 12)
    value = np.logaddexp(0, -y * (A @ x)).mean() + L1 * abs(x).sum()
    L, slope = problem.lipschitz(x), -A.T @ (y * expit(-y * (A @ x))) / len(A)
    moved = np.sign(x - slope / L) * np.maximum(abs(x - slope / L) - L1 / L, 0)
    assert problem.gradient(x) == pytest.approx(slope)
    assert problem.prox(x - slope / L, 1 / L) == pytest.approx(moved)
    expected = {"objective": value, "stationarity": L * np.linalg.norm(x - moved)}
    assert problem.measure(x) == pytest.approx(expected | {"infeasibility": 0})
    each = problem.measure_each(np.array([0 * x, x]))
    assert {name: each[name][1] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(60, 12), (20, 150)])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("ridge", "far"), [(0.0, 0), (0.1, 0), (0.0, 30)])
def test_prox_newton_meets_the_optimality_conditions(shape, sparse, ridge, far):
    problem, A, y = posed(shape, sparse, ridge=ridge)
    run = sb.solve(problem, "prox-newton", start=np.full(shape[1], far), iterations=200)
    assert violation(A, y, run.point, ridge) < 1e-12
    assert 0 < np.count_nonzero(run.point) < shape[1]
    assert run.trace.objective.diff().max() < 1e-13
    assert run.trace.iteration.max() < 200


def test_prox_newton_is_the_same_in_other_units_and_on_a_device():
    expected = sb.solve(posed((8, 14))[0], "prox-newton", iterations=2).point
    for unit, backend in [(1e-9, "numpy"), (1e9, "numpy"), (1, StrictBackend())]:
        run = sb.solve(posed((8, 14), unit=unit)[0], "prox-newton", iterations=2, backend=backend)
        assert unit * run.point == pytest.approx(expected)


@pytest.mark.parametrize("ridge", [0.0, 0.1])
@pytest.mark.parametrize(
    "solver",
    ["pgd", "pgd-backtracking", "pgd-momentum", "pgd-adaptive", "auto", "saga", "sklearn-saga"],
)
def test_other_methods_find_that_minimum(solver, ridge):
    problem, A, y = posed(ridge=ridge)
    run = sb.solve(problem, solver, iterations=30_000, tolerance=1e-5)
    assert run.status == "converged"
    assert violation(A, y, run.point, ridge) < 1e-5


@pytest.mark.parametrize("nodes", [None, np.minimum(np.arange(60), 20)])
def test_liblinear_gets_our_objective(nodes):
    problem = posed(nodes=nodes)[0]
    ours, theirs = (sb.solve(problem, s, iterations=30).point for s in ("prox-newton", "liblinear"))
    assert theirs == pytest.approx(ours, abs=1e-6)


def test_skglm_gets_our_objective():
    pytest.importorskip("skglm")
    problem, A, y = posed()
    assert violation(A, y, sb.solve(problem, "skglm", iterations=20).point) < 1e-8


@pytest.mark.parametrize(
    ("spec", "plain", "settings"),
    [
        ("psgd[step=0.5,decay=0.5]", plain_psgd, (0.5, 0.5)),
        ("srmm[decay=0.5,rho=1,lipschitz=2]", plain_srmm, (0.5, 1, 2)),
        ("saga[step=0.5]", plain_saga, (0.5,)),
        ("svrg[step=0.5,period=7]", plain_svrg, (0.5, 7)),
        ("miso[lipschitz=2]", plain_miso, (2,)),
        ("rmiso[lipschitz=2,rho=1]", plain_rmiso, (2, 1, 0, np.inf)),
    ],
)
def test_compiled_loops_take_the_proximal_steps_of_the_formulas(spec, plain, settings):
    problem = instance("logistic-l1")
    expected = sb.solve(problem, lambda p, x, rng: plain(p, x, *settings), iterations=40).point
    assert sb.solve(problem, spec, iterations=40).point == pytest.approx(expected, abs=1e-12)


def test_a_penalty_that_leaves_no_weight_says_so():
    run = sb.solve("logistic-synthetic[samples=12,features=9,l1=1]", "auto")
    assert not run.point.any()
    assert "zero is stationary" in run.message
