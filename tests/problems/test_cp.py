import numpy as np
import pytest
import scipy.sparse
import tensorly
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from stepbench.core.points import Blocks


def full(factors):
    return tensorly.cp_to_tensor((None, list(factors)))


def draw(shape, rank, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random(shape), Blocks([rng.random((size, rank)) for size in shape])


@given(
    st.sampled_from([(5, 4), (7, 6, 8), (2, 9, 3), (3, 1, 4), (4, 3, 5, 2), (2, 3, 2, 3, 2)]),
    st.integers(1, 2),
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=4, max_size=12),
)
def test_blocks_are_right_in_any_order_and_after_changes_in_place(shape, rank, moves):
    data, x = draw(shape, rank)
    problem = sb.problem("cp", data=data, rank=rank)
    for asked, changed in moves:
        mode = asked % len(x)
        expected = tensorly.unfold(full(x) - data, mode) @ tensorly.tenalg.khatri_rao(
            list(x), skip_matrix=mode
        )
        block = problem.block(x, mode)
        assert block.gradient(x[mode]) == pytest.approx(expected, rel=1e-9, abs=1e-12)
        block.cross[:] = np.nan
        x[changed % len(x)][0] *= 1.5
    assert problem.objective(x) == pytest.approx(np.sum((full(x) - data) ** 2) / 2)


def test_a_near_exact_fit_keeps_its_digits():
    noise, x = draw((6, 5, 4, 3), 2)
    problem = sb.problem("cp", data=full(x) + 1e-9 * noise, rank=2)
    assert problem.objective(x) / 1e-18 == pytest.approx(np.sum(noise**2) / 2, rel=1e-5)


def test_order_two_is_nmf():
    data, (W, V) = draw((9, 7), 3)
    as_cp = sb.solve(sb.problem("cp", data=data, rank=3), "hals", start=(W, V), iterations=9)
    as_nmf = sb.solve(sb.problem("nmf", data=data, rank=3), "hals", start=(W, V.T), iterations=9)
    assert as_cp.point[1] == pytest.approx(as_nmf.point[1].T)


@pytest.mark.parametrize("shape", [(9, 8, 7), (5, 4, 3, 4)])
def test_mu_follows_tensorly(shape):
    problem = sb.problem("cp", data=draw(shape, 2)[0], rank=2)
    ours, theirs = (sb.solve(problem, s, iterations=10).point for s in ("mu", "tensorly-mu"))
    assert full(ours) == pytest.approx(full(theirs), rel=1e-9)


@pytest.mark.parametrize("solver", ["hals", "hals-extrapolated", "tensorly-hals", "bcd"])
def test_a_planted_tensor_is_recovered(solver):
    problem = sb.problem("cp-synthetic[shape=(12,10,8),rank=2,noise=0,density=0.6]")
    runs = [sb.solve(problem, solver, seed=seed, iterations=25) for seed in range(5)]
    assert np.median([run.rows[-1]["relative_error"] for run in runs]) < 1e-4  # local minima exist


@pytest.mark.parametrize("solver", ["mu", "hals", "hals-extrapolated", "adaptive-bcd", "bmm-dr"])
def test_spare_components_stay_finite_and_units_do_not_matter(solver):
    data = np.zeros((3, 3, 3))
    data[0, 0, 0], data[1, 2, 0] = 1, 2
    runs = [
        sb.solve(sb.problem("cp", data=unit * data, rank=5), solver, iterations=4)
        for unit in (1, 1e-9, 1e9)
    ]
    assert {run.status for run in runs} == {"budget"}
    errors = [run.rows[-1]["relative_error"] for run in runs]
    assert errors == pytest.approx([errors[0]] * 3, abs=1e-7)


@pytest.mark.parametrize(
    ("data", "rank", "cause"),
    [
        (np.ones(4), 1, "two or more modes"),
        (np.ones((2, 0, 2)), 1, "none empty"),
        (np.ones((2, 3, 4)), 7, "rank=7 exceeds 6"),
        (np.ones((2, 3, 4)), 0, "rank=0"),
        (np.full((2, 2, 2), np.nan), 1, r"NaN at index \(0, 0, 0\)"),
        (scipy.sparse.coo_array(np.ones(3)), 1, "two or more modes"),
    ],
)
def test_bad_input_is_refused(data, rank, cause):
    with pytest.raises(sb.InputError, match=cause):
        sb.problem("cp", data=data, rank=rank)


def test_the_flat_problem_has_two_starts():
    raw, rescaled = (sb.problem("nmf-flat", start=start) for start in ("raw", "rescaled"))
    (W, H), (V, G) = (problem.start(np.random.default_rng(0)) for problem in (raw, rescaled))
    assert W.max() == pytest.approx(1, abs=0.02)
    scale = np.sqrt(np.sum(raw.data * (W @ H)) / np.sum((W @ H) ** 2))
    assert np.allclose(V, scale * W)
    assert np.allclose(G, scale * H)
    singular = np.linalg.svd(raw.data, compute_uv=False)
    assert 1e-9 < singular[1] / singular[0] < 1e-6
