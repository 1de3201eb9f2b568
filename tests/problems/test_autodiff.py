"""`function[autodiff=...]`, against SciPy's derivatives of Rosenbrock's function."""

import sys

import cloudpickle
import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

import stepbench as sb

X = np.random.default_rng(0).normal(size=4)


def valley(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


@pytest.fixture(params=["torch", "jax"])
def posed(request):
    pytest.importorskip(request.param)
    spec = f"function[autodiff={request.param}]"
    return lambda objective, **options: sb.problem(spec, objective=objective, start=X, **options)


def test_every_derivative_is_right_to_float64(posed):
    problem, hessian = posed(valley), rosen_hess(X)
    value, gradient = problem.value_and_gradient(X)
    pairs = [
        ([problem.objective(X), value], rosen(X)),
        ([problem.gradient(X), gradient], rosen_der(X)),
        (problem.hessian_product(X, X**2), hessian @ X**2),
        (problem.hessian(X), hessian),
        (problem.hessian_diagonal(X), hessian.diagonal()),
        (problem.hessian(2 * X), rosen_hess(2 * X)),
    ]
    for ours, theirs in pairs:
        assert np.allclose(ours, theirs, rtol=1e-13, atol=1e-13)
    run = sb.solve(problem, "trust-region", tolerance=1e-10)
    assert run.status == "converged"
    assert run.rows[-1]["hessian_products"] > 0
    assert cloudpickle.loads(cloudpickle.dumps(problem)).fingerprint == problem.fingerprint


def test_an_objective_may_branch_and_be_linear(posed):
    problem = posed(lambda x: x.sum() if x[0] > -9 else valley(x), bounds=[(-1, 1)] * 4)
    assert posed(lambda x: x @ x if x[0] > 0 else np.inf).objective(-X) == np.inf
    assert not problem.hessian_product(X, X).any()
    assert problem.gradient(X - 20) == pytest.approx(rosen_der(X - 20))


def test_bad_input_is_named(posed):
    with pytest.raises(sb.InputError, match=r"cannot differentiate.*\(4,\)"):
        posed(lambda x: x**2)
    with pytest.raises(sb.InputError, match="cannot differentiate"):
        posed(lambda x: np.sin(x).sum())
    with pytest.raises(sb.InputError, match="leave out yours"):
        posed(valley, gradient=rosen_der)


def test_torch_takes_float32_constants_but_no_detached_term():
    torch = pytest.importorskip("torch")
    matrix, options = torch.ones(2, 4), {"autodiff": "torch", "start": torch.tensor(X)}
    problem = sb.problem("function", objective=lambda x: (matrix @ x).square().sum(), **options)
    assert problem.objective(X) == pytest.approx(2 * X.sum() ** 2, rel=1e-14)
    with pytest.raises(sb.InputError, match="gradient is wrong"):
        sb.problem("function", objective=lambda x: x @ x.detach(), **options)
    with pytest.raises(sb.InputError, match="detached"):
        sb.problem("function", objective=lambda x: (x @ x).detach(), check=False, **options)


def test_a_worker_keeps_the_float64_arrays_of_a_jax_objective():
    jax = pytest.importorskip("jax")
    before = jax.config.jax_enable_x64
    try:
        jax.config.update("jax_enable_x64", True)
        slope = jax.numpy.asarray(X)
        problem = sb.problem("function[autodiff=jax]", objective=lambda x: slope @ x, start=X)
        sent = cloudpickle.dumps(problem)
        jax.config.update("jax_enable_x64", False)
        assert np.array_equal(cloudpickle.loads(sent).gradient(X), X)
    finally:
        jax.config.update("jax_enable_x64", before)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_without_the_library_the_message_says_what_to_install(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(sb.InputError, match=rf"pip install 'stepbench\[{library}\]'"):
        sb.problem("function", objective=valley, start=X, autodiff=library)
    if library == "torch":
        with pytest.raises(sb.InputError, match=r"pip install 'stepbench\[torch\]'"):
            sb.problem("torch", model=list, loss=sum, data=[[1]], labels=[1])
