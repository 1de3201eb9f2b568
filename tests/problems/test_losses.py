"""Losses, masks and constraints in every combination, against their formulas written out."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import kl_div

import stepbench as sb
from stepbench.core.backend import NUMPY
from stepbench.problems.factorization import entries
from tests.strict_backend import StrictBackend

SHAPES = {"nmf": (9, 7), "cp": (5, 4, 3)}
KINDS = [("nmf", {}), ("cp", {}), ("cp", {"nonnegative": False})]
KINDS += [(family, {"loss": "kl"}) for family in SHAPES]
FORMS = {"dense": np.asarray, "sparse": scipy.sparse.coo_array}
#: The forms of the data and of its mask.
GIVEN = list(itertools.product(FORMS, [None, *FORMS]))


def counts_and_mask(shape):
    rng = np.random.default_rng(0)
    return rng.poisson(1.5, shape).astype(float), rng.random(shape) < 0.8


def posed(family, data_form="dense", mask_form=None, rank=2, **options):
    data, mask = counts_and_mask(SHAPES[family])
    mask_given = mask_form and FORMS[mask_form](mask)
    problem = sb.problem(family, data=FORMS[data_form](data), mask=mask_given, rank=rank, **options)
    return problem, data, mask | (mask_form is None)


def model_of(problem, x):
    factors = [x[0], x[1].T] if problem.model == "nmf" else x
    operands = itertools.chain(*((U, [mode, 9]) for mode, U in enumerate(factors)))
    return np.einsum(*operands, list(range(len(x))))


def formula(problem, data, mask, x):
    model = model_of(problem, x)
    terms = kl_div(data, model) if problem.loss == "kl" else (data - model) ** 2 / 2
    return terms[mask].sum() + sum(problem.l2 / 2 * (U**2).sum() for U in x)


def assert_follows_the_formula(problem, data, mask):
    rng = np.random.default_rng(1)
    x, direction = problem.start(rng), problem.start(rng) - problem.start(rng)
    value = formula(problem, data, mask, x) + problem.l1 * sum(abs(U).sum() for U in x)
    assert problem.objective(x) == pytest.approx(value, rel=1e-12)
    assert problem.measure(x)["objective"] == pytest.approx(value, rel=1e-12)
    up, down = (formula(problem, data, mask, x + h * direction) for h in (1e-6, -1e-6))
    slope = sum(np.sum(part) for part in problem.gradient(x) * direction)
    assert slope == pytest.approx((up - down) / 2e-6, rel=1e-5)


@pytest.mark.parametrize("given", GIVEN, ids=str)
@pytest.mark.parametrize(("family", "options"), KINDS, ids=str)
@pytest.mark.parametrize("penalty", [{}, {"l1": 0.3, "l2": 0.2}], ids=["plain", "penalized"])
def test_value_and_gradient(family, options, given, penalty):
    assert_follows_the_formula(*posed(family, *given, **options, **penalty))


@pytest.mark.parametrize("loss", ["squared", "kl"])
@pytest.mark.parametrize("shape", [(9, 7), (3, 4, 2, 5)])
def test_a_dense_pass_in_many_tiles(monkeypatch, loss, shape):
    monkeypatch.setattr(entries, "_HOST_TILE", 6)
    monkeypatch.setattr(entries, "_TILE_HEIGHT", 2)
    data, mask = counts_and_mask(shape)
    problem = sb.problem("cp", data=data, mask=mask, rank=2, loss=loss)
    assert_follows_the_formula(problem, data, mask)


@pytest.mark.parametrize(("shape", "rank"), [((300, 200), 2), ((50, 40, 30), 2), ((300, 200), 70)])
def test_kl_on_dense_data_that_is_mostly_zeros(shape, rank):
    data, mask = counts_and_mask(shape)
    data *= data > 2
    problem = sb.problem("cp", data=data, mask=mask, rank=rank, loss="kl")
    assert_follows_the_formula(problem, data, mask)


@pytest.mark.parametrize(("family", "options"), KINDS, ids=str)
def test_lipschitz_bounds_the_hessian(family, options):
    problem = posed(family, "sparse", "sparse", **options)[0]
    x = move = problem.start(np.random.default_rng(0))
    for _ in range(20):  # the power method
        move = (problem.gradient(x + 1e-7 * move) - problem.gradient(x)) / 1e-7
        move = move / (largest := np.sqrt(sum(np.sum(U**2) for U in move)))
    assert largest <= problem.lipschitz(x)


@pytest.mark.parametrize("given", [("dense", "dense"), ("sparse", None), ("sparse", "sparse")])
@pytest.mark.parametrize(("family", "options"), KINDS, ids=str)
@pytest.mark.parametrize(
    "backend",
    [StrictBackend(), pytest.param("cupy", marks=pytest.mark.gpu)],
    ids=["strict", "cupy"],
)
def test_every_form_and_backend_has_the_same_iterates(family, options, given, backend):
    dense = posed(family, "dense", given[1] and "dense", **options)[0]
    problem = posed(family, *given, **options)[0]
    plain = "mu" if problem.loss == "kl" else "hals" if problem.nonnegative else "als"
    for solver, other, where in [
        (plain, dense, "numpy"),
        (plain, dense, backend),
        ("auto", problem, backend),
    ]:
        run = sb.solve(problem, solver, iterations=3, backend=where)
        for ours, theirs in zip(
            run.point, sb.solve(other, solver, iterations=3).point, strict=True
        ):
            assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9, err_msg=run.message)


@pytest.mark.parametrize("entry", [0.0, -1.0])
def test_a_start_of_infinite_loss_is_refused(entry):
    start = np.full((9, 2), entry), np.ones((2, 7))
    with pytest.raises(sb.InputError, match=r"infinite at the .*start"):
        sb.solve(posed("nmf", loss="kl")[0], "mu", start=start)


def test_missing_takes_the_number_nan():
    assert sb.problem("nmf", data=[[1, np.nan], [2, 3]], rank=1, missing=np.nan).masked


@pytest.mark.parametrize("family", SHAPES)
def test_the_imputed_problem_touches_from_above(family):
    problem, rng = posed(family, "dense", "dense", l2=0.1)[0], np.random.default_rng(0)
    x, other = problem.start(rng), problem.start(rng)
    assert problem.imputed(x).objective(x) == pytest.approx(problem.objective(x))
    assert problem.imputed(x).objective(other) > problem.objective(other)


@pytest.mark.parametrize("family", SHAPES)
def test_a_step_of_imputation_scales_the_residual(family):
    problem, data, mask = posed(family, "dense", "dense")
    model = model_of(problem, x := problem.start(np.random.default_rng(0)))
    for step in (1.25, 1.0):
        filled = problem.imputed(x, step).data
        assert_allclose(filled, model + step * mask * (data - model), atol=1e-12)


@pytest.mark.parametrize("penalty", [{}, {"l1": 0.05, "l2": 0.1}], ids=["plain", "penalized"])
@pytest.mark.parametrize(("family", "options"), KINDS, ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_auto_ends_at_a_stationary_point(family, options, penalty, form):
    problem = posed(family, form, form, rank=1 + bool(penalty), **options, **penalty)[0]
    assert sb.solve(problem, "auto", iterations=500, tolerance=1e-6).status == "converged"


@pytest.mark.parametrize("given", GIVEN[1:3] + GIVEN[4:], ids=str)
@pytest.mark.parametrize("family", SHAPES)
def test_a_full_mask_is_no_mask(family, given):
    data, mask = FORMS[given[0]](counts_and_mask(SHAPES[family])[0]), np.ones(SHAPES[family])
    full = sb.problem(family, data=data, rank=2, mask=FORMS[given[1]](mask), missing="nan")
    assert full.fingerprint == sb.problem(family, data=data, rank=2).fingerprint


@pytest.mark.parametrize("given", GIVEN[1:3] + GIVEN[4:], ids=str)
@pytest.mark.parametrize("family", SHAPES)
def test_values_under_the_mask_change_nothing(family, given):
    problem, data, mask = posed(family, *given, loss="kl")
    data[~mask] = np.resize([np.nan, -np.inf, -3.0, 1e300], np.count_nonzero(~mask))
    data, mask = FORMS[given[0]](data), FORMS[given[1]](mask)
    assert sb.problem(family, data=data, mask=mask, rank=2, loss="kl").fingerprint == (
        problem.fingerprint
    )


@pytest.mark.parametrize("form", [*FORMS.values(), pd.DataFrame])
def test_nan_is_missing_only_on_request(form):
    problem, data, mask = posed("nmf", "dense", "dense")
    gappy = form(np.where(mask, data, np.nan))
    assert sb.problem("nmf", data=gappy, rank=2, missing="nan").fingerprint == problem.fingerprint
    with pytest.raises(sb.InputError, match=r"NaN at row .* missing=nan"):
        sb.problem("nmf", data=gappy, rank=2)


@pytest.mark.parametrize("form", FORMS.values())
@pytest.mark.parametrize("family", SHAPES)
def test_a_masked_array_gives_its_mask_and_joins_another(family, form):
    problem, data, mask = posed(family, "dense", "dense")
    is_even = np.indices(mask.shape).sum(axis=0) % 2 == 0
    for given in (
        {"data": np.ma.array(data, mask=~mask)},
        {"data": np.ma.array(data, mask=~mask & is_even), "mask": form(mask | is_even)},
    ):
        assert sb.problem(family, rank=2, **given).fingerprint == problem.fingerprint


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ("data", "data holds a masked entry at row 1, column 0"),
        ("covariates", "covariates holds a masked entry at row 1"),
        ("labels", "missing value at row 1"),
    ],
)
def test_a_problem_with_no_mask_names_the_masked_entry(part, cause):
    given = {"data": np.eye(4), "labels": np.arange(4) % 2, "covariates": np.arange(4.0)}
    given[part] = np.ma.array(given[part])
    given[part][1] = np.ma.masked
    with pytest.raises(sb.InputError, match=cause):
        sb.problem("smf", rank=1, **given)


@pytest.mark.parametrize("given", GIVEN, ids=str)
@pytest.mark.parametrize("family", SHAPES)
def test_a_holdout_is_scored_and_out_of_reach(family, given):
    problem, data, observed = posed(family, *given, loss="kl", holdout=0.25)
    seen = scipy.sparse.coo_array(problem.mask).toarray()
    hidden = observed & ~seen
    assert hidden.sum() == round(0.25 * observed.sum())
    assert_array_equal(scipy.sparse.coo_array(problem.data).toarray(), data * seen)
    assert problem.on(NUMPY).held_out is None
    assert_follows_the_formula(problem, data, seen)
    x = problem.start(np.random.default_rng(0))
    values, model, scores = data[hidden], model_of(problem, x)[hidden], problem.measure(x)
    error = np.linalg.norm(values - model) / np.linalg.norm(values)
    assert scores["holdout_error"] == pytest.approx(error)
    assert scores["holdout_kl"] == pytest.approx(kl_div(values, model).mean())


@pytest.mark.parametrize("mask", [None, "sparse"])
def test_a_holdout_leaves_an_entry_in_every_slice(mask):
    seen = scipy.sparse.coo_array(posed("cp", "dense", mask, holdout=0.99)[0].mask)
    assert [len(set(axis)) for axis in seen.coords] == list(SHAPES["cp"])


def test_a_holdout_finds_the_planted_rank():
    data = sb.problem("nmf-synthetic[samples=60,features=50,rank=3]").data
    problems = {rank: sb.problem("nmf", data=data, rank=rank, holdout=0.3) for rank in (2, 3, 5)}
    runs = {rank: sb.solve(problem, "auto", iterations=40) for rank, problem in problems.items()}
    assert min(runs, key=lambda rank: runs[rank].rows[-1]["holdout_error"]) == 3


def test_duplicate_coordinates_add_up():
    coords = np.array([[0, 1, 0, 1], [1, 0, 1, 1], [0, 1, 0, 0]])
    data = scipy.sparse.coo_array((np.array([200, 2, 100, 4], np.uint8), tuple(coords)))
    mask = scipy.sparse.coo_array((np.ones(4, bool), tuple(coords)))
    for given in (None, mask):
        kept = sb.problem("cp", data=data, mask=given, rank=1).data
        assert sorted(kept.data) == [2, 4, 300]
    assert data.nnz == 4


@pytest.mark.parametrize("options", [{"loss": "kl"}, {"nonnegative": False}, {"holdout": 0.2}])
def test_a_sparse_tensor_costs_its_entries(options):
    # More entries than a 64-bit index can count.
    coords = tuple(np.random.default_rng(mode).permutation(12_000) % 7000 for mode in range(5))
    data = scipy.sparse.coo_array((np.ones(12_000), coords))
    options = options | ({"mask": data} if "holdout" in options else {})
    sb.solve(sb.problem("cp", data=data, rank=2, **options), "auto", iterations=1)
    tracemalloc.start()
    run = sb.solve(sb.problem("cp", data=data, rank=2, **options), "auto", iterations=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run.status == "budget", run.message
    assert peak < 30 * 2**20


def test_kl_is_infinite_where_the_model_misses_a_count():
    problem = sb.problem("nmf", data=[[1.0, 0.0], [2.0, 0.0]], rank=1, loss="kl")
    assert problem.objective((np.array([[1.0], [2.0]]), np.array([[1.0, 0.0]]))) == 0
    assert problem.objective((np.array([[1.0], [0.0]]), np.array([[1.0, 0.0]]))) == np.inf


ONES = np.ones((3, 4))
HUGE = scipy.sparse.eye_array(20_000)
FRAME = pd.DataFrame(ONES, index=list("abc"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"data": ONES - 2 * np.eye(3, 4, 1), "loss": "kl"},
            "negative entry -1 at row 0, column 1",
        ),
        ({"loss": "kl", "nonnegative": False}, "positive model"),
        ({"loss": "poisson"}, "choose from kl, squared"),
        ({"mask": ONES.T}, r"mask has the shape \(4, 3\), but data has \(3, 4\)"),
        ({"mask": ONES / 2}, "mask must be true .* not 0.5"),
        ({"mask": ONES * [[1], [0], [1]]}, "row 1 .* has no observed entry"),
        ({"mask": scipy.sparse.eye_array(3, 4)}, "column 3 .* has no observed entry"),
        ({"data": FRAME * [1, np.nan, 1, 1], "missing": "nan"}, "column 1 .* no observed entry"),
        ({"data": FRAME, "mask": FRAME[::-1]}, "another order"),
        ({"data": ONES * np.inf, "missing": "nan"}, "infinity"),
        ({"holdout": 1}, "holdout=1"),
        ({"holdout": 0.01}, "nothing to score"),
        ({"data": HUGE, "holdout": 0.1}, "limit of 200,000,000; .* sparse mask"),
        ({"data": 0 * ONES, "nonnegative": False}, "no nonzero entry"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.problem("cp", **{"data": ONES, "rank": 1} | options)
