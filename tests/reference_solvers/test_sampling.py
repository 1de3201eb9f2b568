"""The compiled loops against the plain generators, and both against independent formulas."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import stepbench as sb
from stepbench.catalog.trials import prepare
from tests.strict_backend import StrictBackend

GRAPH = "logistic-graph[graph=lonely,nodes=6,rows=3,features=5]"
SPARSE = "logistic-synthetic[samples=15,features=12,density=0.3,ridge=0.05]"
BOWL = "tail-bowl[nodes=4,dimension=3,sampler=cyclic]"


def psgd_formula(problem, x, rng):
    for n in range(1, 10**6):
        x = problem.project(x - 0.2 / n**0.5 * problem.component_gradient(x, problem.visit()))
        yield x


def srmm_formula(problem, x, rng):
    g, m, L = 0, x, 3.0
    for n in range(1, 10**6):
        w = n**-0.5
        g, m = (1 - w) * g + w * problem.component_gradient(x, problem.visit()), (1 - w) * m + w * x
        x = problem.project((L * m + 2 * x - g) / (L + 2))
        yield x


def with_tables(update):
    """`update(x, mean gradient, mean point, n, staleness, problem)`, with the means recomputed."""

    def solver(problem, x, rng):
        nodes = range(problem.components)
        gradients = np.array([problem.component_gradient(x, v) for v in nodes])
        points, seen = np.array([x for _ in nodes]), np.zeros(len(nodes))
        for n in range(1, 10**6):
            v = problem.visit()
            gradients[v], points[v], seen[v] = problem.component_gradient(x, v), x, n
            x = update(x, gradients.mean(axis=0), points.mean(axis=0), n, n - seen.min(), problem)
            yield x

    return solver


def regularized(rho):
    def update(x, g, m, n, stale, problem):
        L = problem.component_lipschitz
        weight = rho(L * problem.sampler.target_time, stale)
        return (weight * x + L * m - g) / (L + weight)

    return with_tables(update)


def within_radius(x, g, m, n, stale, problem):
    move = m - g / problem.component_lipschitz - x
    return x + move * min(1, 0.01 / n**0.5 / norm(move))


def mc_sag_update(x, g, m, n, stale, problem):
    return x - g / (2 * problem.component_lipschitz * (problem.sampler.hitting_time + stale))


def saga_formula(problem, x, rng):
    table = np.array([problem.component_gradient(x, v) for v in range(problem.components)])
    while True:
        new = problem.component_gradient(x, v := problem.visit())
        x, table[v] = x - 0.1 * (new - table[v] + table.mean(axis=0)), new
        yield x


def svrg_formula(problem, x, rng):
    for n in range(10**6):
        if n % 7 == 0:
            snapshot = x
            full = np.mean([problem.component_gradient(x, v) for v in range(problem.components)], 0)
        new = problem.component_gradient(x, v := problem.visit())
        x = x - 0.1 * (new - problem.component_gradient(snapshot, v) + full)
        yield x


FORMULAS = {
    "saga[step=0.1]": saga_formula,
    "svrg[step=0.1,period=7]": svrg_formula,
    "psgd[step=0.2,decay=0.5]": psgd_formula,
    "srmm[rho=2,lipschitz=3]": srmm_formula,
    "sag[step=0.05]": with_tables(lambda x, g, *_: x - 0.05 * g),
    "mc-sag[constants=theory]": with_tables(mc_sag_update),
    "miso[constants=theory]": regularized(lambda rho, stale: 0),
    "rmiso[constants=theory]": regularized(lambda rho, stale: rho),
    "rmiso[variant=dynamic,constants=theory]": regularized(lambda rho, stale: rho + stale),
    "rmiso[variant=radius,radius=0.01,constants=theory]": with_tables(within_radius),
}


def uncompiled(spec):
    """The same sum with no compiled form, as a user would write one."""
    inner = sb.problem(spec)

    @dataclass(frozen=True)
    class Plain(sb.Problem):
        components, sampler = inner.components, inner.sampler
        component_lipschitz = inner.component_lipschitz
        start, measure, component_gradient = inner.start, inner.measure, inner.component_gradient

    return Plain()


@pytest.mark.parametrize("solver", FORMULAS)
@pytest.mark.parametrize("spec", [GRAPH, BOWL, SPARSE.replace("0.05", "0")])
def test_the_compiled_loop_and_the_generator_follow_the_formula(solver, spec):
    expected = sb.solve(spec, FORMULAS[solver], seed=3, iterations=150)
    compiled, plain = (
        sb.solve(p, solver, seed=3, iterations=150) for p in (spec, uncompiled(spec))
    )
    assert_allclose(compiled.point, plain.point, atol=1e-11)
    for run in (compiled, plain):
        assert_allclose(run.point, expected.point, atol=1e-11)
        assert list(run.trace.iteration) == list(expected.trace.iteration)
        assert run.trace[["visits", "component_gradients"]].equals(
            expected.trace[["visits", "component_gradients"]]
        )


@pytest.mark.parametrize("solver", FORMULAS)
@pytest.mark.parametrize("backend", ["numpy", StrictBackend()], ids=["numpy", "strict"])
def test_a_point_in_blocks_takes_the_steps_of_one_vector(solver, backend):
    @dataclass(frozen=True, kw_only=True)
    class Centres(sb.FiniteSum):
        """The mean of |x - c_v|^2 / 2 over x >= 0, with x in one piece or two."""

        component_lipschitz = 1.5
        centres: np.ndarray
        in_blocks: bool

        def _shaped(self, vector):
            return sb.Blocks([vector[:2], vector[2:]]) if self.in_blocks else vector

        def start(self, rng):
            return self._shaped(np.ones(5))

        def objective(self, x):
            return np.mean((np.hstack(x) - self.centres) ** 2) * 5 / 2

        def component_gradient(self, x, component):
            return x - self._shaped(self.centres[component, :])

        def project(self, x):
            return (x + (x**2) ** 0.5) / 2

    settings = {"components": 4, "centres": np.random.default_rng(0).normal(size=(4, 5))}
    whole = sb.solve(Centres(in_blocks=False, **settings), solver, iterations=12)
    split = sb.solve(Centres(in_blocks=True, **settings), solver, iterations=12, backend=backend)
    assert split.status == whole.status == "budget", split.message
    assert_allclose(np.hstack(split.point), whole.point, atol=1e-12)


@pytest.mark.parametrize(
    "solver",
    [
        "miso[constants=theory]",
        "svrg[step=0.1,period=7]",
        "srmm[rho=2,lipschitz=3]",
        "psgd[step=0.2,decay=0.5]",
    ],
)
def test_the_ridge_is_part_of_each_component(solver):
    runs = [sb.solve(SPARSE, s, iterations=100) for s in (solver, FORMULAS[solver])]
    assert_allclose(runs[0].point, runs[1].point, atol=1e-12)


@pytest.mark.parametrize("step", [0.3, 19.99, 25])
@pytest.mark.parametrize("dense", [False, True])
def test_sag_applies_the_ridge_at_the_current_point(step, dense):
    source = sb.problem(SPARSE)
    data = source.data.toarray() if dense else source.data

    def formula(problem, x, rng):
        table = np.array([problem.component_gradient(x, v) - 0.05 * x for v in range(15)])
        while True:
            v = problem.visit()
            table[v] = problem.component_gradient(x, v) - 0.05 * x
            x = x - step * (table.mean(axis=0) + 0.05 * x)
            yield x

    problem = sb.problem("logistic", data=data, labels=source.labels, ridge=0.05)
    iterations = 600 if step < 1 else 45
    runs = [sb.solve(problem, s, iterations=iterations) for s in (f"sag[step={step}]", formula)]
    assert_allclose(runs[0].point, runs[1].point, atol=1e-9)


@pytest.mark.parametrize("solver", ["psgd[decay=0]", "sag", "miso", "srmm[decay=0,rho=0]"])
def test_with_one_component_they_are_pgd(solver):
    runs = [sb.solve("tail", s, iterations=500) for s in (solver, "pgd")]
    assert_allclose(runs[0].point, runs[1].point, rtol=1e-12)


@given(st.integers(0, 999), st.sampled_from(["miso", "rmiso"]))
def test_the_miso_surrogate_never_rises_and_stays_above_f(seed, solver):
    trial = prepare(GRAPH, f"{solver}[constants=theory]", seed=seed)
    problem, stepper, visits = trial.problem, trial.begin(), trial.visits()
    L, points, values = problem.component_lipschitz, [trial.start] * 6, []

    def surrogate(v, at, x):
        rows = slice(3 * v, 3 * v + 3)
        losses = np.logaddexp(0, -np.sign(problem.labels[rows]) * (problem.data[rows] @ at))
        value = losses.mean() + 0.01 * np.sum(at**2 / (1 + at**2))
        return value + problem.component_gradient(at, v) @ (x - at) + L / 2 * norm(x - at) ** 2

    for n in range(1, 20):
        points[visits.take(1)[0]] = stepper.point.copy()
        stepper.advance(n)
        values.append(np.mean([surrogate(v, at, stepper.point) for v, at in enumerate(points)]))
        assert values[-1] >= problem.objective(stepper.point) - 1e-12
    assert (np.diff(values) <= 1e-12).all()


@pytest.mark.parametrize(
    "solver", ["miso-mu", "sag", "saga", "svrg", "sklearn-sag", "sklearn-saga"]
)
@pytest.mark.parametrize("start", [None, np.linspace(-1, 1, 12)])
def test_ridge_solvers_find_the_optimum(solver, start):
    problem = sb.problem(SPARSE)
    peer = LogisticRegression(
        C=1 / (15 * 0.05), fit_intercept=False, solver="newton-cholesky", tol=1e-13
    )
    optimum = peer.fit(problem.data, problem.labels).coef_[0]
    assert_allclose(
        sb.solve(problem, solver, start=start, iterations=3000).point, optimum, atol=1e-8
    )


@pytest.mark.parametrize("start", [None, np.linspace(-1, 1, 5)])
@pytest.mark.parametrize("sampler", ["iid", "reshuffle"])
def test_extrapolation_finds_the_optimum_of_a_weak_ridge_sooner(start, sampler):
    problem = sb.problem(f"logistic-synthetic[samples=200,features=5,ridge=1e-5,sampler={sampler}]")
    peer = LogisticRegression(C=500, fit_intercept=False, solver="newton-cholesky", tol=1e-13)
    optimum = peer.fit(problem.data, problem.labels).coef_[0]
    fast, plain = (sb.solve(problem, s, start=start) for s in ("miso-mu-extrapolated", "miso-mu"))
    assert_allclose(fast.point, optimum, atol=1e-6)
    assert norm(plain.point - optimum) > 1e-2
    assert fast.trace.component_gradients.equals(plain.trace.component_gradients)


def test_with_a_strong_ridge_nothing_is_extrapolated():
    runs = [sb.solve(SPARSE, s, iterations=50) for s in ("miso-mu-extrapolated", "miso-mu")]
    assert np.array_equal(runs[0].point, runs[1].point)


@pytest.mark.parametrize("solver", ["sag", "saga", "svrg", "miso-mu", "miso-mu-extrapolated"])
@pytest.mark.parametrize("spec", [SPARSE, SPARSE.replace("0.3", "1")])
def test_float32_reaches_the_optimum_to_its_own_precision(solver, spec):
    exact = sb.solve(spec, "newton").point
    point = sb.solve(spec, solver, iterations=3000, dtype="float32").point
    assert 1e-9 < norm(point - exact) < 1e-5


@pytest.mark.parametrize("solver", ["psgd", "sag", "miso"])
def test_float32_rounding_does_not_speed_a_run_along_the_tail(solver):
    double, single = (sb.solve("tail-bowl", solver, dtype=d) for d in ("float64", "float32"))
    assert single.point[0] == pytest.approx(double.point[0], rel=0.01)


def test_miso_mu_handles_nodes_of_several_rows():
    spec = "logistic-graph[nodes=6,rows=3,features=5,nonconvex=0,ridge=0.01]"
    assert sb.solve(spec, "miso-mu", tolerance=1e-9).status == "converged"


def test_a_step_that_blows_up_is_diverged():
    assert sb.solve("tail-bowl[sampler=cyclic,nodes=50]", "sag[step=0.3]").status == "diverged"
    assert sb.solve(SPARSE, "psgd[step=1e4,decay=0]").status == "diverged"
    assert sb.solve(GRAPH, "psgd[step=1e12]").status == "diverged"


def test_one_huge_feature_makes_sag_slow_not_converged():
    source = sb.problem("logistic-synthetic[samples=200,features=5]")
    problem = sb.problem("logistic", data=source.data * [1e5, 1, 1, 1, 1], labels=source.labels)
    assert sb.solve(problem, "sag", tolerance=1e-6).status == "budget"


def test_peeking_at_unvisited_components_is_counted():
    def peeks(problem, x, rng):
        while True:
            problem.visit()
            x = x - 0.01 * sum(problem.component_gradient(x, v) for v in range(6))
            yield x

    last = sb.solve(GRAPH, peeks, iterations=12).rows[-1]
    assert (last["iteration"], last["visits"], last["component_gradients"]) == (12, 12, 72)


def test_a_solver_that_does_not_sample_gets_an_iteration_per_epoch():
    last = sb.solve(SPARSE, "pgd").rows[-1]
    assert (last["iteration"], last["component_gradients"]) == (100, 1500)
    assert sb.solve(SPARSE, "sag").rows[-1]["iteration"] == 1500


@pytest.mark.parametrize("solver", ["sag", "miso-mu"])
def test_the_fast_solvers_keep_no_gradient_table(solver):
    data = scipy.sparse.random_array((2000, 5000), density=0.002, rng=0)
    trial = prepare(sb.problem("logistic", data=data, labels=np.arange(2000) % 2), solver)
    trial.warm_up()
    assert 0 < trial.early_peak_memory(20) < 1e6  # a table would take 80e6


def test_online_cp_lowers_its_surrogate_within_the_radius():
    trial = prepare("cp-stream[shape=(5,4),slices=6]", "online-cp[radius=0.3]")
    problem, stepper, visits = trial.problem, trial.begin(), trial.visits()
    A = B = 0

    def surrogate(x):
        D = np.einsum("ir,jr->ijr", *x).reshape(20, 3)
        return np.trace(D @ A @ D.T) / 2 - np.trace(D.T @ B)

    for n in range(1, 30):
        before, w = stepper.point, n**-0.75
        news = problem.component_surrogate(before, visits.take(1)[0])
        A, B = (1 - w) * A + w * news[0], (1 - w) * B + w * news[1]
        stepper.advance(n)
        assert surrogate(stepper.point) < surrogate(before)
        assert max(map(norm, stepper.point - before)) <= 0.3 * w / np.log(n + 1) + 1e-12


@pytest.mark.parametrize("shape", ["(20,15)", "(30,)"])
def test_online_cp_learns_the_planted_atoms(shape):
    run = sb.solve(f"cp-stream[shape={shape},stay=0]", "online-cp")
    assert run.rows[-1]["relative_error"] < 0.02


def test_a_radius_with_constraints_gives_the_nearest_point_of_both():
    @dataclass(frozen=True)
    class Corner(sb.Problem):
        components, component_lipschitz = 1, 1.0
        sampler = sb.problem("tail").sampler

        def start(self, rng):
            return np.array([0.3, 0.0])

        def objective(self, x):
            return norm(self.gradient(x)) ** 2 / 2

        def gradient(self, x, component=0):
            return x - [-5, 5]

        component_gradient = gradient

        def project(self, x):
            return np.maximum(x, 0)

    point = sb.solve(Corner(), "rmiso[variant=radius,radius=0.5]", iterations=1).point
    assert_allclose(point, [0, 0.4], atol=1e-12)


def test_a_solver_that_draws_its_own_components_gets_the_whole_budget():
    def own(problem, x, rng):
        while True:
            x = x - 0.1 * problem.component_gradient(x, rng.integers(problem.components))
            yield x

    assert sb.solve(SPARSE, own).rows[-1]["component_gradients"] == 1500


def test_yielding_inside_a_batch_is_refused_not_miscounted():
    def inside(problem, x, rng):
        while True:
            for v in problem.visits():
                x = x - 0.1 * problem.component_gradient(x, v)
                yield x

    assert "once for each batch" in sb.solve(SPARSE, inside).message
