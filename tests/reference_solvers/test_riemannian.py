import numpy as np
import pytest
import scipy.linalg

import stepbench as sb
from tests.instances import instance

ZOO = ["eigenspace-synthetic", "completion", "precision", "nearest-psd", "nearest-isospectral"]


def final(problem, solver, iterations, **options):
    run = sb.solve(problem, sb.solver(solver, **options), iterations=iterations)
    return run.trace.iloc[-1]


@pytest.mark.parametrize(
    ("solver", "ceiling"), [("rgd", 500), ("inexact-rgd", 500), ("rgd-bb", 70)]
)
@pytest.mark.parametrize("name", ZOO)
def test_each_solver_reaches_each_known_optimum(name, solver, ceiling):
    problem = sb.problem(name)
    run = sb.solve(problem, solver, iterations=ceiling, tolerance=1e-8)
    assert run.status == "converged"
    assert run.trace.objective.iloc[-1] == pytest.approx(problem.optimum, rel=1e-12, abs=1e-14)


def test_rgd_follows_its_formula():
    problem = instance("eigenspace-synthetic")
    X = start = problem.start(np.random.default_rng(0))
    for _ in range(10):
        G = -problem.data @ X
        X, _ = scipy.linalg.polar(X - 0.3 * (G - X @ (X.T @ G + G.T @ X) / 2))
    run = sb.solve(problem, "rgd[step=0.3]", start=start, iterations=10)
    np.testing.assert_allclose(run.point, X, atol=1e-12)


def test_inexact_rgd_with_no_errors_is_rgd():
    exact = "inexact-rgd[relative_error=0,exact_retraction=true]"
    first, second = (sb.solve(instance("precision"), s, iterations=5).point for s in ("rgd", exact))
    np.testing.assert_array_equal(first, second)


def test_errors_are_harmless_only_if_they_shrink():
    problem = sb.problem("eigenspace-synthetic[size=60]")
    assert final(problem, "inexact-rgd", 80, relative_error=0.9).stationarity < 1e-6
    assert final(problem, "inexact-rgd", 1200, error=1, decay=2).stationarity < 1e-6
    assert 2e-3 < final(problem, "inexact-rgd", 300, error=0.01, decay=0).stationarity < 2e-2


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("solver", ["rgd", "rgd-bb", "pgd"])
def test_units_do_not_matter(solver, unit):
    data = instance("eigenspace-sparse").data
    plain, scaled = (
        final(sb.problem("eigenspace", data=scale * data, rank=2), solver, 6).objective / scale
        for scale in (1, unit)
    )
    assert scaled == pytest.approx(plain, rel=1e-6)


def test_barzilai_borwein_goes_on_after_values_have_run_out_of_digits():
    assert final("eigenspace-synthetic[spectrum=power]", "rgd-bb", 300).stationarity < 1e-13


@pytest.mark.parametrize("solver", ["pymanopt-sd", "pymanopt-cg", "pymanopt-tr"])
@pytest.mark.parametrize("label", ZOO[:4])
def test_pymanopt_agrees_on_each_optimum(label, solver):
    problem = instance(label)
    run = sb.solve(problem, solver, iterations=400, tolerance=1e-6)
    if solver == "pymanopt-tr" and label in ZOO[2:]:
        assert "riemannian_hessian_product" in run.message
    else:
        assert run.trace.objective.iloc[-1] == pytest.approx(problem.optimum, abs=1e-9)


@pytest.mark.parametrize("solver", ["pymanopt-sd", "pymanopt-cg"])
def test_an_iteration_of_pymanopt_is_one_step(solver):
    objective = sb.solve(instance("completion"), solver, iterations=3).trace.objective
    assert (np.diff(objective) < 0).all()


def test_preconditioning_saves_iterations_on_a_decaying_spectrum():
    problem = sb.problem("eigenspace-synthetic[size=100,rank=15,spectrum=power]")
    plain, scaled = (
        sb.solve(problem, sb.solver("rgd-bb", precondition=on), tolerance=1e-7).trace.iloc[-1]
        for on in (False, True)
    )
    assert scaled.objective == pytest.approx(problem.optimum, rel=1e-10)
    assert scaled.iteration < plain.iteration / 2
