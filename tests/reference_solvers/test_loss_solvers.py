"""The solvers for the KL loss, for masks and for signed factors, against peers and formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import stepbench as sb
from tests.problems.test_losses import FORMS, formula, model_of, posed


def models(problem, *solvers, iterations=10):
    runs = [sb.solve(problem, solver, iterations=iterations) for solver in solvers]
    assert {run.status for run in runs} == {"budget"}, [run.message for run in runs]
    return [model_of(problem, run.point) for run in runs]


@pytest.mark.parametrize("form", FORMS)
def test_mu_follows_scikit_learn_under_kl(form):
    problem = posed("nmf", form, rank=3, loss="kl")[0]
    ours, theirs = (sb.solve(problem, name, iterations=40).point for name in ("mu", "sklearn-mu"))
    for own, other in zip(ours, theirs, strict=True):
        assert_allclose(own, other, rtol=1e-9, atol=1e-12)


def test_mu_follows_scikit_learn_where_entries_vanish():
    problem = sb.problem("nmf-reuters[rank=8,loss=kl]")
    ours, theirs = (sb.solve(problem, name, iterations=100).point for name in ("mu", "sklearn-mu"))
    assert (theirs[1] == 0).mean() > 0.2
    for own, other in zip(ours, theirs, strict=True):
        assert_allclose(own, other, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("options", "ours", "theirs"),
    [({"loss": "kl"}, "mu", "pyttb-apr[inner=1]"), ({"nonnegative": False}, "als", "pyttb-als")],
)
def test_cp_follows_pyttb(form, options, ours, theirs):
    pytest.importorskip("pyttb")
    assert_allclose(*models(posed("cp", form, **options)[0], ours, theirs), rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("l2", [0.0, 0.5])
def test_als_follows_tensorly(l2):
    problem = posed("cp", nonnegative=False, l2=l2)[0]
    assert_allclose(*models(problem, "als", "tensorly-als"), rtol=1e-8, atol=1e-10)


def test_tensorly_reaches_our_masked_fit():
    problem = posed("cp", "dense", "dense", rank=1, nonnegative=False)[0]
    solvers = "als", "tensorly-als", "tensorly-als[linesearch=true]"
    ours, *theirs = models(problem, *solvers, iterations=60)
    assert_allclose(theirs, [ours, ours], rtol=1e-5)
    problem = posed("nmf", "dense", "dense", rank=1)[0]
    assert_allclose(*models(problem, "hals", "tensorly-mu", iterations=60), rtol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "kl"])
def test_masked_mu_is_its_formula(loss):
    problem, X, M = posed("nmf", "sparse", "sparse", loss=loss, l1=0.1, l2=0.2)
    W, H = start = problem.start(np.random.default_rng(0))

    def terms():
        return (M * X / (W @ H), 1.0 * M) if loss == "kl" else (M * X, M * (W @ H))

    for _ in range(5):
        W = W * (terms()[0] @ H.T) / (terms()[1] @ H.T + 0.1 + 0.2 * W)
        H = H * (W.T @ terms()[0]) / (W.T @ terms()[1] + 0.1 + 0.2 * H)
    ours = sb.solve(problem, "mu", start=start, iterations=5).point
    assert_allclose(ours[0] @ ours[1], W @ H, rtol=1e-10)


def test_masked_hals_minimizes_each_column_in_turn():
    problem, X, M = posed("nmf", "dense", "dense", rank=3)
    start = problem.start(np.random.default_rng(0))
    W, H = start.copy()
    for U, V, data, mask in [(W, H, X, M), (H.T, W.T, X.T, M.T)]:
        for j, v in enumerate(V):
            U[:, j] = np.maximum(U[:, j] + (mask * (data - U @ V)) @ v / (mask @ v**2), 0)
    ours = sb.solve(problem, "hals", start=start, iterations=1).point
    assert_allclose(ours[0] @ ours[1], W @ H, rtol=1e-10)


def test_masked_als_solves_rows_with_fewer_entries_than_the_rank():
    data = np.random.default_rng(0).normal(size=(8, 6))
    mask = np.tril(np.ones(data.shape, bool))
    problem = sb.problem("cp", data=data, mask=mask, rank=3, nonnegative=False)
    U, V = sb.solve(problem, "als", iterations=1).point
    best = [np.linalg.lstsq(U[seen], x[seen])[0] for x, seen in zip(data.T, mask.T, strict=True)]
    least = formula(problem, data, mask, (U, np.array(best)))
    assert problem.objective((U, V)) == pytest.approx(least, rel=1e-9)
    assert abs(V).max() < 10 * np.abs(best).max()


@pytest.mark.parametrize("solver", ["als-extrapolated", "hals-extrapolated"])
def test_long_steps_of_imputation_converge_beside_slices_with_no_gap(solver):
    data = sb.problem("cp-synthetic[shape=(12,10,8),rank=2]").data
    mask = np.ones(data.shape, bool)
    mask[:8, :6] = False
    problem = sb.problem("cp", data=data, mask=mask, rank=2, nonnegative=solver[0] == "h")
    assert sb.solve(problem, solver, iterations=400, tolerance=1e-6).status == "converged"


@pytest.mark.parametrize("solver", ["als", "als-extrapolated"])
def test_als_fits_a_singular_problem_and_stays_there(solver):
    data = np.einsum("i,j,k", *np.random.default_rng(0).normal(size=(3, 4)))
    run = sb.solve(sb.problem("cp", data=data, rank=3, nonnegative=False), solver, iterations=300)
    assert run.rows[-1]["relative_error"] < 1e-6


@pytest.mark.parametrize(
    "spec",
    [
        "nmf-synthetic[samples=60,features=40,rank=4,loss=kl]",
        "nmf-mnist[samples=60,rank=4,loss=kl]",
    ],
)
def test_mu_warm_needs_fewer_iterations_than_mu(spec):
    slow, fast = (sb.solve(spec, solver, iterations=20).rows[-1] for solver in ("mu", "mu-warm"))
    assert fast["objective"] < slow["objective"]


def test_mu_warm_keeps_a_good_start():
    problem = posed("nmf", loss="kl")[0]
    start = sb.solve(problem, "mu", iterations=200).point
    run = sb.solve(problem, "mu-warm", start=start, iterations=10)
    assert run.trace.objective.max() <= problem.objective(start) * (1 + 1e-9)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
@pytest.mark.parametrize(
    ("solver", "options"),
    [
        *((name, {"loss": "kl"}) for name in ("mu", "mu-warm")),
        *(("als-extrapolated", {"nonnegative": False, "holdout": share}) for share in (0, 0.2)),
        ("hals", {"holdout": 0.2}),
    ],
)
def test_units_do_not_matter(solver, options, unit):
    problem, data, _ = posed("cp", **options)
    scaled = sb.problem("cp", data=unit * data, rank=2, **options)
    assert_allclose(models(scaled, solver)[0] / unit, models(problem, solver)[0], 1e-6, 1e-9)


@pytest.mark.parametrize(
    ("solver", "family", "options", "cause"),
    [
        ("hals", "nmf", {"loss": "kl"}, "squared loss"),
        ("adaptive-bcd", "nmf", {"loss": "kl"}, "Lipschitz"),
        ("sklearn-cd", "nmf", {"loss": "kl"}, "squared loss"),
        ("sklearn-mu", "nmf", {"holdout": 0.1}, "missing entries"),
        ("bcd[inner=sweeps]", "nmf", {"holdout": 0.1}, "missing entries"),
        ("mu-warm", "nmf", {}, "loss=kl"),
        ("tensorly-mu", "cp", {"loss": "kl"}, "squared loss"),
        ("tensorly-hals", "cp", {"data_form": "sparse"}, "dense data"),
        ("pyttb-apr", "cp", {"loss": "kl", "holdout": 0.1}, "missing entries"),
        ("pyttb-als", "cp", {"nonnegative": False, "l2": 0.1}, "penalty"),
        ("hals", "cp", {"nonnegative": False}, "nonnegative factors"),
        ("als", "cp", {}, "nonnegative=false"),
        ("als", "cp", {"nonnegative": False, "l1": 0.1}, "nonsmooth"),
    ],
)
def test_a_solver_that_does_not_fit_says_why(solver, family, options, cause):
    run = sb.solve(posed(family, **options)[0], solver, iterations=1)
    assert run.status == "skipped"
    assert cause in run.message
