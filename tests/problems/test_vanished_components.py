"""A component that is zero in one factor alone can be revived, so its point is not stationary."""

import numpy as np
import pytest

import stepbench as sb

RNG = np.random.default_rng(0)
SAMPLES = RNG.random((12, 3)) @ np.diag([3, 2, 1.0]) @ (RNG.random((3, 8)) ** 4)
TENSOR = np.einsum("ir,jr,kr,lr->ijkl", *(RNG.random((4, 4, 3)) ** 3))
SMF = {"data": SAMPLES, "labels": np.arange(12) % 2, "ridge": 1.0}
#: Each problem, with the axis of each block along which its components lie.
PROBLEMS = {
    "nmf": ("nmf", {"data": SAMPLES}, (1, 0)),
    "cp": ("cp", {"data": TENSOR}, (1, 1, 1, 1)),
    "smf-w": ("smf", SMF, (1, 0, 0)),
    "smf-h": ("smf", SMF | {"model": "h"}, (1, 0, 0)),
}


def with_one_more_component(label, vanished, size):
    """The problem at rank 2, and its best fit of rank 1 beside a faint, useful second component."""
    name, options, axes = PROBLEMS[label]
    smaller, problem = (sb.problem(name, rank=rank, **options) for rank in (1, 2))
    fit, better = (sb.solve(p, "auto", iterations=300).point for p in (smaller, problem))
    blocks = list(fit)
    for index, axis in enumerate(axes):
        # beta goes with the factor that it is lifted with
        owner = index if index < 2 or name == "cp" else int(label == "smf-w")
        extra = np.take(better[index], [np.argmin(np.linalg.norm(better[0], axis=0))], axis=axis)
        blocks[index] = np.concat([fit[index], extra * (size if owner == vanished else 1)], axis)
    return problem, sb.Blocks(blocks)


@pytest.mark.parametrize("size", [0, 1e-200, 1e-12])
@pytest.mark.parametrize("vanished", [0, 1])
@pytest.mark.parametrize("label", PROBLEMS)
def test_it_is_not_stationary(label, vanished, size):
    problem, x = with_one_more_component(label, vanished, size)
    swept = sb.solve(problem, "bcd", start=x, iterations=1).rows[-1]["objective"]
    assert swept < 0.999 * problem.objective(x)
    start = problem.measure(problem.start(np.random.default_rng(0)))
    assert problem.measure(x)["stationarity"] > 1e-3 * start["stationarity"]
    assert problem.measure(x)["objective"] == pytest.approx(problem.objective(x), rel=1e-12)


def test_a_useless_row_leaves_it_stationary_at_any_scale():
    problem = sb.problem("nmf", data=np.diag([4.0, 1, 0]), rank=2)
    W = np.array([[2.0, 0], [0, 0], [0, 0]])
    useless, useful = (np.array([[2.0, 0, 0], row]) for row in ([0, 0, 1], [0, 1, 0]))
    assert problem.measure(sb.Blocks([W, useless]))["stationarity"] < 1e-12
    found = [
        problem.measure(sb.Blocks([W * c, useful / c]))["stationarity"] for c in (1, 1e-9, 1e9)
    ]
    assert found[0] > 0.1
    assert found == pytest.approx([found[0]] * 3)
