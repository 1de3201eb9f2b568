import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import stepbench as sb
from benchmarks.scripts import references
from stepbench.results.settled import FILE, read_references, shipped


@dataclass(frozen=True)
class Valley(sb.Problem):
    """Rosenbrock's function, whose least value is 3."""

    def start(self, rng):
        return np.array([-1.2, 1.0])

    def objective(self, x):
        return 3 + rosen(x)

    def gradient(self, x):
        return rosen_der(x)


@dataclass(frozen=True)
class Slope(sb.Problem):
    """It falls for ever."""

    def start(self, rng):
        return np.zeros(1)

    def objective(self, x):
        return float(-x[0])

    def gradient(self, x):
        return -np.ones(1)


CRAWLING = ["pgd[step=1e-9]", "pgd[step=2e-9]"]


def test_solvers_that_barely_move_reach_nothing_and_the_reference_is_paid_once(tmp_path):
    results = sb.run(Valley(name="valley"), CRAWLING, seeds=2, iterations=20, out=tmp_path)
    (reference,) = results.references.itertuples()
    assert (reference.basis, reference.value) == ("settled", pytest.approx(3, abs=1e-6))
    assert np.isinf(results.costs("iterations")).all()
    assert results.runs.gap.min() > 0.99
    written = (tmp_path / FILE).stat().st_mtime_ns
    more = sb.run(Valley(name="valley"), "pgd[step=3e-9]", seeds=2, iterations=20, out=tmp_path)
    assert (tmp_path / FILE).stat().st_mtime_ns == written
    assert more.references.value.item() == sb.load(tmp_path).references.value.item()
    assert more.references.value.item() == reference.value


def test_three_iterations_alone_are_measured_against_a_converged_run(small):
    results = sb.run(small, "hals", seeds=2, iterations=3)
    converged = sb.solve(small, "hals", iterations=5000).trace.objective.iloc[-1]
    assert results.references.value.item() == pytest.approx(converged, rel=1e-4)
    assert (results.runs.gap > 0).all()
    assert (results.runs.point == "").all()


def test_without_a_reference_only_a_level_can_be_reached():
    results = sb.run(Slope(name="slope"), "pgd[step=1]", seeds=1, iterations=10, settle=0.2)
    assert results.references.basis.item() == "unsettled"
    assert not np.isfinite(results.costs("iterations")).any()
    assert results.costs("iterations", "objective=-4").item() == 4
    assert "not settled" in results.table()


def test_stored_runs_are_settled_later_without_their_points(tmp_path):
    study = {"seeds": 1, "iterations": 5, "out": tmp_path}
    first = sb.run(Valley(name="valley"), CRAWLING, settle=0, **study)
    assert first.references.basis.item() == "unsettled"
    assert not np.isfinite(first.costs("iterations")).any()
    second = sb.run(Valley(name="valley"), CRAWLING, **study)
    assert list(second.runs.seconds) == list(first.runs.seconds)
    assert second.references.value.item() == pytest.approx(3, abs=1e-6)


def test_a_beaten_optimum_gives_way_to_the_settled_value():
    results = sb.run(Valley(name="valley", optimum=10.0), "pgd[step=1e-3]", seeds=1, iterations=20)
    (reference,) = results.references.itertuples()
    assert (reference.beaten, reference.value) == (10, pytest.approx(3, abs=1e-6))
    assert (results.traces.gap > 0).all()


def test_the_zoo_comes_with_its_references():
    assert {problem.name for problem in references.problems()} == {
        entry.problem for entry in shipped().values()
    }
    # Real data has the same digest on every machine.
    mnist = shipped()[sb.problem("nmf-mnist").fingerprint, 0]
    reached = sb.solve("nmf-mnist", "hals-extrapolated", iterations=60).trace.objective.iloc[-1]
    assert math.isfinite(mnist.remaining)
    assert mnist.value < reached < 1.01 * mnist.value


def test_a_stall_under_a_huge_offset_is_not_taken_for_the_minimum():
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(200, 5))
    labels = plain[:, 0] > rng.logistic(size=200)
    problems = [
        sb.problem("logistic", data=plain + offset, labels=labels, l1=1e-4, label=f"at {offset}")
        for offset in (0.0, 1e9)
    ]
    results = sb.run(problems, "auto", seeds=1, iterations=100, settle=0.2)
    assert list(results.references.basis) == ["settled", "unsettled"]
    assert "centre them" in results.select(problems[1]).table()


def test_a_long_study_keeps_its_reference_and_the_time_allowed(tmp_path, monkeypatch):
    monkeypatch.setattr("stepbench.study.settling.LEAST_SECONDS", 0.0)
    results = sb.run("nmf-synthetic[rank=2]", "hals", seeds=1, iterations=50, out=tmp_path)
    (settled,) = read_references(tmp_path).values()
    assert settled.seconds == results.runs.seconds.sum()
