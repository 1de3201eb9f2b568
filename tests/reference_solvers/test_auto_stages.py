"""The methods that only `auto` runs, each alone: what follows them would hide their faults."""

from itertools import islice, pairwise

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.special import expit

import stepbench as sb
from stepbench.problems.smooth.least_squares import LeastSquares
from stepbench.problems.spectra import symmetric_with
from stepbench.reference_solvers.automatic.compression import Compressed, modes_to_compress
from stepbench.reference_solvers.automatic.linear_system import solve_system
from stepbench.reference_solvers.automatic.passes import there_and_back
from stepbench.reference_solvers.automatic.quasi_newton import sampled_newton
from stepbench.reference_solvers.automatic.rough_factors import fused_hals


def values(method, problem, start=None, most=200):
    rng = np.random.default_rng(0)
    start = problem.start(rng) if start is None else start
    return [problem.objective(x) for x in (start, *islice(method(problem, start, rng), most))]


@pytest.mark.parametrize("shape", [(1, 1), (67, 3), (9, 1500)])
@pytest.mark.parametrize("unit", [0.1, 300])
def test_one_pass_gives_the_logistic_loss_and_its_derivatives(shape, unit):
    rng = np.random.default_rng(0)
    A, v, out = rng.normal(size=shape), unit * rng.normal(size=shape[1]), np.empty(shape[0])
    for labels in (uneven := rng.normal(size=len(A)), np.sign(uneven)):
        value, gradient = there_and_back(A, v, labels, out)
        margins = np.sign(labels) * (A @ v)
        assert value == pytest.approx(abs(labels) @ np.logaddexp(0, -margins), 1e-13)
        assert_allclose(gradient, -labels * expit(-margins) @ A, atol=1e-12)
        assert_allclose(out, abs(labels) * expit(margins) * expit(-margins), atol=1e-13)


@pytest.mark.parametrize("shape", [(12, 7), (300, 160), (160, 300)])
@pytest.mark.parametrize(
    "spectrum",
    ["geometric", "cluster,conditioning=1e8", "power,conditioning=1e10", "power,conditioning=1e4",
     "even,conditioning=3"],
)  # fmt: skip
def test_least_squares_is_solved_at_any_rank(shape, spectrum):
    problem = sb.problem(
        "least-squares[samples={},features={},rank=5,spectrum={}]".format(*shape, spectrum)
    )
    for start in (None, np.ones(shape[1])):
        found = values(solve_system, problem, start)
        assert found[-1] <= 1e-10 * found[0]


def test_equations_that_a_sample_misses_and_those_that_conflict():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 200)) / 400
    data[:5] = np.eye(5, 200) / 9
    for response in (data @ rng.normal(size=200), rng.normal(size=400)):
        problem = LeastSquares(name="own", size=200, data=data, response=response, optimum=None)
        least = problem.objective(np.linalg.lstsq(data, response)[0])
        assert sb.solve(problem, "auto").rows[-1]["objective"] == pytest.approx(least, 1e-9, 1e-18)


@pytest.mark.parametrize(
    ("rows", "rank", "columns", "units"),
    [(9000, 4, 4, 0), (300, 20, 20, 4), (300, 6, 120, 0), (40, 90, 90, 0)],
    ids=["tall", "uneven units", "low rank", "wide"],
)
def test_sampled_newton_descends_to_the_minimum(rows, rank, columns, units):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    labels, data = data[:, 0] > rng.logistic(size=rows), data * np.logspace(0, units, columns)
    problem = sb.problem("logistic", data=data, labels=labels, ridge=1e-4)
    found = values(sampled_newton, problem)
    assert all(new <= old + 1e-14 for old, new in pairwise(found))
    least = sb.solve(problem, "trust-region", iterations=200).rows[-1]["objective"]
    assert found[-1] == pytest.approx(least, abs=1e-10)


@pytest.mark.parametrize("trouble", ["rare features", "huge rows"])
def test_what_samples_miss_is_left_to_newtons_method_in_time(trouble):
    rng = np.random.default_rng(1)
    data = rng.normal(size=(12_000, 10) if trouble == "rare features" else (600, 200))
    labels = data[:, 0] > rng.logistic(size=len(data))
    if trouble == "rare features":
        data[:, 1:] *= 30 * (rng.random((len(data), 9)) < 5e-4)
    else:
        data *= rng.standard_cauchy((len(data), 1)) ** 2
    problem = sb.problem("logistic", data=data, labels=labels, ridge=1e-6)
    ours, newtons = (sb.solve(problem, s, iterations=70) for s in ("auto", "newton-cg-rpcholesky"))
    assert ours.rows[-1]["objective"] <= newtons.rows[-1]["objective"] * (1 + 1e-9)


@pytest.mark.parametrize("ridge", [0, 1e-20])
@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_a_huge_offset_does_not_hide_the_minimum(storage, ridge):
    rng = np.random.default_rng(0)
    plain = np.column_stack([np.ones(200), rng.normal(size=(200, 5))])
    labels = plain[:, 1] > rng.logistic(size=200)
    # The same models in other coordinates, with a column twice and one of zeros.
    data = np.column_stack([1e8 * plain[:, 0], plain[:, [1, 1, 2, 3, 4, 5]] + 1e8, np.zeros(200)])
    least = sb.solve(sb.problem("logistic", data=plain, labels=labels, ridge=0), "newton")
    problem = sb.problem("logistic", data=storage(data), labels=labels, ridge=ridge)
    run = sb.solve(problem, "auto")
    assert run.rows[-1]["objective"] == pytest.approx(least.rows[-1]["objective"], abs=1e-7)
    assert "huge offset" in problem.details()["caption"]
    for harmless in (plain[:, [0, 0, 1]], data[:, 1:2], np.tril(plain, -1)):
        assert not sb.problem("logistic", data=storage(harmless), labels=labels).has_huge_offset


@pytest.mark.parametrize(("ridge", "first"), [(1e-2, "miso-mu;"), (1e-4, "miso-mu-extrapolated;")])
def test_sparse_logistic_regression_begins_with_miso(ridge, first):
    problem = sb.problem("logistic-synthetic[samples=200,features=80,density=0.1]", ridge=ridge)
    run = sb.solve(problem, "auto", iterations=100)
    assert run.message.startswith(f"used {first}")
    assert run.rows[-1]["stationarity"] < 1e-9 * run.rows[0]["stationarity"]


def planted(shape, rank, density=1.0):
    rng = np.random.default_rng(1)
    factors = [rng.random((n, rank)) * (rng.random((n, rank)) < density) for n in shape]
    modes = "ijkl"[: len(shape)]
    return np.einsum(",".join(f"{m}r" for m in modes) + "->" + modes, *factors), factors


@pytest.mark.parametrize(
    ("shape", "form"),
    [((900, 500), np.asarray), ((500, 900), scipy.sparse.csr_array), ((90, 5, 1000), np.asarray)],
)
def test_a_compressed_copy_of_data_of_low_rank_has_its_products(shape, form):
    data, factors = planted(shape, 3)
    problem = sb.problem("cp", data=form(data), rank=3)
    data, cross = problem.data.astype(np.float32), problem.cross_of(problem.data)
    modes, rng = modes_to_compress(data, 3, problem.nonzeros), np.random.default_rng(0)
    assert modes
    small = Compressed(data, problem.cross_of(data), modes, 3, rng, problem.cross_of)
    for mode in [*range(len(shape)), 0]:
        product = small.cross([U.astype(np.float32) for U in factors], mode)
        assert_allclose(product, cross(factors, mode), rtol=2e-3)
        factors[mode] = rng.random(factors[mode].shape)


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize(("name", "shape"), [("nmf", (700, 600)), ("cp", (30, 40, 50))])
def test_rough_copies_cost_no_accuracy_in_any_units(name, shape, unit):
    problem = sb.problem(name, data=unit * planted(shape, 2, 0.8)[0], rank=2)
    run = sb.solve(problem, "auto", iterations=90)
    assert run.rows[-1]["relative_error"] < 1e-9


@pytest.mark.parametrize(("name", "shape"), [("nmf", (300, 40)), ("cp", (9, 7, 6, 5))])
def test_in_float64_the_fused_updates_are_those_of_hals_extrapolated(name, shape):
    problem = sb.problem(name, data=planted(shape, 6)[0], rank=4)
    start = problem.start(np.random.default_rng(0))
    plain = sb.solve(problem, "hals-extrapolated", start=start, iterations=25).rows[-1]
    assert values(fused_hals, problem, start, 25)[-1] == pytest.approx(plain["objective"], 1e-7)


def test_a_good_start_is_not_spoiled_by_rough_copies():
    data = planted((700, 600), 30, 0.5)[0]
    problem = sb.problem("nmf", data=data, rank=2)
    start = sb.solve(problem, "hals-extrapolated", iterations=60).point
    first, *later = sb.solve(problem, "auto", start=start, iterations=5).trace.objective
    assert max(later) <= first * (1 + 1e-9)


@pytest.mark.parametrize("top", [[3, 2.5, 2], [2, 2, 2], [2, 0, 0]])
def test_an_eigenspace_from_float32_ends_with_all_digits(top):
    rng, rest = np.random.default_rng(0), np.linspace(top[-1] / 2, 0, 350)
    problem = sb.problem("eigenspace", data=symmetric_with(np.append(top, rest), rng), rank=3)
    last = sb.solve(problem, "auto", iterations=40).rows[-1]
    assert last["objective"] == pytest.approx(-sum(top) / 2, 1e-13)
    assert max(last["stationarity"], last["infeasibility"]) < 1e-11
