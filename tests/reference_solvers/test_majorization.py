from itertools import islice, pairwise

import numpy as np
import pytest
from scipy.optimize import nnls

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.core.points import Blocks
from tests.instances import instance

INNERS = ["accurate", "exact", "step", "sweeps"]
LABELS = ["nmf-synthetic", "cp-synthetic"]


def iterates(problem, spec, count=6, start=None):
    solver, rng = sb.solver(spec), np.random.default_rng(0)
    start = start or problem.start(rng)
    view = prepare(problem, solver).begin().problem
    return [start, *islice(solver.function(view, start, rng, **solver.options), count)]


def assert_same(first, second):
    for ours, theirs in zip(first[-1], second[-1], strict=True):
        assert ours == pytest.approx(theirs, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("inner", INNERS)
@pytest.mark.parametrize("method", ["bcd", "bmm", "bcd-dr", "bmm-dr"])
def test_the_objective_never_rises(label, inner, method):
    problem = instance(label)
    values = [problem.objective(x) for x in iterates(problem, f"{method}[inner={inner}]")]
    assert np.all(np.diff(values) < 0)


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("inner", ["accurate", "exact", "step"])
@pytest.mark.parametrize("schedule", ["log", "power"])
def test_a_small_radius_is_the_length_of_each_move(label, inner, schedule):
    spec = f"bmm-dr[inner={inner},radius=1e-4,schedule={schedule},decay=0.7]"
    for t, (old, new) in enumerate(pairwise(iterates(instance(label), spec)), start=1):
        radius = 1e-4 * t**-0.7 / (np.log(t + 1) if schedule == "log" else 1)
        assert list(map(np.linalg.norm, new - old)) == pytest.approx([radius] * len(new))


@pytest.mark.parametrize("inner", INNERS)
@pytest.mark.parametrize(
    ("special", "plain"),
    [("bcd-dr[radius=inf,", "bcd["), ("bmm[rho=0,", "bcd["), ("bmm-dr[radius=1e9,", "bmm[")],
)
def test_the_methods_reduce_to_each_other(small, inner, special, plain):
    assert_same(*(iterates(small, f"{spec}inner={inner}]") for spec in (special, plain)))


def test_one_step_is_adaptive_bcd(small):
    assert_same(iterates(small, "bcd[inner=step]"), iterates(small, "adaptive-bcd"))


def test_an_accurate_step_solves_the_proximal_problem(small):
    (W, H), (new, _) = iterates(small, "bmm[rho=4]", count=1)
    system = np.vstack([H.T, 2 * np.eye(3)])
    exact = [nnls(system, np.r_[row, 2 * old])[0] for row, old in zip(small.data, W, strict=True)]
    assert new == pytest.approx(np.array(exact), abs=1e-5)


def test_sweeps_follow_their_formula(small):
    start, ours = iterates(small, "bmm-dr[inner=sweeps,rho=0.5,radius=0.05,schedule=power]", 1)
    W, V = start[0].copy(), start[1].T.copy()
    for U, other, data in [(W, V, small.data), (V, W, small.data.T)]:
        old, G, M = U.copy(), other.T @ other, data @ other
        for j in [0, 1, 2] * 5:
            move = (M[:, j] - U @ G[:, j] - 0.5 * (U - old)[:, j]) / (G[j, j] + 1)
            U[:, j] = np.maximum(U[:, j] + move * min(1, 0.05 / np.linalg.norm(move)), 0)
    assert_same([ours], [Blocks([W, V.T])])


def test_the_default_rho_keeps_the_sweeps_stable_beside_a_faint_component(small):
    W, H = small.start(np.random.default_rng(0))
    start = Blocks([W, H * np.array([[100.0], [1.0], [0.01]])])
    values = [small.objective(x) for x in iterates(small, "bmm[inner=sweeps]", start=start)]
    assert np.all(np.diff(values) < 0)


def test_the_radius_helps_thirty_steps_on_the_flat_problem_from_the_raw_start():
    flat = sb.problem("nmf-flat")

    def median_error(solver):
        runs = [sb.solve(flat, solver, seed=seed, iterations=50) for seed in range(5)]
        return np.median([run.rows[-1]["relative_error"] for run in runs])

    assert median_error("bcd-dr") < 1e-6 < median_error("bcd")
