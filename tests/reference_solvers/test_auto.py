"""`auto` against known answers and against the other solvers, on the zoo and on users' problems."""

from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.datasets import load_breast_cancer

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.kernels.lbfgs import lbfgs
from stepbench.problems.factorization.nmf import NMF
from tests.instances import LABELS, instance

# These have no minimizer: a tail, or classes that can be separated.
ENDLESS = ("tail", "smf-")


@pytest.mark.parametrize("label", LABELS)
def test_it_stays_feasible_and_ends_at_a_stationary_point(label):
    problem = instance(label)
    run = sb.solve(problem, "auto", iterations=60 if label.startswith(ENDLESS) else 600)
    first, last = run.rows[0], run.rows[-1]
    assert run.status == "budget", run.message
    assert run.trace.infeasibility.max() <= 1e-9
    assert last["objective"] < first["objective"]
    if problem.optimum is not None:
        assert last["objective"] - problem.optimum <= 1e-9 * (first["objective"] - problem.optimum)
    if not label.startswith(ENDLESS):
        assert last["stationarity"] <= 1e-6 * first["stationarity"]


@pytest.mark.parametrize(
    ("label", "methods"),
    [
        ("nmf-synthetic", "used hals-extrapolated"),
        ("eigenspace-sparse", "used lanczos"),
        ("completion", "used als-relaxed; then rgd-bb; then L-BFGS"),
        ("logistic", "used miso-mu; then newton-cg-rpcholesky; then L-BFGS"),
        ("rosenbrock", "used trust-region; then L-BFGS"),
        ("simplex-quadratic", "used L-BFGS"),
    ],
)
def test_the_run_says_what_it_used(label, methods):
    assert sb.solve(instance(label), "auto", iterations=300).message.startswith(methods)


def test_it_stops_once_nothing_is_left():
    assert sb.solve("box-quadratic[size=8]", "auto", iterations=10**9).rows[-1]["iteration"] < 500


@pytest.mark.parametrize("fold", [0, 1, 2])
def test_it_ends_as_low_as_lbfgs_on_the_cancer_data(fold):
    def end(solver):
        trial = prepare("smf-cancer[folds=5]", solver, seed=fold)
        return trial.problem.objective(trial.after(400).point)

    ours, theirs, blockwise = map(end, ["auto", "scipy-lbfgs", "adaptive-bcd"])
    assert ours <= theirs * (1 + 1e-9)
    assert theirs < blockwise


def test_it_copes_with_smf_in_large_units():
    data, labels = load_breast_cancer(return_X_y=True)
    problems = (sb.problem("smf", data=u * data, labels=labels, rank=2) for u in (1e-3, 1, 1e3))
    small, raw, large = (sb.solve(p, "auto", iterations=30).rows[-1]["objective"] for p in problems)
    assert raw == pytest.approx(large, rel=1e-4)
    assert raw < 1.5 * small


@pytest.mark.parametrize(("name", "shape"), [("nmf", (12, 9)), ("cp", (6, 5, 4))])
def test_lbfgs_copes_with_unbalanced_factors(name, shape):
    rng = np.random.default_rng(0)
    problem = sb.problem(name, data=rng.random(shape), rank=2)
    x = sb.Blocks(problem.start(rng))
    even, uneven = (
        min(iterate.value for iterate in islice(lbfgs(problem, start), 150))
        for start in (x, x.replace(0, 1e5 * x[0]).replace(1, x[1] / 1e5))
    )
    assert uneven == pytest.approx(even, rel=1e-6)


@dataclass(frozen=True, kw_only=True)
class Fit(sb.Problem):
    """|A x - b|^2 / 2 over x >= 0."""

    A: np.ndarray
    b: np.ndarray

    def start(self, rng):
        return rng.random(self.A.shape[1])

    def objective(self, x):
        return norm(self.A @ x - self.b) ** 2 / 2

    def gradient(self, x):
        return self.A.T @ (self.A @ x - self.b)

    def project(self, x):
        return np.maximum(x, 0)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([1e-8, 1, 1e8]))
def test_a_users_constraint_is_solved_in_any_units(seed, size, unit):
    rng = np.random.default_rng(seed)
    A, b = unit * rng.normal(size=(15, size)) * 10 ** rng.uniform(-2, 2, size), rng.normal(size=15)
    problem = Fit(A=A, b=unit * b)
    run = sb.solve(problem, "auto", iterations=1000)
    assert run.rows[-1]["objective"] == pytest.approx(problem.objective(nnls(A, unit * b)[0]), 1e-9)
    assert all(new <= old * (1 + 1e-11) for old, new in pairwise(run.trace.objective))


def test_a_users_manifold():
    matrix = np.diag(np.arange(1.0, 9))

    class Sphere(sb.Manifold):
        def tangent(self, x, array):
            return array - (x @ array) * x

        def project(self, x):
            return x / norm(x)

    class Rayleigh(sb.ManifoldProblem):
        manifold = Sphere()

        def start(self, rng):
            return np.eye(8)[1]  # a saddle

        def objective(self, x):
            return x @ matrix @ x

        def gradient(self, x):
            return 2 * matrix @ x

    assert_allclose(abs(sb.solve(Rayleigh(), "auto").point), np.eye(8)[0], atol=1e-7)


def test_a_users_finite_sum_of_matrices():
    centres = np.random.default_rng(0).normal(size=(6, 3, 2))

    class Mean(sb.FiniteSum):
        def start(self, rng):
            return np.zeros((3, 2))

        def objective(self, x):
            return np.sum((x - centres) ** 2) / 12

        def component_gradient(self, x, component):
            return x - centres[component]

    assert_allclose(sb.solve(Mean(components=6), "auto").point, centres.mean(axis=0), atol=1e-12)


@pytest.mark.parametrize("outside", [np.inf, np.nan])
def test_it_keeps_within_an_objectives_domain(outside):
    def barrier(x):
        return np.sum(1e3 * x - np.log(x)) if x.min() > 0 else outside

    problem = sb.problem(
        "function", objective=barrier, gradient=lambda x: 1e3 - 1 / x, start=[5.0, 0.1]
    )
    assert_allclose(sb.solve(problem, "auto").point, 1e-3, rtol=1e-7)


def test_it_follows_an_overridden_objective_by_differences():
    class Penalized(NMF):
        def objective(self, x):
            return super().objective(x) + sum(np.sum(block**2) for block in x) / 2

    # The best fit shrinks the singular value, 6, by the penalty's weight.
    W, H = sb.solve(Penalized.fitting(np.full((3, 3), 2.0), rank=1), "auto").point
    assert_allclose(W @ H, 5 / 3, rtol=1e-6)


def test_it_revives_a_component_that_is_zero_in_both_factors():
    problem = sb.problem("nmf", data=np.diag([3.0, 2.0, 1.0]), rank=2)
    W = np.array([[3.0**0.5, 0], [0, 0], [0, 0]])
    assert sb.solve(problem, "hals", start=(W, W.T)).rows[-1]["objective"] == pytest.approx(2.5)
    assert sb.solve(problem, "auto", start=(W, W.T)).rows[-1]["objective"] == pytest.approx(0.5)


@pytest.mark.parametrize("label", ["logistic", "nmf-synthetic", "ball-quadratic", "completion"])
def test_float32_gets_as_far_as_it_can(label):
    exact, rough = (sb.solve(instance(label), "auto", dtype=d) for d in ("float64", "float32"))
    room = exact.rows[0]["objective"] - exact.rows[-1]["objective"]
    assert rough.status == "budget"
    assert abs(rough.rows[-1]["objective"] - exact.rows[-1]["objective"]) < 1e-4 * room


@pytest.mark.parametrize(
    ("project", "answer"),
    [(lambda u: u, [-1, 2]), (lambda u: u.clip(0, 1.5), [0, 1.5]), (lambda u: u / norm(u), None)],
    ids=["free", "box", "sphere"],
)
def test_lbfgs_takes_blocks_only_in_a_box(project, answer):
    class Projected(sb.Block):
        def project(self, block):
            return project(block)

    class Two(sb.BlockProblem):
        def start(self, rng):
            return sb.Blocks([np.array([0.6, 0.8]), np.array([0.8, 0.6])])

        def objective(self, x):
            return sum(norm(u - [-1, 2]) ** 2 for u in x) / 2

        def block(self, x, index):
            return Projected(lambda u: u - [-1, 2], 1.0)

    run = sb.solve(Two(), "scipy-lbfgs", iterations=5)
    if answer:
        assert_allclose(run.point, [answer, answer], atol=1e-9)
    else:
        assert run.status == "skipped"
    assert_allclose(sb.solve(Two(), "auto").point[0], project(np.array([-1.0, 2])), atol=1e-7)
