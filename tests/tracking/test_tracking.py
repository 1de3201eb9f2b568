import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import stepbench as sb
from benchmarks.cases import CASES
from stepbench.gate.suite import asv_suite
from stepbench.gate.verdict.rules import TRACED_MEMORY
from stepbench.tracking import Case
from stepbench.tracking.case import TargetMissed, objective_after

SMALL = "nmf-synthetic[samples=30,features=20,rank=3]"


@pytest.mark.parametrize("solver", ["mu", "sklearn-mu"])
def test_the_count_is_exact_between_checkpoints(solver):
    before, at = (sb.solve(SMALL, "mu", iterations=n).rows[-1]["objective"] for n in (36, 37))
    assert Case(SMALL, solver, target=(before + at) / 2).iterations == 37


@pytest.mark.parametrize(("period", "first"), [(7, 7), (3, 60), (2, 89)])
def test_a_black_box_that_goes_uphill_is_counted_at_its_first_arrival(period, first):
    def fit(problem, start, iterations, seed):
        is_low = iterations % period == first % period
        distance = 0 if is_low and iterations >= first else (2 - is_low) / iterations**0.01
        return np.array([1 + distance, 1])

    assert Case("rosenbrock", fit, target=0, budget=200).iterations == first


def test_a_name_is_kept_only_if_it_was_chosen():
    case = Case(SMALL, "mu", target=1)
    assert replace(case, solver="hals").name == f"hals on {SMALL}"
    assert replace(replace(case, name="mine"), solver="hals").name == "mine"


def test_a_solver_with_its_own_start_and_stop_reports_its_own_counts():
    def bowl():
        return sb.problem(
            "function", objective=lambda x: x @ x, gradient=lambda x: 2 * x, start=[9]
        )

    def fit(problem):
        x, steps = np.ones(1), 0
        while problem.objective(x) > 1e-6:
            x, steps = x / 2, steps + 1
        problem.log(halvings=steps)
        return x

    case = Case(bowl, fit, target=1.0)
    assert case.name == "fit on bowl"
    outcome = case.outcome()
    assert (outcome["halvings"], outcome["values"], outcome["objective"]) == (10, 11, 4.0**-10)
    assert np.isnan(outcome["iterations"])


@pytest.mark.parametrize(
    "fields", [{"thresholds": {"time": 0.1}}, {"metrics": []}, {"target": "low"}, {"name": 3}]
)
def test_a_wrong_case_is_refused(fields):
    with pytest.raises(sb.InputError):
        Case(SMALL, "mu", **{"target": 1} | fields)


def test_pytest_benchmark_saves_counts_and_memory(tmp_path):
    case = f"sb.Case({SMALL!r}, 'mu', target=1.0, budget=50)"
    test = f"import stepbench as sb\ndef test_it(benchmark): {case}.benchmark(benchmark, rounds=3)"
    (tmp_path / "test_it.py").write_text(test)
    call = [sys.executable, "-m", "pytest", "--benchmark-json", "saved.json"]
    variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    subprocess.run(call, cwd=tmp_path, env=variables, check=True, capture_output=True)
    (saved,) = json.loads((tmp_path / "saved.json").read_text())["benchmarks"]
    iterations = Case(SMALL, "mu", target=1.0).iterations
    assert (saved["extra_info"]["blocks"], saved["stats"]["rounds"]) == (2 * iterations, 3)
    assert saved["extra_info"]["memory"] > 0


def test_a_missed_target_raises():
    with pytest.raises(TargetMissed, match="after 5 iterations"):
        _ = Case(SMALL, "mu", target=0, budget=5).iterations


def test_a_stride_rounds_the_count_up():
    target = sb.solve(SMALL, "mu", iterations=37).rows[-1]["objective"]
    outcome = Case(SMALL, "mu", target=target, budget=50, stride=10).outcome()
    assert (outcome["iterations"], outcome["blocks"]) == (40, 80)
    assert outcome["objective"] == sb.solve(SMALL, "mu", iterations=50).rows[-1]["objective"]


def test_asv_gets_each_value_and_skips_what_a_commit_lacks():
    case, absent = Case(SMALL, "mu", target=1.0, budget=50), Case(SMALL, "absent", target=1.0)
    suite = asv_suite([case, absent])()
    suite.setup(case.name)
    assert suite.track_iterations(case.name) == case.iterations
    assert suite.track_calls(case.name, "blocks") == 2 * case.iterations
    assert suite.track_accuracy(case.name) == objective_after(case.trial, 50)
    assert 0 < suite.track_peak_memory(case.name) < suite.track_process_memory(case.name)
    with pytest.raises(NotImplementedError, match="unknown solver"):
        suite.setup(absent.name)


def test_asv_runs_a_failing_case_only_once():
    case = Case(SMALL, "mu", target=0, budget=5)
    suite = asv_suite([case])()
    with pytest.raises(TargetMissed):
        suite.setup(case.name)
    with pytest.raises(RuntimeError, match="earlier"):
        suite.setup(case.name)


def test_no_case_of_ours_is_skipped_for_a_typo():
    assert not [name for name, case in CASES.items() if case.backend == "numpy" and case.lacks()]


@pytest.mark.parametrize("solver", ["levenberg-marquardt", "scipy-trust-exact"])
def test_traced_memory_repeats_although_scipy_fills_the_attribute_cache(solver):
    case = Case("rosenbrock[size=30]", solver, target=0, budget=150)
    for _ in range(30):  # CPython gives each of a class's first 30 instances 8 bytes less
        case.replay().advance(1)
    peaks = [case.traced_memory() for _ in range(4)]
    assert max(peaks) - min(peaks) < TRACED_MEMORY.floor / 2


SOLVERS = """
import mmap, subprocess, sys

CACHE = {}

def caches(problem, x, rng):
    if not CACHE:
        CACHE["gradient"] = problem.gradient(x)
    yield x

def maps(problem, x, rng):
    yield from [x] * 10
    with mmap.mmap(-1, 10**8) as pages:
        pages[::4096] = bytes(len(range(0, 10**8, 4096)))
    yield x

def delegates(problem, x, rng):
    yield from [x] * 10
    subprocess.run([sys.executable, "-S", "-c", "import time; a = b'x' * 10**8; time.sleep(0.2)"])
    yield x
"""


def test_every_seed_and_replay_of_a_case_starts_afresh(own_code):
    case = Case(SMALL, "solvers.py:caches", target=1e9, budget=1, seeds=2)
    for seed in (0, 1):
        (replay := case.replay()).advance(1)
        assert replay.work.counts()["gradients"] == case.outcome(seed)["gradients"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("solver", ["maps", "delegates"])
def test_memory_in_asv_includes_what_is_not_traced(own_code, solver):
    case = Case(SMALL, f"solvers.py:{solver}", target=1e9, budget=20)
    assert case.peak_memory() == pytest.approx(1e8, rel=0.2)
    assert case.traced_memory() < 1e6


OWN = """
import stepbench as sb

def misspelt():
    return sb.problem("no-such-problem")

def excuse():
    raise sb.InputError("unknown trouble")
"""


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "solvers.py").write_text(SOLVERS)
    (tmp_path / "needy.py").write_text("import no_such_library")
    (tmp_path / "asks.py").write_text("import stepbench as sb; sb.solver('no-such-solver')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize(
    "spec", ["gone", "rosenbrock[gone=1]", "own.py:gone", "gone.py:f", "gone:f", "gone.sub:f"]
)
def test_what_a_commit_lacks_is_absent(own_code, spec):
    assert "gone" in Case(spec, "pgd", target=0).lacks()


@pytest.mark.parametrize(
    "spec", ["own.py:misspelt", "own.py:excuse", "needy:f", "asks.py:f", "nmf[data=gone.csv]"]
)
def test_what_fails_by_itself_is_broken(own_code, spec):
    with pytest.raises(sb.InputError):
        Case(spec, "pgd", target=0).lacks()
