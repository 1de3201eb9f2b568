"""A small gradient is not yet convergence."""

import numpy as np
import pytest
import scipy.sparse

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.core.status import SUCCESSES
from stepbench.measure.batch_driver import drive_batch
from stepbench.measure.budget import Budget


def badly_scaled(scales):
    source = sb.problem("logistic-synthetic[samples=200,features=5]")
    return sb.problem("logistic", data=source.data * scales, labels=source.labels)


def cycle_laplacian(size):
    shift = scipy.sparse.csr_array(np.roll(np.eye(size), 1, axis=0))
    return 2 * scipy.sparse.eye_array(size) - shift - shift.T


@pytest.mark.parametrize("scales", [[1e5, 1, 1, 1, 1], [1, 1, 1e9, 1, 1], [1e6, 1, 1e6, 10, 1]])
@pytest.mark.parametrize("solver", ["sag", "pgd-backtracking"])
def test_a_huge_feature_stalls_a_first_order_method(scales, solver):
    run = sb.solve(badly_scaled(scales), solver, tolerance=1e-4)
    assert run.status == "stalled"
    assert run.status in SUCCESSES
    assert "can fall" in run.message
    assert sb.solve(badly_scaled(scales), "auto", tolerance=1e-4).status == "converged"


@pytest.mark.parametrize(("scale", "status"), [(1, "converged"), (1e5, "stalled")])
def test_a_batch_gets_the_verdicts_of_single_runs(scale, status):
    problem = badly_scaled([scale, 1, 1, 1, 1])
    trials = [prepare(problem, "sag", seed=seed) for seed in range(3)]
    runs, _ = drive_batch(trials, Budget(tolerance=1e-4))
    assert [run.status for run in runs] == [status] * 3


@pytest.mark.parametrize("tolerance", [1e-4, 1e-8])
@pytest.mark.parametrize(("size", "copies", "rank"), [(50, 1, 3), (120, 1, 5), (20, 5, 7)])
def test_lanczos_gets_past_the_saddles_of_repeated_eigenvalues(size, copies, rank, tolerance):
    matrix = scipy.sparse.block_diag([cycle_laplacian(size)] * copies).tocsr()
    run = sb.solve(sb.problem("eigenspace", data=matrix, rank=rank), "lanczos", tolerance=tolerance)
    spectrum = np.sort(np.tile(2 - 2 * np.cos(2 * np.pi * np.arange(size) / size), copies))
    assert run.status == "converged"
    assert run.rows[-1]["objective"] == pytest.approx(-spectrum[-rank:].sum() / 2, rel=tolerance)


@pytest.mark.parametrize("optimum", [None, 0.0])
def test_a_saddle_is_stalled_whether_or_not_the_optimum_is_known(optimum):
    problem = sb.problem(
        "function",
        objective=lambda x: 500 * x[0] ** 2 + (x[1] ** 2 - 1) ** 2 / 4,
        gradient=lambda x: np.array([1000 * x[0], x[1] ** 3 - x[1]]),
        start=[1.0, 0.0],
        optimum=optimum,
    )
    assert sb.solve(problem, "pgd", tolerance=1e-6).status == "stalled"
    assert sb.solve(problem, "pgd").status == "budget"
    assert sb.solve(problem, "pgd", start=[1.0, 0.5], tolerance=1e-6, iterations=9000).status == (
        "converged"
    )


def test_a_local_minimum_above_the_optimum_has_converged():
    problem = sb.problem(
        "function",
        objective=lambda x: (x[0] ** 2 - 1) ** 2 + x[0] / 2,
        gradient=lambda x: 4 * x * (x**2 - 1) + 0.5,
        start=[1.5],
        optimum=-0.515,
    )
    run = sb.solve(problem, "pgd", tolerance=1e-6)
    assert (run.status, run.point[0] > 0) == ("converged", True)


def test_a_slow_tail_converges_as_the_tolerance_says():
    run = sb.solve("tail[b=1]", "pgd", tolerance=1e-2)
    assert run.status == "converged"
    assert run.trace.stationarity.iloc[-2] > 1e-2


def test_inexact_rgd_says_why_it_ends_off_the_manifold():
    run = sb.solve("eigenspace-synthetic[size=30]", "inexact-rgd", iterations=3)
    assert run.status == "infeasible"
    assert "exact_retraction=true" in run.message
    exact = sb.solve(
        "eigenspace-synthetic[size=30]", "inexact-rgd[exact_retraction=true]", iterations=3
    )
    assert (exact.status, exact.message) == ("budget", "")


@pytest.mark.parametrize(
    ("options", "uneven"),
    [("graph=lonely", True), ("graph=cycle", False), ("graph=lonely,sampler=metropolis", False)],
)
def test_a_walk_that_favours_some_nodes_is_recorded(options, uneven):
    assert sb.problem(f"logistic-graph[nodes=6,{options}]").details().get("uneven", False) == uneven
