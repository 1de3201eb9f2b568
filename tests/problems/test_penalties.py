"""Penalties, the SVD start and recovery on factorizations, against formulas and against peers."""

import math
from itertools import permutations

import numpy as np
import pytest
import scipy.sparse
from scipy.special import kl_div

import stepbench as sb
from stepbench.problems.factorization.recovery import factor_match_score
from stepbench.study.contracts.problem_contract import problem_faults

L1, L2 = 0.05, 0.03
VARIANTS = [
    (shape, loss, masked, sparse, signed)
    for shape in [(9, 7), (5, 4, 6)]
    for loss, signed in [("squared", False), ("kl", False), ("squared", True)]
    for masked in (False, True)
    for sparse in (False, True)
    if len(shape) == 3 or not signed
]


def model_of(factors):
    return np.einsum(*(part for mode, U in enumerate(factors) for part in (U, [mode, 9])))


def posed(shape, loss="squared", masked=False, sparse=False, signed=False, **options):
    """The problem, and its objective written out."""
    rng = np.random.default_rng(0)
    X = rng.poisson(8 * model_of([rng.random((size, 2)) for size in shape])).astype(float)
    mask = rng.random(shape) < (0.85 if masked else 2)
    options = {"l1": L1, "l2": L2, "loss": loss, "rank": 2} | options
    options |= ({"mask": mask} if masked else {}) | ({"nonnegative": False} if signed else {})
    data = scipy.sparse.coo_array(X) if sparse else X

    def objective(x):
        M = x[0] @ x[1] if len(shape) == 2 else model_of(x)
        fit = (kl_div(X, M) if loss == "kl" else (X - M) ** 2 / 2)[mask].sum()
        return fit + sum(options["l1"] * abs(U).sum() + options["l2"] / 2 * (U**2).sum() for U in x)

    return sb.problem("nmf" if len(shape) == 2 else "cp", data=data, **options), objective, X


def minimum(problem):
    run = sb.solve(problem, "auto", iterations=1000, tolerance=1e-7)
    assert run.status == "converged"
    return run


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_every_combination_is_the_stated_problem_and_auto_solves_it(variant):
    problem, objective, _ = posed(*variant, start="nndsvd" if variant[3] else "random")
    assert not list(problem_faults(problem))
    run = minimum(problem)
    x, value = run.point, run.rows[-1]["objective"]
    assert value == pytest.approx(objective(x), rel=1e-10) == problem.objective(x)
    for index, block in enumerate(x):  # no entry can move downhill
        for step in 1e-4 * np.vstack([np.eye(block.size), -np.eye(block.size)]):
            moved = problem.project(x.replace(index, block + step.reshape(block.shape)))
            assert objective(moved) > value - 1e-8


@pytest.mark.parametrize("penalty", [{"l1": 0}, {"l2": 0}, {}])
def test_the_referee_takes_the_factors_as_they_are(penalty):
    problem, objective, X = posed((9, 7), **penalty)
    W, H = sb.solve(problem, "auto", iterations=300).point
    W, H, L = 2 * W, H / 2, problem.lipschitz(problem.start(np.random.default_rng(0)))
    gradients = (W @ H - X) @ H.T + problem.l2 * W, W.T @ (W @ H - X) + problem.l2 * H
    mappings = [np.minimum(L * U, g + problem.l1) for U, g in zip((W, H), gradients, strict=True)]
    found = problem.measure(x := sb.Blocks([W, H]))
    assert found["objective"] == pytest.approx(objective(x))
    assert found["stationarity"] == pytest.approx(math.hypot(*map(np.linalg.norm, mappings)))
    assert found["stationarity"] > 0.01
    assert found["relative_error"] == pytest.approx(np.linalg.norm(X - W @ H) / np.linalg.norm(X))
    assert problem.measure(problem.rebalanced(x))["stationarity"] < 1e-6 * found["stationarity"]


@pytest.mark.parametrize(
    ("ours", "theirs", "loss"),
    [
        ("hals", "sklearn-cd", "squared"),
        ("mu", "sklearn-mu", "squared"),
        ("mu", "sklearn-mu", "kl"),
    ],
)
def test_scikit_learn_takes_the_same_penalized_steps(ours, theirs, loss):
    problem = posed((9, 7), loss, l1=0.5, l2=0.3)[0]
    one, other = (sb.solve(problem, solver, iterations=10).point for solver in (ours, theirs))
    assert np.vstack([one[0], one[1].T]) == pytest.approx(np.vstack([other[0], other[1].T]))


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        *((name, {}) for name in ("hals", "hals-extrapolated", "mu", "adaptive-bcd", "bcd")),
        *((name, {}) for name in ("ipalm[alpha=0.2,beta=0.1]", "bcd-dr[inner=exact]", "pgd")),
        *((name, {"masked": True}) for name in ("hals", "mu", "bmm-dr[inner=exact]")),
        *((name, {"signed": True}) for name in ("adaptive-bcd", "bmm-dr")),
        *((name, {"signed": True, "l1": 0}) for name in ("als", "tensorly-als")),
        *((name, {"loss": "kl"}) for name in ("mu", "pgd")),
        ("tensorly-hals", {"l2": 0}),
    ],
    ids=str,
)
def test_a_solver_stays_at_the_penalized_minimum(solver, options):
    problem = posed((5, 4, 6), **options)[0]
    best = minimum(problem)
    run = sb.solve(problem, solver, start=best.point, iterations=3)
    assert run.rows[-1]["iteration"] == 3
    assert np.vstack(run.point) == pytest.approx(np.vstack(best.point), abs=1e-5)


@pytest.mark.parametrize("solver", ["hals", "adaptive-bcd", "bcd[inner=exact]", "mu", "auto"])
def test_a_strong_penalty_leaves_zero_factors(solver):
    run = sb.solve(posed((9, 7), l1=1e3, l2=0)[0], solver, iterations=30, tolerance=1e-6)
    assert run.status == "budget"
    assert not any(block.any() for block in run.point)


@pytest.mark.parametrize("option", ["l1=-1", "l2=inf", "start=svd"])
def test_a_wrong_option_is_named(option):
    with pytest.raises(sb.InputError, match=f"wrong {option.partition('=')[0]}="):
        sb.problem(f"nmf-synthetic[{option}]")


def test_a_penalty_takes_away_the_known_optimum():
    assert sb.problem("nmf-synthetic[samples=9,features=9,rank=2,noise=0,l2=0.1]").optimum is None
    assert sb.problem("cp-synthetic[shape=(3,3,3),rank=2,noise=0,l1=0.1]").optimum is None


@pytest.mark.parametrize("shape", [(9, 7), (25, 40)])
@pytest.mark.parametrize("sparse", [False, True])
def test_nndsvd_is_scikit_learns(shape, sparse):
    from sklearn.decomposition._nmf import _initialize_nmf

    problem, _, X = posed(shape, sparse=sparse, start="nndsvd")
    W, H = problem.start(np.random.default_rng())
    expected = _initialize_nmf(X, 2, init="nndsvd", random_state=0)
    assert np.vstack([W, H.T]) == pytest.approx(np.vstack([expected[0], expected[1].T]), abs=1e-4)
    assert problem.fingerprint != posed(shape, sparse=sparse)[0].fingerprint


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.coo_array])
def test_nndsvd_finds_separate_components_of_a_tensor_exactly(store):
    rng = np.random.default_rng(0)
    X = model_of([rng.random((n, 2)) * np.eye(2)[np.arange(n) % 2] for n in (4, 12, 6)])
    problem = sb.problem("cp", data=store(X), rank=2, start="nndsvd")
    assert model_of(problem.start(rng)) == pytest.approx(X)


def test_the_factor_match_score_is_the_best_pairing_whatever_the_scales():
    rng = np.random.default_rng(0)
    planted, fitted = ([rng.random((n, 3)) for n in (4, 5, 6)] for _ in range(2))
    terms = [
        [(T := model_of([U[:, [j]] for U in factors])) / np.linalg.norm(T) for j in range(3)]
        for factors in (planted, fitted)
    ]
    best = max(np.sum(np.array(terms[0]) * order) / 3 for order in permutations(terms[1]))
    assert factor_match_score(planted, fitted) == pytest.approx(best)
    scales = [-2, 3, 1e-9], [-1, 5, 7], [4, 1, 1]
    same = [U[:, [2, 0, 1]] * c for U, c in zip(planted, scales, strict=True)]
    assert factor_match_score(planted, same) == pytest.approx(1)
    assert factor_match_score(planted, [U * [1, 1, 0] for U in same]) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "spec",
    [
        "nmf-synthetic[samples=40,features=30,rank=3,noise=0]",
        "cp-synthetic[shape=(8,7,6),rank=3,noise=0]",
        "cp-counts[shape=(9,8,7),rank=2,events=20000,spread=0.5]",
    ],
)
def test_planted_factors_are_recovered_and_hidden(spec):
    recovery = sb.solve(spec, "auto", iterations=100).trace.recovery
    assert recovery.iloc[0] < 0.9 < 0.99 < recovery.iloc[-1] <= 1
    assert sb.solve(spec, lambda problem, x, rng: iter([problem.planted])).status == "skipped"
