import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from stepbench.core.points import Blocks, inner
from tests.problems.smf_formulas import Dense

MODELS = st.builds(Dense, model=st.sampled_from("wh"), k=st.integers(1, 3), seed=st.integers(0, 99))


@given(MODELS, st.sampled_from([np.asarray, scipy.sparse.csc_array, pd.DataFrame]))
def test_objective_and_gradient_match_the_formulas(dense, form):
    problem, x, rng = dense.problem(form), dense.x, np.random.default_rng(0)
    assert problem.objective(x) == pytest.approx(dense.objective(x), rel=1e-12)
    assert problem.measure(x)["objective"] == pytest.approx(dense.objective(x), rel=1e-12)
    for index in range(4):
        step = (0 * x).replace(index, 1e-5 * rng.normal(size=x[index].shape))
        change = (dense.objective(x + step) - dense.objective(x - step)) / 2
        assert inner(problem.gradient(x), step) == pytest.approx(change, rel=1e-6, abs=1e-11)


def hessian_norm(gradient, at):
    direction = at * 0 + 1
    for _ in range(40):
        direction = direction / inner(direction, direction) ** 0.5
        direction = (gradient(at + 1e-6 * direction) - gradient(at - 1e-6 * direction)) / 2e-6
    return inner(direction, direction) ** 0.5


@pytest.mark.parametrize("model", "wh")
@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize("size", [0.01, 1])
def test_each_constant_bounds_its_hessian(model, k, size):
    dense = Dense(model, k)
    problem, x = dense.problem(), size * dense.x
    for index in range(4):
        block = problem.block(x, index)
        assert hessian_norm(block.gradient, x[index]) <= block.lipschitz * (1 + 1e-6)
    assert hessian_norm(problem.gradient, x) <= problem.lipschitz(x)


@given(MODELS, st.sampled_from([1e-40, 3.0, 1e40]))
def test_rescaling_the_factors_changes_no_measure(dense, c):
    (W, H, beta, Gamma), problem = dense.x, dense.problem()
    scales = np.array([c, 1, 1 / c])[:, None]
    beta = beta / scales if dense.model == "w" else beta * scales
    rescaled = Blocks([W * scales.T, H / scales, beta, Gamma])
    assert problem.measure(rescaled) == pytest.approx(problem.measure(dense.x), rel=1e-9)


def test_huge_logits_and_close_fits_keep_their_digits():
    dense = Dense(ridge=0.0, xi=1e18)
    dense.X = dense.x[0] @ dense.x[1] + 1e-9 * dense.X
    x = dense.x.replace(2, 1e3 * dense.x[2])
    assert dense.problem().objective(x) == pytest.approx(dense.objective(x), rel=1e-6)


@pytest.mark.parametrize("start", ["random", "svd"])
@pytest.mark.parametrize(
    "limits", [{"nonnegative": True}, {"nonnegative": "beta", "bounds": {"W": (-0.1, 0.2)}}]
)
def test_bounds_are_kept_and_judged(start, limits):
    dense = Dense(start=start, **limits)
    problem = dense.problem()
    assert problem.measure(dense.x)["infeasibility"] > 0.1
    for solver in ("pgd", "bcd-dr", "bcd"):
        run = sb.solve(problem, solver, iterations=12)
        assert {row["infeasibility"] for row in run.rows} == {0}
    assert run.point[0].min() == (0 if limits["nonnegative"] is True else -0.1)


def test_stationarity_is_the_gradient_mapping():
    dense = Dense(bounds={"W": (-0.1, 0.2), "Gamma": (None, 0.1)}, nonnegative="H")
    problem = dense.problem()
    x = problem.project(dense.x)
    L = [problem.block(x, index).lipschitz for index in range(4)]
    mapping = (x - problem.project(x - problem.gradient(x) / L)) * L
    assert problem.measure(x)["stationarity"] == pytest.approx(inner(mapping, mapping) ** 0.5)


def test_zero_factors_are_stationary_but_never_converged():
    dense = Dense(xi=1e-6)
    problem = dense.problem()

    def zero_factors(problem, x, rng):
        x = 0 * x
        for _ in range(300):
            block = problem.block(x, 3)
            x = x.replace(3, x[3] - block.gradient(x[3]) / block.lipschitz)
        yield x

    run = sb.solve(problem, zero_factors, tolerance=1e-6)
    assert run.rows[-1]["stationarity"] < 1e-9
    assert run.rows[-1]["objective"] < run.rows[0]["objective"]
    assert run.status == "budget"


def test_units_change_nothing_once_xi_follows_them():
    errors = []
    for unit in (1, 1e-9, 1e9):
        dense = Dense(ridge=0.0, xi=unit**-2.0)
        dense.X *= unit
        errors.append(sb.solve(dense.problem(), "adaptive-bcd", iterations=9).rows[-1]["objective"])
    assert errors == pytest.approx([errors[0]] * 3, rel=1e-9)


def test_the_svd_start_is_the_best_reconstruction():
    dense = Dense(start="svd", n=130, p=110)
    W, H, _, _ = dense.problem().start(np.random.default_rng(0))
    U, S, Vt = np.linalg.svd(dense.X)
    assert np.allclose(W @ H, U[:, :3] * S[:3] @ Vt[:3], rtol=0, atol=1e-6)


def test_the_planted_classifier_is_estimated_better_from_more_samples():
    few, many = (
        sb.solve(f"smf-synthetic[samples={n},start=svd]", "adaptive-bcd", iterations=60).rows[-1]
        for n in (100, 10_000)
    )
    assert many["estimation_error"] < min(0.1, few["estimation_error"] / 3)


def test_the_simulated_corpus_is_sparse_with_rare_positives():
    problem = sb.problem("smf-simulated-text[documents=400,covariates=3,scale=none]")
    assert scipy.sparse.issparse(problem.data)
    assert set(problem.data.sum(axis=1)) == {100}
    assert (problem.labels.mean(), problem.auxiliary.shape) == (0.05, (400, 4))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"labels": [0, 1]}, "2 labels, but data has 6 rows"),
        ({"labels": [1] * 6}, "one class"),
        ({"rank": 0}, "rank=0"),
        ({"rank": 1.5}, "rank=1.5"),
        ({"rank": 5}, "rank=5 exceeds the smaller side of the 6 x 4"),
        ({"rank": 4, "folds": 2}, "rank=4 exceeds the smaller side of the 3 x 4 training"),
        ({"xi": -1}, "xi=-1"),
        ({"xi": np.inf}, "xi=inf"),
        ({"ridge": np.nan}, "ridge=nan"),
        ({"folds": 1}, "folds=1"),
        ({"folds": 3}, "folds=3, but class 'b' has only 2 samples"),
        ({"covariates": np.ones((5, 2))}, "covariates has 5 rows"),
        ({"covariates": [0, 1, np.nan, 0, 0, 0]}, "covariates holds NaN at row 2"),
        ({"nonnegative": "w"}, "unknown block 'w'"),
        ({"bounds": {"H": (1, 0)}}, "lower bound of H"),
        ({"positive": "c"}, "unknown positive class"),
        ({"data": np.ones((6, 4)), "scale": "standard"}, "every feature is constant"),
        ({"data": np.zeros((6, 4))}, "all zero"),
        ({"data": np.eye(50), "labels": np.arange(50) / 7}, "50 values in 50 samples"),
    ],
)
def test_bad_input_is_refused_by_name(change, cause):
    sound = {"data": np.arange(24.0).reshape(6, 4), "labels": list("aabaab"), "rank": 2}
    with pytest.raises(sb.InputError, match=cause):
        sb.problem("smf", **sound | change)


def test_zoo_problems_check_the_options_of_smf():
    with pytest.raises(sb.InputError, match="did you mean 'ridge'"):
        sb.problem("smf-synthetic[rigde=1]")
    with pytest.raises(sb.InputError, match="ridge=-1"):
        sb.problem("smf-synthetic[ridge=-1]")
