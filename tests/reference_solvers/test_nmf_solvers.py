"""The NMF solvers against their formulas, written out with the full residual, and a peer."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose

import stepbench as sb
from stepbench.catalog.trials import prepare

MONOTONE = ["adaptive-bcd", "mu", "hals"]
OURS = ["pgd", "block-pgd", *MONOTONE, "hals-extrapolated"]
STEP = 2e-3


def random_instance(seed=0, rows=140, columns=17, rank=6):
    rng = np.random.default_rng(seed)
    return rng.random((rows, columns)), rng.random((rows, rank)), rng.random((rank, columns))


def solve(X, W, H, solver, iterations):
    problem = sb.problem("nmf", data=X, rank=len(H))
    return sb.solve(problem, solver, start=(W, H), iterations=iterations)


def joint(X, W, H):
    R = W @ H - X
    return np.maximum(W - STEP * R @ H.T, 0), np.maximum(H - STEP * W.T @ R, 0)


def alternating(update):
    def iterate(X, W, H):
        W = update(X, W, H)
        return W, update(X.T, H.T, W.T).T

    return iterate


def column_by_column(X, W, H):
    W = W.copy()
    for j in range(len(H)):
        W[:, j] = np.maximum(W[:, j] + (X - W @ H) @ H[j] / (H[j] @ H[j]), 0)
    return W


def regularized_mu(X, W, H):
    W = np.maximum(W, 0.1)
    return W * (X @ H.T + 0.5 * W) / (W @ H @ H.T + 0.5 * W)


FORMULAS = {
    f"pgd[step={STEP}]": joint,
    f"block-pgd[step={STEP}]": alternating(
        lambda X, W, H: np.maximum(W - STEP * (W @ H - X) @ H.T, 0)
    ),
    "adaptive-bcd": alternating(
        lambda X, W, H: np.maximum(W - (W @ H - X) @ H.T / norm(H, 2) ** 2, 0)
    ),
    "mu": alternating(lambda X, W, H: W * (X @ H.T) / (W @ H @ H.T)),
    "mu[floor=0.1,rho=0.5]": alternating(regularized_mu),
    "hals": alternating(column_by_column),
}


@pytest.mark.parametrize("solver", FORMULAS)
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csc_matrix])
def test_iterates_follow_the_formula(solver, container):
    X, W, H = random_instance()
    W /= 4
    run = solve(container(X), W, H, solver, 10)
    for _ in range(10):
        W, H = FORMULAS[solver](X, W, H)
    assert_allclose(run.point[0], W, atol=1e-10)
    assert_allclose(run.point[1], H, atol=1e-10)


@pytest.mark.parametrize(("ours", "peer"), [("hals", "sklearn-cd"), ("mu", "sklearn-mu")])
def test_iterates_match_scikit_learn(ours, peer):
    runs = [sb.solve("nmf-mnist[samples=100,rank=5]", name, iterations=10) for name in (ours, peer)]
    assert_allclose(runs[0].trace.objective, runs[1].trace.objective, rtol=1e-9)


@pytest.mark.parametrize("solver", MONOTONE)
@given(seed=st.integers(0, 999), rows=st.integers(4, 20), rank=st.integers(1, 4))
def test_never_goes_uphill_and_ignores_the_balance_of_the_start(solver, seed, rows, rank):
    X, W, H = random_instance(seed, rows, 6, rank)
    run, skewed = solve(X, W, H, solver, 8), solve(X, 1e4 * W, H / 1e4, solver, 8)
    assert (np.diff(run.trace.objective) <= 1e-12 * run.trace.objective[0]).all()
    assert_allclose(np.matmul(*skewed.point), np.matmul(*run.point), atol=1e-8)


@pytest.mark.parametrize("solver", OURS)
def test_an_exact_factorization_is_a_fixed_point(solver):
    _, W, H = random_instance()
    assert_allclose(np.matmul(*solve(W @ H, W, H, solver, 5).point), W @ H, atol=1e-11)


def test_hals_is_adaptive_bcd_at_rank_one():
    instance = random_instance(rank=1)
    for ours, theirs in zip(
        *(solve(*instance, s, 5).point for s in ("hals", "adaptive-bcd")), strict=True
    ):
        assert_allclose(ours, theirs, rtol=1e-12)


def test_plain_mu_keeps_zeros():
    X, W, H = random_instance()
    W[0, 0] = H[1, 2] = 0
    W, H = solve(X, W, H, "mu", 10).point
    assert W[0, 0] == H[1, 2] == 0


@pytest.mark.parametrize("solver", [*OURS, "sklearn-cd", "sklearn-mu"])
def test_a_zero_column_and_a_dead_component_stay_finite(solver):
    X = [[2, 4, 0], [5, 10, 0]]
    run = sb.solve(sb.problem("nmf", data=X, rank=1), solver)
    assert run.status == "budget"
    if "hals" in solver:
        assert_allclose(np.matmul(*run.point), X, atol=1e-13)
    X, W, H = random_instance()
    W[:, 0] = H[0] = 0
    assert solve(X, W, H, solver, 10).status == "budget"


@pytest.mark.parametrize("solver", OURS)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(solver, unit):
    X, _, _ = random_instance()
    plain, scaled = (
        sb.solve(sb.problem("nmf", data=data, rank=3), solver, iterations=40, tolerance=0.02)
        for data in (X, X * unit)
    )
    assert scaled.status == plain.status
    assert_allclose(scaled.trace.relative_error, plain.trace.relative_error, rtol=1e-8)


def test_negative_data_skips_mu_alone():
    problem = sb.problem("nmf", data=random_instance()[0] - 0.2, rank=2)
    assert "negative" in sb.solve(problem, "mu").message
    statuses = [sb.solve(problem, solver, iterations=3).status for solver in ("mu", "hals")]
    assert statuses == ["skipped", "budget"]


@pytest.mark.parametrize("seed", range(3))
def test_extrapolation_recovers_a_planted_product(seed):
    run = sb.solve(
        "nmf-synthetic[samples=60,features=40,rank=4,noise=0]", "hals-extrapolated", seed=seed
    )
    assert run.rows[-1]["relative_error"] < 1e-8


@pytest.mark.parametrize("solver", OURS)
@pytest.mark.parametrize("density", [1.0, 0.1])
def test_no_iteration_allocates_the_size_of_the_data(solver, density):
    from stepbench.catalog.trials import prepare

    data = scipy.sparse.random_array((1000, 800), density=density, rng=0).toarray()
    trial = prepare(sb.problem("nmf", data=data, rank=4), solver)
    stepper = trial.begin()
    stepper.advance(2)
    assert 0 < trial.backend.peak_memory(lambda: stepper.advance(5)) < data.nbytes / 10


@pytest.mark.parametrize("size", [1, 0.01])
def test_block_pgds_default_step_outruns_the_theorys_and_still_descends(small, size):
    start = size * small.start(np.random.default_rng(0))
    ours, theory = (
        sb.solve(small, spec, start=start, iterations=60).trace.objective.to_numpy()
        for spec in ("block-pgd", "block-pgd[constants=theory]")
    )
    assert np.all(np.diff(ours) < 0)
    assert ours[-1] < theory[-1]


@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
@pytest.mark.parametrize("method", ["cd", "mu"])
def test_one_watched_call_of_scikit_learn_gives_what_separate_calls_do(method):
    from sklearn.decomposition import _nmf, non_negative_factorization

    problem, before = sb.problem("nmf-synthetic[samples=12,features=9,rank=2]"), vars(_nmf).copy()
    start = problem.start(np.random.default_rng(0))

    def called(iterations):
        settings = {"init": "custom", "solver": method, "tol": 0, "max_iter": iterations}
        return non_negative_factorization(problem.data, *start.copy(), 2, **settings)[:2]

    # A metric may use the library while the run is paused.
    metrics = {"other": lambda problem, x: problem.objective(called(2))}
    run = sb.solve(problem, f"sklearn-{method}", start=start, iterations=25, metrics=metrics)
    expected = [problem.objective(called(int(row["iteration"]))) for row in run.rows[1:]]
    assert [row["objective"] for row in run.rows[1:]] == pytest.approx(expected, rel=1e-10)
    assert list(run.trace.other) == pytest.approx([expected[1]] * len(run.rows))
    assert all(vars(_nmf)[name] is value for name, value in before.items())


def test_paused_runs_of_scikit_learn_leave_its_settings_alone():
    from sklearn import get_config

    trial = prepare("nmf-synthetic[samples=12,features=9,rank=2]", "sklearn-cd")
    before = get_config()
    paused = [trial.after(2), trial.after(3)]
    for stepper in paused:
        assert get_config() == before
        stepper.close()
    assert get_config() == before
