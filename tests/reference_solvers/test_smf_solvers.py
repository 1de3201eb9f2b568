from itertools import islice

import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression

import stepbench as sb
from benchmarks.scripts.smf_memory import peak_share
from stepbench.reference_solvers.supervised.lpgd import lpgd
from stepbench.reference_solvers.supervised.lpgd_bb import lpgd_bb
from tests.problems.smf_formulas import Dense, squared_norm
from tests.strict_backend import StrictBackend


def solve(dense, solver, iterations, form=np.asarray, **more):
    return sb.solve(dense.problem(form), solver, start=dense.x, iterations=iterations, **more)


def algorithm_1(d, x):
    X, xi, alpha, filters = d.X, d.xi, d.alpha, d.model == "w"
    for index in range(4):
        (W, H, beta, _), (C, B, Gamma) = x, d.lift(x)
        K, R = d.errors(C, Gamma), B - X
        n_W, n_H, n_beta, n_X = map(squared_norm, (W, H, beta, X))
        if filters:
            slopes = [X @ K.T @ beta.T + 2 * xi * R @ H.T, 2 * xi * W.T @ R, W.T @ X @ K.T]
            bounds = [alpha * n_beta * n_X + 2 * xi * n_H, 2 * xi * n_W, alpha * n_W * n_X]
        else:
            slopes = [2 * xi * R @ H.T, beta @ K + 2 * xi * W.T @ R, H @ K.T]
            bounds = [2 * xi * n_H, alpha * n_beta + 2 * xi * n_W, alpha * n_H]
        step = [*slopes, d.Xa @ K.T][index] / [*bounds, alpha * squared_norm(d.Xa)][index]
        x, before = x.replace(index, x[index] - step), d.objective(x)
        assert d.objective(x) <= before
    return x


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize(("n", "p"), [(14, 9), (110, 130)])
def test_adaptive_bcd_is_algorithm_1(model, k, n, p):
    dense = Dense(model, k, n, p, ridge=0.0)
    x = dense.x
    for _ in range(5):
        x = algorithm_1(dense, x)
    for ours, expected in zip(solve(dense, "adaptive-bcd", 5).point, x, strict=True):
        assert np.linalg.norm(ours - expected) <= 1e-10 * np.linalg.norm(expected)


def exact_lpgd(d, iterations, warm=False, step=None):
    (C, B, Gamma), filters = d.lift(d.x), d.model == "w"
    reach = squared_norm(np.vstack([d.X, d.Xa])) if filters else 1 + squared_norm(d.Xa)
    step = step or 1 / max(2 * d.xi, 2 * d.ridge + d.alpha * reach)
    axis, k = int(filters), d.y.max()
    for _ in range(iterations):
        K, last = d.errors(C, Gamma), np.concatenate([C, B], axis)
        C = C - step * ((d.X @ K.T if filters else K) + 2 * d.ridge * C)
        B, Gamma = (
            B - step * 2 * d.xi * (B - d.X),
            Gamma - step * (d.Xa @ K.T + 2 * d.ridge * Gamma),
        )
        T = np.concatenate([C, B], axis)
        if warm and filters:
            T = T @ last.T @ np.linalg.pinv(T @ last.T, rtol=1e-11) @ T
        elif warm:
            T = T @ np.linalg.pinv(last.T @ T, rtol=1e-11) @ last.T @ T
        U, S, Vt = np.linalg.svd(T, full_matrices=False)
        C, B = np.split(U[:, : d.rank] * S[: d.rank] @ Vt[: d.rank], [k], axis)
    return C, B, Gamma


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize(
    ("form", "backend"),
    [
        (np.asarray, "numpy"),
        (scipy.sparse.csr_array, "numpy"),
        (np.asarray, StrictBackend()),
        pytest.param(np.asarray, "cupy", marks=pytest.mark.gpu),
        pytest.param(scipy.sparse.csr_array, "cupy", marks=pytest.mark.gpu),
    ],
)
@pytest.mark.parametrize(
    ("n", "p", "k", "xi", "flat"),
    [
        (14, 9, 1, 1, False),
        (9, 200, 2, 1, False),
        (150, 110, 2, 1, False),
        (110, 150, 1, 1e4, True),
    ],
)
def test_lpgd_matches_the_exact_projection(model, form, backend, n, p, k, xi, flat):
    dense = Dense(model, k, n, p, xi=xi)
    if flat:  # pure noise has almost no gap at the cut, and this xi projects the data itself
        dense.X = np.random.default_rng(1).normal(size=(p, n))
    ours = dense.lift(solve(dense, "lpgd[constants=theory]", 6, form, backend=backend).point)
    expected = exact_lpgd(dense, 6)
    error, size = (
        sum(map(np.linalg.norm, z)) for z in (map(np.subtract, ours, expected), expected)
    )
    assert error <= 1e-6 * size


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("k", [1, 2])
def test_lpgd_warm_projects_onto_one_subspace_iteration(model, form, k):
    dense = Dense(model, k, ridge=0.3)
    ours = dense.lift(solve(dense, "lpgd-warm[constants=theory]", 6, form).point)
    for part, expected in zip(ours, exact_lpgd(dense, 6, warm=True), strict=True):
        assert np.allclose(part, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("model", "wh")
def test_lpgd_warm_ends_where_lpgd_does(model):
    dense = Dense(model, ridge=2.0)
    warm, exact = (solve(dense, solver, 900).rows[-1] for solver in ("lpgd-warm", "lpgd-bb"))
    assert warm["objective"] == pytest.approx(exact["objective"], rel=1e-6)


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("xi", [0, 0.01, 30])
def test_each_iteration_of_lpgd_bb_is_the_published_update_and_descends(model, xi):
    dense, steps = Dense(model, k=2, xi=xi), set()
    for new in islice(lpgd_bb(dense.problem(), dense.x, None), 12):
        C, _, Gamma = dense.lift(dense.x)
        slope = dense.Xa @ dense.errors(C, Gamma).T + 2 * dense.ridge * Gamma
        steps.add(step := np.linalg.norm(new[3] - Gamma) / np.linalg.norm(slope))
        for ours, expected in zip(dense.lift(new), exact_lpgd(dense, 1, step=step), strict=True):
            assert np.allclose(ours, expected, rtol=0, atol=1e-8)
        assert dense.objective(new) < dense.objective(dense.x)
        dense.x = new
    assert len(steps) > 1


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("xi", [0, 0.01, 30])
def test_lpgd_keeps_the_one_step_that_it_names(model, xi):
    dense = Dense(model, k=2, xi=xi)
    run = solve(dense, "lpgd", 6)
    named = run.message.split("; ")[-1]
    assert all(map(np.array_equal, run.point, solve(dense, f"lpgd[{named}]", 6).point))
    expected = exact_lpgd(dense, 6, step=float(named.removeprefix("step=")))
    for ours, part in zip(dense.lift(run.point), expected, strict=True):
        assert np.linalg.norm(ours - part) <= 1e-6 * np.linalg.norm(part)


def test_lpgd_declines_long_steps_that_ruin_the_classifier():
    run = sb.solve("smf-cancer", "lpgd", iterations=30)
    assert "tried 4 steps" in run.message
    assert np.all(np.diff(run.trace.objective) < 0)


@pytest.mark.parametrize(
    ("solver", "gap"), [("lpgd", 0.03), ("lpgd-bb", 0.003), ("lpgd-warm", 0.003)]
)
def test_the_default_steps_cope_with_raw_data(solver, gap):
    problem = sb.problem("smf-mnist[xi=10,samples=90,data_seed=7]")
    start, best = sb.solve(problem, "auto", iterations=100).trace.objective.iloc[[0, -1]]
    ours, theory = (
        sb.solve(problem, spec, iterations=40).rows[-1]["objective"] - best
        for spec in (solver, "lpgd[constants=theory]")
    )
    assert ours < gap * (start - best)
    assert theory > 0.3 * (start - best)


@pytest.mark.parametrize("model", "wh")
def test_lpgd_warm_descends_whatever_the_datas_units(model):
    traces = []
    for unit in (1, 1e-6):
        dense = Dense(model, ridge=0, xi=0.1 / unit**2)
        dense.X, dense.x = unit * dense.X, dense.x.replace(0, unit * dense.x[0])
        dense.x = dense.x.replace(2, dense.x[2] / (unit**2 if model == "w" else 1))
        traces.append(solve(dense, "lpgd-warm", 15).trace.objective.to_numpy())
    assert traces[0] == pytest.approx(traces[1], rel=1e-8)
    assert np.all(np.diff(traces[0]) < 0)


def test_the_iterative_projection_runs_on_other_backends():
    dense = Dense(n=110, p=100)
    spec = "lpgd[accuracy=1e-11]"  # they reach it by different routes
    ours, expected = (solve(dense, spec, 2, backend=b).point for b in (StrictBackend(), "numpy"))
    assert np.allclose(ours[0], expected[0], rtol=0, atol=1e-9)


@pytest.mark.parametrize("constants", ["practical", "theory"])
def test_lpgd_converges_linearly_to_one_point_when_well_conditioned(constants):
    dense = Dense(n=100, p=30, xi=1.0, ridge=1.0)
    dense.X /= np.linalg.norm(dense.X, 2)
    settings = {"rank": 3, "xi": 1, "ridge": 1, "intercept": False}
    problem = sb.problem("smf", data=dense.X.T, labels=dense.y, **settings)
    ends = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        points = list(islice(lpgd(problem, problem.start(rng), rng, constants=constants), 40))
        assert np.all(np.diff([problem.objective(x) for x in points]) <= 1e-12)
        ends.append(points[-1][0] @ points[-1][1])
        assert np.linalg.norm(points[14][0] @ points[14][1] - ends[-1]) < 1e-9
    assert np.allclose(*ends, rtol=0, atol=1e-13)


@pytest.mark.parametrize("model", "wh")
def test_lpgd_and_bcd_reach_one_objective(model):
    dense = Dense(model, ridge=2.0)
    lifted, factored = solve(dense, "lpgd-bb", 900), solve(dense, "bcd", 60)
    assert lifted.rows[-1]["objective"] == pytest.approx(factored.rows[-1]["objective"], rel=1e-4)


@pytest.mark.parametrize("solver", ["lpgd", "lpgd-bb", "lpgd-warm"])
def test_lpgd_survives_a_rank_above_the_datas(solver):
    dense = Dense(n=120, p=110, rank=5, xi=1e4)
    dense.X = np.outer(dense.X[:, 0], dense.X[0])
    run = solve(dense, solver, 4)
    assert run.status == "budget"
    assert run.rows[-1]["relative_error"] < 0.5 * run.rows[0]["relative_error"]


@pytest.mark.parametrize(
    ("solver", "options", "reason"),
    [
        ("lpgd", {"nonnegative": True}, "nonnegative"),
        ("neural", {"model": "h"}, "model=w"),
        ("neural", {"nonnegative": "beta"}, "no other bounds"),
        ("hals", {}, "least-squares"),
        ("bcd[inner=sweeps]", {}, "least-squares"),
    ],
)
def test_impossible_pairings_are_skipped(solver, options, reason):
    run = sb.solve(Dense(**options).problem(), solver)
    assert run.status == "skipped"
    assert reason in run.message


def test_neural_follows_its_recipe():
    d = Dense(ridge=0.0)
    W, H, beta, Gamma = d.x
    size = np.linalg.norm(W)
    W, H, beta = W / size, H * size, beta * size
    slope = d.X @ d.errors(W @ beta, Gamma).T @ beta.T / len(d.y) + 0.1 * W
    # Adagrad's first step is the rate times the gradient's sign.
    copies = W - 0.1 * np.sign(slope), W - 0.1 * np.sign((W @ H - d.X) @ H.T)
    shared = copies[0] + d.xi * copies[1]
    ours = solve(d, "neural[unit=1]", 1).point
    assert np.allclose(ours[0], shared / np.linalg.norm(shared), atol=1e-7)
    features = np.vstack([ours[0].T @ d.X, d.Xa[1:]]).T
    refit = LogisticRegression(tol=1e-9).fit(features, d.y)
    assert np.allclose(np.r_[ours[2], ours[3][1:]], refit.coef_.T, atol=1e-3)
    assert np.linalg.norm(solve(d, "neural", 7).point[0]) == pytest.approx(1)


@pytest.mark.parametrize("solver", ["adaptive-bcd", "lpgd", "lpgd-bb"])
@pytest.mark.parametrize(
    ("spec", "most"),
    [
        ("smf-synthetic[samples=50,features=11000]", 0.5),
        ("smf-simulated-text[documents=1500,words=2500,rank=4]", 0.2),
    ],
)
def test_memory_stays_below_the_dense_datas_size(solver, spec, most):
    assert peak_share(sb.problem(spec), solver) < most


@pytest.mark.parametrize("solver", ["lpgd[step=1e300]", "lpgd[step=1e30]", "neural[rate=1e200]"])
@pytest.mark.parametrize("features", [8, 100])
def test_an_absurd_step_diverges(solver, features):
    run = sb.solve(f"smf-synthetic[samples=110,features={features}]", solver, iterations=30)
    assert run.status == "diverged", run.message
