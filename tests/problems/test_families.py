"""A user's finite sum, block problem and manifold, against closed forms."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import stepbench as sb
from stepbench.study.contracts.problem_contract import problem_faults

M = 12
CENTRES = np.random.default_rng(0).normal(size=(M, 3))


class Mean:
    components, component_lipschitz = M, 1.0

    def start(self, rng):
        return np.full(3, 5.0)

    def objective(self, x):
        return np.mean(np.sum((x - CENTRES) ** 2, axis=1)) / 2

    def component_gradient(self, x, component):
        return x - CENTRES[component]


class PlainMean(Mean, sb.Problem):
    def gradient(self, x):
        return x - CENTRES.mean(axis=0)


class FamilyMean(Mean, sb.FiniteSum):
    pass


@pytest.mark.parametrize("problem", [PlainMean(), FamilyMean(components=M, sampler="reshuffle")])
@pytest.mark.parametrize("solver", ["miso", "rmiso", "sag"])
def test_a_finite_sum_runs_in_whole_epochs(problem, solver):
    run = sb.solve(problem, solver)
    assert run.rows[-1]["iteration"] == run.rows[-1]["visits"] == 100 * M
    assert run.point == pytest.approx(CENTRES.mean(axis=0), abs=1e-3)


def test_a_finite_sum_is_sampled_independently_unless_it_says():
    assert sb.problem(PlainMean()).sampler.name == "iid"
    assert sb.problem(PlainMean(iterations=200)).iterations == 200
    with pytest.raises(sb.InputError, match="choose from cyclic"):
        sb.problem(FamilyMean(components=M, sampler="shuffle"))


def stepping_by(direction):
    def solver(problem, x, rng):
        while True:
            x = x - 0.01 * direction(problem, x, rng)
            yield x

    return solver


@pytest.mark.parametrize(
    ("direction", "iterations"),
    [
        (lambda p, x, rng: p.component_gradient(x, p.visit()), 100 * M),
        (lambda p, x, rng: p.component_gradient(x, rng.integers(M)), 100 * M),
        (lambda p, x, rng: sum(p.component_gradient(x, v) for v in rng.choice(M, 8)), 150),
        (lambda p, x, rng: p.gradient(x), 100),
        (lambda p, x, rng: p.gradient(x) + p.gradient(x), 50),
        (lambda p, x, rng: x, 100),
    ],
)
def test_an_undeclared_solver_spends_the_default_budget_by_its_work(direction, iterations):
    assert sb.solve(PlainMean(), stepping_by(direction)).rows[-1]["iteration"] == iterations


def test_a_first_full_pass_does_not_decide_the_budget():
    def warm_started(problem, x, rng):
        for _ in range(3):
            yield (x := x - problem.gradient(x) / 2)
        yield from stepping_by(lambda p, x, rng: p.component_gradient(x, 0))(problem, x, rng)

    assert sb.solve(PlainMean(), warm_started).rows[-1]["component_gradients"] == 100 * M


@pytest.mark.parametrize(("epoch", "iterations"), [(2, 200), (lambda p, options: M // 4, 300)])
def test_a_declared_epoch_sets_the_default_budget(epoch, iterations):
    solver = sb.declare(epoch=epoch)(stepping_by(lambda p, x, rng: p.gradient(x)))
    assert sb.solve(PlainMean(), solver).rows[-1]["iteration"] == iterations


class Nearest(sb.BlockProblem):
    def start(self, rng):
        return sb.Blocks([np.ones(3), np.ones(3)])

    def objective(self, x):
        return sum(np.sum((u - c) ** 2) for u, c in zip(x, CENTRES, strict=False)) / 2

    def block(self, x, index):
        return sb.Block(lambda u: u - CENTRES[index], 1.0, (None, None) if index else (0, None))


@pytest.mark.parametrize("solver", ["adaptive-bcd", "bcd-dr", "block-pgd", "pgd"])
def test_a_block_problem_gets_its_gradient_and_projection(solver):
    run = sb.solve(Nearest(), solver, tolerance=1e-8)
    assert run.status == "converged"
    assert np.array(run.point) == pytest.approx(
        np.array([CENTRES[0].clip(0), CENTRES[1]]), abs=1e-6
    )


class Sphere(sb.Manifold):
    def tangent(self, x, array):
        return array - (x @ array) * x

    def project(self, x):
        return x / np.linalg.norm(x)


@dataclass(frozen=True, kw_only=True)
class Rayleigh(sb.ManifoldProblem):
    factor: float = 1.0
    manifold = Sphere()

    def start(self, rng):
        return self.manifold.project(rng.normal(size=3))

    def objective(self, x):
        return np.sum((CENTRES @ x) ** 2) / 2

    def gradient(self, x):
        return self.factor * CENTRES.T @ (CENTRES @ x)


@pytest.mark.parametrize("solver", ["rgd", "rgd-bb", "pgd"])
def test_a_manifold_problem_finds_the_least_eigenvalue(solver):
    run = sb.solve(Rayleigh(), solver, tolerance=1e-7)
    assert run.status == "converged"
    assert 2 * run.rows[-1]["objective"] == pytest.approx(
        np.linalg.eigvalsh(CENTRES.T @ CENTRES)[0]
    )


def test_the_check_finds_a_wrong_riemannian_gradient():
    assert list(problem_faults(Rayleigh())) == []
    (fault,) = problem_faults(Rayleigh(factor=2.0))
    assert "riemannian_gradient" in fault


OWN = """
from dataclasses import dataclass
from functools import cached_property
import numpy as np
import stepbench as sb
from stepbench.options import Count

@dataclass(frozen=True, kw_only=True)
class Centre(sb.Problem):
    data: np.ndarray

    @cached_property
    def mean(self):
        return self.data.mean(axis=0)

    def start(self, rng):
        return np.zeros(self.data.shape[1])

    def objective(self, x):
        return np.sum((x - self.mean) ** 2) / 2

    def gradient(self, x):
        return x - self.mean

def centre(data, samples: Count = 2, hint: int = 0):
    return Centre(data=data[:samples], optimum=0.0)

def own_reader(data: str):
    return Centre(data=np.loadtxt(data, delimiter=";", skiprows=1))
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)
    Path("table.csv").write_text("a;b\n1.5;2\n2.5;6\n0.5;7\n")


def test_a_users_problem_reads_a_file_and_caches_in_a_worker(own):
    results = sb.run("own.py:centre[data=table.csv]", "pgd", seeds=1, save_points=True)
    assert results.point(None, None) == pytest.approx([2, 4])


def test_a_factorys_own_parameters_come_first(own):
    assert sb.problem("own.py:centre[data=table.csv,samples=3,hint=0.5]").data.shape == (3, 2)
    assert sb.problem("own.py:own_reader", data="table.csv").data.shape == (3, 2)
    with pytest.raises(sb.InputError, match="wrong samples=0"):
        sb.problem("own.py:centre[data=table.csv,samples=0]")


def test_a_block_may_have_any_set_and_the_start_may_project():
    class Ball(sb.Block):
        def project(self, block):
            return block / max(1, 10 * np.linalg.norm(block))

    class InBalls(Nearest):
        def start(self, rng):
            return self.project(super().start(rng))

        def block(self, x, index):
            return Ball(super().block(x, index).gradient, 1.0)

    run = sb.solve(InBalls(), "bcd", tolerance=1e-8)
    assert run.point[1] == pytest.approx(CENTRES[1] / np.linalg.norm(CENTRES[1]) / 10)
    within_radius = sb.solve(InBalls(), "bcd-dr[radius=0.05]", tolerance=1e-8)
    assert within_radius.point[1] == pytest.approx(run.point[1])
