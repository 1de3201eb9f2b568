"""In float32 a solver keeps float32, and follows its float64 iterates as far as rounding allows."""

import numpy as np
import pytest

import stepbench as sb
from stepbench.catalog import names as catalog
from stepbench.catalog.trials import prepare
from stepbench.core.points import arrays_of
from tests.instances import instance, labels_for, takes_differences


@pytest.mark.parametrize("solver", catalog.registry("solver"))
def test_float32_is_kept_or_refused(solver):
    if solver == "pgd-adaptive":  # its default first step depends on the precision
        solver += "[step=0.002]"
    for label in labels_for(solver):
        double = sb.solve(instance(label), solver, iterations=3)
        if double.status == "skipped":
            continue
        single = sb.solve(instance(label), solver, iterations=3, dtype="float32")
        if single.status == "skipped":
            assert "float" in single.message
            continue
        assert single.status == double.status, f"{label}: {single.message}\n{single.traceback}"
        first, last = double.trace.objective.iloc[[0, -1]]
        share = 1e-2 if takes_differences(solver, label) else 1e-3
        allowed = share * abs(first - last) + 1e-5 * abs(first)
        assert abs(single.trace.objective.iloc[-1] - last) <= allowed, label
        stepper = prepare(instance(label), solver, dtype="float32").begin()
        stepper.advance(3)
        assert {array.dtype for array in arrays_of(stepper.point)} == {np.dtype("float32")}, label


def test_the_referee_judges_in_float64_on_unrounded_data():
    data = np.random.default_rng(0).random((30, 20))
    run = sb.solve(sb.problem("nmf", data=data, rank=3), "hals", iterations=5, dtype=np.float32)
    W, H = run.point
    assert W.dtype == np.float64
    assert np.array_equal(W, W.astype(np.float32))
    exact = np.sum((data - W @ H) ** 2) / 2
    assert run.trace.objective.iloc[-1] == pytest.approx(exact, rel=1e-12)


def test_rounding_off_a_manifold_neither_fails_nor_beats_the_optimum():
    problem = sb.problem("eigenspace", data=np.diag([3.0, 2, 1, 0]), rank=2)

    def slightly_long(problem, x, rng):
        yield np.eye(4, 2, dtype=np.float32) * np.float32(1 + 1e-6)

    run = sb.solve(problem, slightly_long, dtype="float32")
    assert run.status == "budget"
    assert run.trace.objective.iloc[-1] == pytest.approx(-2.5, abs=1e-14)
    assert sb.solve(problem, slightly_long).status == "infeasible"


def test_runs_of_another_precision_are_not_reused(small, tmp_path):
    runs = [
        sb.run(small, "hals", seeds=1, iterations=5, dtype=dtype, out=tmp_path).runs.iloc[0]
        for dtype in ("float64", "float32")
    ]
    assert [run["dtype"] for run in runs] == ["float64", "float32"]
    assert runs[0].objective != runs[1].objective


def test_an_unknown_dtype_is_refused(small):
    with pytest.raises(sb.InputError, match="float16"):
        sb.solve(small, "hals", dtype="float16")


@pytest.mark.parametrize(("scale", "batch"), [(1e20, True), (1e-25, False)])
def test_data_beyond_the_range_is_skipped_and_no_solver_is_blamed(scale, batch):
    data = scale * np.random.default_rng(0).normal(size=(20, 3))
    problem = sb.problem("logistic", data=data, labels=data[:, 0] > 0)
    results = sb.run(problem, "sag", seeds=2, iterations=40, dtype="float32", batch=batch)
    assert set(results.runs.status) == {"skipped"}
    assert results.runs.message.str.contains("rescale").all()
    assert sb.solve(problem, "sag", iterations=40).status == "budget"
