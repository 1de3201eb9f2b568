import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from stepbench.problems.manifolds.fixed_rank import dense
from stepbench.problems.spectra import symmetric_with
from tests.instances import instance
from tests.strict_backend import StrictBackend

ZOO = ["eigenspace-synthetic", "completion", "precision", "nearest-psd", "nearest-isospectral"]


def final(problem, solver, iterations, **options):
    run = sb.solve(problem, sb.solver(solver, **options), iterations=iterations)
    return run.trace.iloc[-1]


@pytest.mark.parametrize(
    ("solver", "ceiling"), [("rgd", 500), ("inexact-rgd", 500), ("rgd-bb", 70)]
)
@pytest.mark.parametrize("name", ZOO)
def test_each_solver_reaches_each_known_optimum(name, solver, ceiling):
    problem = sb.problem(name)
    run = sb.solve(problem, solver, iterations=ceiling, tolerance=1e-8)
    assert run.status == "converged"
    assert run.trace.objective.iloc[-1] == pytest.approx(problem.optimum, rel=1e-12, abs=1e-14)


def test_rgd_follows_its_formula():
    problem = instance("eigenspace-synthetic")
    X = start = problem.start(np.random.default_rng(0))
    for _ in range(10):
        G = -problem.data @ X
        X, _ = scipy.linalg.polar(X - 0.3 * (G - X @ (X.T @ G + G.T @ X) / 2))
    run = sb.solve(problem, "rgd[step=0.3]", start=start, iterations=10)
    np.testing.assert_allclose(run.point, X, atol=1e-12)


def test_inexact_rgd_with_no_errors_is_rgd():
    exact = "inexact-rgd[relative_error=0,exact_retraction=true]"
    first, second = (sb.solve(instance("precision"), s, iterations=5).point for s in ("rgd", exact))
    np.testing.assert_array_equal(first, second)


def test_an_opposing_error_of_half_the_gradient_halves_the_step():
    opposed = "inexact-rgd[step=0.2,relative_error=0.5,direction=opposing,exact_retraction=true]"
    runs = (sb.solve(instance("precision"), s, iterations=5) for s in ("rgd[step=0.1]", opposed))
    np.testing.assert_allclose(*(run.point for run in runs), atol=1e-13)


def test_errors_are_harmless_only_if_they_shrink():
    problem = sb.problem("eigenspace-synthetic[size=60]")
    assert final(problem, "inexact-rgd", 80, relative_error=0.9).stationarity < 1e-6
    assert final(problem, "inexact-rgd", 1200, error=1, decay=2).stationarity < 1e-6
    assert 2e-3 < final(problem, "inexact-rgd", 300, error=0.01, decay=0).stationarity < 2e-2


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("solver", ["rgd", "rgd-bb", "pgd"])
def test_units_do_not_matter(solver, unit):
    data = instance("eigenspace-sparse").data
    plain, scaled = (
        final(sb.problem("eigenspace", data=scale * data, rank=2), solver, 6).objective / scale
        for scale in (1, unit)
    )
    assert scaled == pytest.approx(plain, rel=1e-6)


def test_barzilai_borwein_goes_on_after_values_have_run_out_of_digits():
    assert final("eigenspace-synthetic[spectrum=power]", "rgd-bb", 300).stationarity < 1e-13


@pytest.mark.parametrize("solver", ["pymanopt-sd", "pymanopt-cg", "pymanopt-tr"])
@pytest.mark.parametrize("label", ZOO[:4])
def test_pymanopt_agrees_on_each_optimum(label, solver):
    problem = instance(label)
    run = sb.solve(problem, solver, iterations=400, tolerance=1e-6)
    if solver == "pymanopt-tr" and label in ZOO[2:]:
        assert "riemannian_hessian_product" in run.message
    else:
        assert run.trace.objective.iloc[-1] == pytest.approx(problem.optimum, abs=1e-9)


@pytest.mark.parametrize("solver", ["pymanopt-sd", "pymanopt-cg"])
def test_an_iteration_of_pymanopt_is_one_step(solver):
    objective = sb.solve(instance("completion"), solver, iterations=3).trace.objective
    assert (np.diff(objective) < 0).all()


def test_preconditioning_saves_iterations_on_a_decaying_spectrum():
    problem = sb.problem("eigenspace-synthetic[size=100,rank=15,spectrum=power]")
    plain, scaled = (
        sb.solve(problem, sb.solver("rgd-bb", precondition=on), tolerance=1e-7).trace.iloc[-1]
        for on in (False, True)
    )
    assert scaled.objective == pytest.approx(problem.optimum, rel=1e-10)
    assert scaled.iteration < plain.iteration / 2


@given(seed=st.integers(0, 10**6), size=st.integers(3, 70), unit=st.sampled_from([1e-50, 1, 1e50]))
def test_lanczos_finds_the_leading_eigenspace_with_every_repeated_eigenvalue(seed, size, unit):
    rng = np.random.default_rng(seed)
    spectrum = unit * np.append(9, rng.integers(-9, 10, size - 1))
    problem = sb.problem("eigenspace", data=symmetric_with(spectrum, rng), rank=size // 3)
    run = sb.solve(problem, "lanczos", iterations=40)
    assert run.status == "budget"
    assert run.trace.objective.iloc[-1] == pytest.approx(problem.optimum, rel=1e-12)


def test_lanczos_finds_copies_that_rounding_never_brings_in():
    data = scipy.sparse.diags_array(np.append([2.0, 2, 2], np.linspace(0, 1, 300)))
    start = np.linalg.qr(np.vander(np.arange(303.0).clip(2), 3))[0]  # alike in the first rows
    run = sb.solve(sb.problem("eigenspace", data=data, rank=3), "lanczos", start=start)
    assert run.trace.objective.iloc[-1] == pytest.approx(-3)


def test_lanczos_gives_the_best_subspace_of_its_krylov_space():
    problem = sb.problem("eigenspace-synthetic[size=43,rank=2,spectrum=even]")
    A, start = problem.data, problem.start(np.random.default_rng(0))
    basis = scipy.linalg.orth(
        np.column_stack([np.linalg.matrix_power(A, n) @ start.sum(axis=1) for n in range(5)])
    )
    run = sb.solve(problem, "lanczos[products=3]", start=start, iterations=1)
    best = -np.linalg.eigvalsh(basis.T @ A @ basis)[-2:].sum() / 2
    assert run.trace.objective.iloc[-1] == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("relaxation", [1, 1.5])
def test_als_fits_each_row_by_least_squares(relaxation):
    problem = sb.problem("completion[rows=30,columns=20,rank=3,observed=0.7]")
    (U, s, V), data = problem.start(None), problem.data.toarray()

    def refit(factor, other, rows):
        best = [np.linalg.lstsq(other[row != 0], row[row != 0])[0] for row in rows]
        return factor + relaxation * (best - factor)

    left = refit(U * s, V, data)
    run = sb.solve(problem, sb.solver("als-relaxed", relaxation=relaxation, ridge=0), iterations=1)
    # They differ by the proximal term.
    np.testing.assert_allclose(dense(run.point), left @ refit(V, left, data.T).T, atol=1e-4)


@pytest.mark.parametrize(
    "options", ["rank=1", "conditioning=100", "rows=600,columns=600,observed=0.04,data_seed=1"]
)
def test_als_recovers_the_planted_matrix(options):
    assert final(f"completion[{options}]", "als-relaxed", 50).relative_error < 1e-8


def test_als_stays_finite_where_a_row_has_no_entries():
    problem = sb.problem("completion[rows=200,columns=6,rank=2,observed=0.4]")
    assert not problem.data.count_nonzero(axis=1).all()
    objective = sb.solve(problem, "als-relaxed", iterations=50).trace.objective
    assert objective.iloc[-1] < 0.01 * objective[0]


@pytest.mark.parametrize(
    ("name", "solver"),
    [(name, solver) for name in ZOO for solver in ("rgd", "rgd-bb")]
    + [(ZOO[0], "lanczos"), (ZOO[1], "als-relaxed")],
)
def test_a_long_run_in_float32_stays_on_the_manifold(name, solver):
    problem = instance(name)
    run = sb.solve(problem, solver, iterations=1000, dtype="float32")
    assert run.status == "budget"
    assert run.trace.objective.iloc[-1] == pytest.approx(problem.optimum, abs=1e-6)


def test_als_refuses_a_high_rank():
    run = sb.solve("completion[rows=70,columns=70,rank=65,observed=1]", "als-relaxed")
    assert run.status == "skipped"
    assert "up to 64" in run.message


@pytest.mark.parametrize(
    ("spec", "solver"),
    [
        ("eigenspace-synthetic[size=4,rank=3]", "rgd[step=1e4]"),
        ("eigenspace-synthetic[size=60,spectrum=even]", "lanczos"),
        ("nearest-isospectral", "inexact-rgd[step=0.7]"),
        ("nearest-isospectral", "inexact-rgd[step=3]"),
    ],
)
def test_long_steps_and_restarts_are_alike_on_a_device(spec, solver):
    host, device = (
        sb.solve(spec, solver, iterations=3, backend=backend)
        for backend in ("numpy", StrictBackend())
    )
    assert device.trace.infeasibility.max() < 1e-13
    np.testing.assert_allclose(device.point, host.point, atol=1e-3 if "1e4" in solver else 1e-11)
