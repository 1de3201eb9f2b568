"""A user's own nonsmooth problems, whose minima are known in closed form."""

from dataclasses import dataclass

import numpy as np
import pytest

import stepbench as sb
from stepbench.study.contracts.problem_contract import problem_faults

CENTRE = np.array([[3.0, -4.0], [0.3, 0.4], [-2.0, 0.1], [0.0, 5.0]])
WEIGHTS = np.array([[1.0], [2.0], [0.1], [30.0]])


def shrink_entries(x, step):
    return np.sign(x) * np.maximum(abs(x) - step, 0)


def shrink_rows(x, step):
    return x * np.maximum(1 - step / np.maximum(np.linalg.norm(x, axis=1), 1e-300)[:, None], 0)


PARTS = {
    "lasso": (lambda x: abs(x).sum(), shrink_entries),
    "groups": (lambda x: np.linalg.norm(x, axis=1).sum(), shrink_rows),
    "boxed": (lambda x: abs(x).sum(), lambda x, step: shrink_entries(x, step).clip(-1, 2.5)),
}


@dataclass(frozen=True, kw_only=True)
class Shrunk(sb.Problem):
    part: str = "lasso"

    def start(self, rng):
        return rng.random(CENTRE.shape)

    def objective(self, x):
        return np.sum(WEIGHTS * (x - CENTRE) ** 2) / 2 + PARTS[self.part][0](x)

    def gradient(self, x):
        return WEIGHTS * (x - CENTRE)

    def prox(self, x, step):
        return PARTS[self.part][1](x, step)


class Coupled(sb.BlockProblem):
    """(u + v - c)^2 / 2 + v^2 / 2 + |u| + |v|, whose blocks know nothing of the last two."""

    def start(self, rng):
        return sb.Blocks([np.ones(3), np.ones(3)])

    def objective(self, x):
        u, v = x
        return np.sum((u + v - [3, -0.5, -2]) ** 2 / 2 + v**2 / 2 + abs(u) + abs(v))

    def block(self, x, index):
        return sb.Block(lambda u: (1 + index) * u + x[1 - index] - [3, -0.5, -2], 1.0 + index)

    def prox(self, x, step):
        return sb.Blocks([shrink_entries(block, step) for block in x])


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("solver", ["pgd-backtracking", "pgd-momentum", "pgd-adaptive", "auto"])
def test_proximal_methods_reach_the_closed_form(part, solver):
    problem = Shrunk(part=part)
    run = sb.solve(problem, solver, iterations=5000, tolerance=1e-9)
    assert run.point == pytest.approx(problem.prox(CENTRE, 1 / WEIGHTS), abs=1e-4)
    assert run.status == "converged" or solver == "pgd-backtracking"  # which values' rounding stops
    assert run.trace.iteration.max() < 60 or solver != "auto"
    assert not list(problem_faults(problem))


@pytest.mark.parametrize(
    "solver",
    [
        *("block-pgd", "adaptive-bcd", "ipalm", "ipalm[alpha=0.2,beta=0.1]", "bcd[inner=exact]"),
        *("bmm", "bcd-dr[radius=1]", "bmm-dr[inner=exact,radius=1]"),
    ],
)
def test_block_methods_take_their_part_of_the_prox(solver):
    run = sb.solve(Coupled(), solver, iterations=300, tolerance=1e-9)
    assert run.status == "converged"
    assert np.array(run.point) == pytest.approx(np.array([[2, 0, -1], [0, 0, 0]]), abs=1e-7)


def test_a_users_proximal_method_is_counted_and_is_pgd():
    def ista(problem, x, rng):
        while True:
            x = problem.prox(x - 0.03 * problem.gradient(x), 0.03)
            yield x

    own, ours = (sb.solve(Shrunk(), solver, iterations=7) for solver in (ista, "pgd[step=0.03]"))
    assert (own.point == ours.point).all()
    assert (own.rows[-1]["projections"], own.rows[-1]["gradients"], own.message) == (7, 7, "")


def test_no_solver_ignores_the_nonsmooth_part_in_silence():
    def projected(problem, x, rng):
        yield problem.project(x - 0.01 * problem.gradient(x))

    def blockwise(problem, x, rng):
        yield x.replace(0, problem.block(x, 0).project(x[0]))

    def plain(problem, x, rng):
        yield x - 0.01 * problem.gradient(x)

    for solver in (projected, blockwise, "trust-region", "scipy-lbfgs", "adam"):
        run = sb.solve(Coupled(), solver)
        assert run.status == "skipped"
        assert "nonsmooth part" in run.message
    assert "never called `prox`" in sb.solve(Coupled(), plain).message


def test_the_constraints_of_a_prox_are_judged_and_a_start_is_brought_inside():
    problem = Shrunk(part="boxed")
    assert problem.measure(CENTRE)["infeasibility"] > 0.1
    run = sb.solve(problem, "pgd", start=CENTRE, iterations=0)
    assert (run.point == CENTRE.clip(-1, 2.5)).all()


@pytest.mark.parametrize(
    "slip",
    [
        {"prox": lambda self, x, step: shrink_entries(x, 2 * step)},
        {"gradient": lambda self, x: WEIGHTS * (x - CENTRE) + np.sign(x)},
        {"objective": lambda self, x: np.sum(WEIGHTS * (x - CENTRE) ** 2) / 2},
    ],
)
def test_the_check_finds_a_part_that_is_counted_twice_or_not_at_all(slip):
    methods = {name: vars(Shrunk)[name] for name in ("start", "objective", "gradient", "prox")}
    (fault,) = problem_faults(type("Slip", (sb.Problem,), methods | slip | {"part": "lasso"})())
    assert "must include the nonsmooth part" in fault
