import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, rosen, rosen_der, rosen_hess

import stepbench as sb


def bowl(**changes):
    options = {"objective": lambda x: x @ x / 2, "gradient": lambda x: x, "start": [1.0, 2.0, 3.0]}
    return sb.problem("function", **options | changes)


def test_a_wrong_gradient_is_named_with_its_entry():
    with pytest.raises(sb.InputError, match=r"gradient is wrong.*entry 1"):
        bowl(gradient=lambda x: x * [1, 1.01, 1])
    assert bowl(gradient=lambda x: 2 * x, check=False)


@pytest.mark.parametrize(
    "changes",
    [
        {"gradient": lambda x: 2 * x, "start": np.zeros(3)},
        {"gradient": lambda x: -x, "start": np.ones(500)},
        {"gradient": lambda x: x * (np.arange(200) != 150), "start": np.ones(200)},
        {"gradient": np.zeros_like},
        {"objective": lambda x: x[0] ** 2 / 2},
    ],
)
def test_the_check_sees_errors_that_hide(changes):
    with pytest.raises(sb.InputError, match="gradient is wrong"):
        bowl(**changes)


def test_a_wrong_hessian_is_named():
    with pytest.raises(sb.InputError, match="hessian is wrong"):
        bowl(hessian=lambda x: np.diag([1, 1, 2]))


@given(
    seed=st.integers(0, 10**6),
    size=st.sampled_from([2, 5, 40]),
    unit=st.sampled_from([1e-9, 1.0, 1e9]),
    offset=st.sampled_from([0.0, 1e12]),
    stretch=st.sampled_from([1e-6, 1.0, 1e6]),
)
def test_right_derivatives_pass_in_any_units(seed, size, unit, offset, stretch):
    assert bowl(
        objective=lambda x: unit * rosen(x * stretch) + offset,
        gradient=lambda x: unit * stretch * rosen_der(x * stretch),
        hessian=lambda x: unit * stretch**2 * rosen_hess(x * stretch),
        start=np.random.default_rng(seed).standard_normal(size) / stretch,
    )


def test_kinks_and_single_precision_pass():
    assert bowl(objective=lambda x: np.abs(x).sum(), gradient=np.sign, start=np.zeros(3))
    assert bowl(objective=lambda x: np.float32(x @ x / 2 + 100))


@pytest.mark.parametrize("solver", ["pgd", "pgd-backtracking", "scipy-lbfgs"])
@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"objective": lambda x: np.nan}, "diverged", "objective returned NaN"),
        ({"gradient": lambda x: x if x[0] > 0.9 else x * np.nan}, "diverged", "gradient returned"),
        ({"gradient": lambda x: x[:2]}, "error", "gradient returned shape (2,); expected (3,)"),
        ({"objective": lambda x: x}, "error", "objective returned shape (3,)"),
        ({"objective": lambda x: None}, "error", "objective returned NoneType"),
    ],
)
def test_a_bad_answer_ends_the_run_with_its_cause(solver, changes, status, cause):
    run = sb.solve(bowl(**changes), solver)
    assert run.status == status
    assert cause in run.message


def test_a_line_search_retreats_from_infinity():
    problem = bowl(
        objective=lambda x: np.sum(x - np.log(x)) if x.min() > 0 else np.inf,
        gradient=lambda x: 1 - 1 / x,
        hessian=lambda x: scipy.sparse.diags_array(x**-2),
    )
    for solver in ["pgd-backtracking", "trust-region", "levenberg-marquardt", "rlqn"]:
        np.testing.assert_allclose(sb.solve(problem, solver).point, 1, rtol=1e-6)


def test_functions_that_reuse_their_arrays_do_no_harm():
    buffer = np.empty(3)

    def gradient(x):
        buffer[:], x[:] = x * [1, 2, 3], np.nan
        return buffer

    problem = bowl(objective=lambda x: x @ (x * [1, 2, 3]) / 2, gradient=gradient)
    assert sb.solve(problem, "pgd-adaptive", tolerance=1e-8).status == "converged"


@pytest.mark.parametrize(
    "bounds", [[(2, None), (None, None), (-1, 1)], Bounds([2, -np.inf, -1], [np.inf, np.inf, 1])]
)
def test_an_infeasible_start_is_projected_and_the_run_says_so(bounds):
    run = sb.solve(bowl(bounds=bounds), "pgd", tolerance=1e-10)
    assert (run.status, run.trace.objective[0]) == ("converged", 4.5)
    assert "projected" in run.message
    np.testing.assert_allclose(run.point, [2, 0, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bounds": [(0, 1)] * 2}, "3 .low, high. pairs"),
        ({"bounds": [(0, 1), (2, 1), (0, 1)]}, r"bounds\[1\]"),
        ({"start": [1, np.nan]}, "index 1"),
        ({"start": np.ones((2, 2))}, "vector"),
        ({"gradient": 3}, "gradient must be a function"),
    ],
)
def test_bad_input_is_refused(changes, cause):
    with pytest.raises(sb.InputError, match=cause):
        bowl(**changes)


def test_an_edit_to_the_function_changes_the_fingerprint():
    edited = bowl(objective=lambda x: x @ x / 2 + (x[0] > 50))
    assert bowl().fingerprint == bowl().fingerprint != edited.fingerprint


def test_functions_travel_to_workers(tmp_path):
    problems = [bowl(label="good"), bowl(gradient=lambda x: x[:2], label="bad")]
    runs = sb.run(problems, ["pgd", "newton"], seeds=1, iterations=60, out=tmp_path).runs
    runs = runs.set_index(["problem", "solver"])
    assert runs.objective["good", "pgd"] < 1e-20
    assert "needs `hessian`" in runs.message["good", "newton"]
    assert "gradient returned shape" in runs.message["bad", "pgd"]
