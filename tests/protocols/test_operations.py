"""What a solver may see of a problem, and what it is charged."""

import dataclasses
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from stepbench.core.points import map_point


@dataclass(frozen=True, kw_only=True)
class System(sb.Problem):
    A: np.ndarray
    answer: np.ndarray
    size: int = 3

    operations: ClassVar = {
        "times": sb.counted(products=lambda problem, *vectors: len(vectors)),
        "size": sb.FREE,
        "answer": sb.HIDDEN,
    }

    def start(self, rng):
        return np.zeros(3)

    def times(self, *vectors):
        return [self.A @ vector for vector in vectors]

    def objective(self, x):
        return (x - self.answer) @ self.gradient(x) / 2

    def gradient(self, x):
        return self.times(x - self.answer)[0]


SYSTEM = System(A=np.diag([1.0, 2.0, 40.0]), answer=np.ones(3))


def doing(action):
    def solver(problem, x, rng):
        while True:
            action(problem, x)
            yield x

    return solver


def counts(problem, action, iterations=1):
    run = sb.solve(problem, doing(action), iterations=iterations)
    assert run.status == "budget", run.message
    return {kind: run.rows[-1][kind] for kind in sb.problem(problem).kinds if run.rows[-1][kind]}


@given(st.integers(1, 5), st.integers(1, 4), st.integers(1, 3))
def test_each_call_is_charged_as_declared_and_inner_calls_are_not(iterations, vectors, gradients):
    def action(problem, x):
        problem.times(*[x] * vectors * (problem.size // 3))
        for _ in range(gradients):
            problem.gradient(x)

    expected = {"products": iterations * vectors, "gradients": iterations * gradients}
    assert counts(SYSTEM, action, iterations) == expected


@pytest.mark.parametrize(
    ("problem", "action"),
    [
        (SYSTEM, lambda problem, x: problem.A),
        (SYSTEM, lambda problem, x: problem.measure(x)),
        ("box-quadratic", lambda problem, x: problem.curvature),
        ("least-squares", lambda problem, x: problem.response),
        ("logistic-synthetic", lambda problem, x: problem.squared_row_norms),
        ("logistic-synthetic", lambda problem, x: problem.sampler.stream),
        ("precision", lambda problem, x: problem.manifold.distance(x)),
    ],
)
def test_anything_undeclared_makes_all_counts_unknown(problem, action):
    found = counts(problem, action)
    assert set(found) == set(sb.problem(problem).kinds)
    assert all(map(math.isnan, found.values()))


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        (SYSTEM, "answer"),
        ("box-quadratic", "solution"),
        ("ball-quadratic", "slope"),
        ("completion", "planted"),
        ("smf-synthetic[folds=2]", "held_out"),
        ("box-quadratic", "changed"),
    ],
)
def test_answers_are_out_of_reach(problem, name):
    run = sb.solve(problem, doing(lambda problem, x: getattr(problem, name)))
    assert run.status == "skipped"
    assert f"`{name}`" in run.message
    assert "hides" in run.message


def test_no_method_leads_back_to_the_bare_problem():
    run = sb.solve("box-quadratic", doing(lambda problem, x: problem.lipschitz.__self__.solution))
    assert run.status == "error"


@pytest.mark.parametrize("problem", ["nmf-synthetic[samples=20,features=9,rank=2]", "smf-cancer"])
def test_work_inside_a_block_is_counted(problem):
    many, one = (sb.solve(problem, name, iterations=3).rows[-1] for name in ("bcd", "adaptive-bcd"))
    assert many["blocks"] == one["blocks"] == one["block_gradients"] == one["block_projections"]
    assert many["block_gradients"] == many["block_projections"] == 30 * one["blocks"]


def test_a_blocks_matrices_leave_only_the_count_of_blocks_known(small):
    last = sb.solve(small, "hals", iterations=3).rows[-1]
    assert last["blocks"] == 6
    assert math.isnan(last["block_gradients"])


def test_a_retraction_through_the_manifold_is_counted():
    assert counts("precision", lambda p, x: p.manifold.retract(x, 0 * x)) == {"retractions": 1}


def test_a_declared_need_skips_before_the_solver_is_called():
    called = []
    solver = sb.declare(needs=["hessian"])(lambda problem, x, rng: called.append(x))
    run = sb.solve(SYSTEM, solver)
    assert (run.status, called) == ("skipped", [])
    assert "`hessian`" in run.message


@pytest.mark.parametrize(
    ("operations", "cause"),
    [
        ({"times": "products"}, "stepbench.counted"),
        ({"tiems": sb.FREE}, "does not define"),
        ({"times": sb.counted(seconds=1)}, "another name"),
        ({"times": sb.counted(gradient=1)}, "write gradients"),
    ],
)
def test_a_wrong_declaration_is_refused(operations, cause):
    wrong = type("Wrong", (System,), {"operations": operations})
    with pytest.raises(sb.InputError, match=cause):
        sb.problem(wrong(A=SYSTEM.A, answer=SYSTEM.answer))


def test_without_project_it_is_unconstrained_and_l_is_estimated():
    assert SYSTEM.lipschitz(np.zeros(3)) == pytest.approx(2 * 40, rel=1e-4)
    for solver in ("pgd", "scipy-lbfgs"):
        run = sb.solve(SYSTEM, solver, iterations=2000, tolerance=1e-8)
        assert run.status == "converged"
        assert run.point == pytest.approx(1, abs=1e-5)


def subclass(parent, **members):
    fields = {field.name: getattr(parent, field.name) for field in dataclasses.fields(parent)}
    return type("Changed", (type(parent),), members)(**fields)


@pytest.mark.parametrize("weight", [1.0, 1e-6])
@pytest.mark.parametrize("with_gradient", [False, True])
def test_an_overridden_objective_is_judged_and_never_ignored(small, weight, with_gradient):
    def objective(self, x):
        return type(small).objective(self, x) + weight * sum(np.sum(u * u) for u in x) / 2

    def gradient(self, x):
        return type(small).gradient(self, x) + weight * x

    changed = subclass(
        small, objective=objective, **{"gradient": gradient} if with_gradient else {}
    )
    for name in ("hals", "adaptive-bcd", "sklearn-cd", *["pgd"] * (not with_gradient)):
        run = sb.solve(changed, name)
        assert run.status == "skipped"
        assert "another `objective`" in run.message
    run = sb.solve(changed, "pgd" if with_gradient else doing(lambda *_: None), iterations=5)
    assert run.rows[-1]["objective"] == changed.objective(run.point)
    assert math.isnan(run.rows[-1]["stationarity"]) != with_gradient


def test_a_parent_that_differentiates_the_override_keeps_its_gradient():
    class Template(sb.Problem):
        def start(self, rng):
            return np.ones(2)

        def objective(self, x):
            raise NotImplementedError

        def gradient(self, x):
            return np.array([self.objective(x + 1e-20j * e).imag / 1e-20 for e in np.eye(2)])

    class Bowl(Template):
        def objective(self, x):
            return x @ x

    assert sb.solve(Bowl(), "pgd", tolerance=1e-6).status == "converged"


def test_an_override_that_curves_more_gets_a_larger_l():
    parent = sb.problem("logistic-synthetic[samples=30,features=4]")
    changed = subclass(
        parent,
        objective=lambda self, x: type(parent).objective(self, x) + 5 * x @ x / 2,
        gradient=lambda self, x: type(parent).gradient(self, x) + 5 * x,
    )
    assert sb.solve(changed, "pgd", tolerance=1e-8).status == "converged"
    assert sb.solve(changed, "sag").status == "skipped"


@pytest.mark.parametrize(
    ("spec", "shortcut"),
    [("logistic-synthetic[samples=30,features=4]", "miso-mu"), ("nmf-flat[rank=2]", "hals")],
)
def test_an_overridden_projection_is_judged_and_never_ignored(spec, shortcut):
    def project(self, x):
        return map_point(lambda block: block.clip(0, 0.1), x)

    parent = sb.problem(spec)
    changed = subclass(parent, project=project, start=lambda s, rng: project(s, parent.start(rng)))
    assert sb.solve(changed, shortcut).status == "skipped"
    assert sb.solve(changed, "pgd", iterations=50).status == "budget"

    def outside(problem, x, rng):
        yield x + 1

    assert sb.solve(changed, outside).status == "infeasible"


def test_kinds_given_to_a_standard_operation_add_to_its_own():
    parent = sb.problem("logistic-synthetic[samples=30,features=4]")
    changed = subclass(parent, operations={"component_gradient": sb.counted(rows=2)})
    one = counts(changed, lambda problem, x: problem.component_gradient(x, 0))
    assert one == {"component_gradients": 1, "rows": 2}
    full = counts(changed, lambda problem, x: problem.gradient(x))
    assert full == {"gradients": 1, "component_gradients": 30, "rows": 60}
