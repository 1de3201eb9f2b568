"""A batched run is the single run, less its time."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.core.backend import NUMPY, Backend
from stepbench.core.backend_choice import get_backend
from stepbench.measure.batch_driver import drive_batch
from stepbench.measure.budget import Budget
from stepbench.measure.driver import drive
from stepbench.results.schema import to_table
from stepbench.study import batches
from stepbench.study.jobs import Job
from tests.strict_backend import StrictBackend

DENSE = "logistic-synthetic[samples=15,features=5,ridge=0.05]"
SPARSE = "logistic-synthetic[samples=15,features=12,density=0.3,ridge=0.05,sampler=reshuffle]"
GRAPH = "logistic-graph[graph=lonely,nodes=6,rows=3,features=5]"
BOWL = "tail-bowl[nodes=4,dimension=3,sampler=cyclic]"
# The solvers of each line share their launches.
PAIRINGS = [
    (DENSE, ["psgd", "psgd[step=0.2,decay=0.3]", "psgd[step=1e9,decay=0]"]),
    (DENSE, ["sag", "sag[step=1e9]", "mc-sag"]),
    (DENSE, ["miso-mu"]),
    (SPARSE, ["sag", "sag[step=1e9]", "mc-sag"]),
    (SPARSE, ["miso-mu"]),
    (DENSE.replace("0.05", "0.001"), ["miso-mu-extrapolated"]),
    (GRAPH, ["miso", "rmiso", "rmiso[variant=dynamic]", "miso[lipschitz=9]"]),
    (GRAPH, ["rmiso[variant=radius,radius=0.01]", "rmiso[variant=radius,radius=0.1]"]),
    (GRAPH, ["srmm", "srmm[decay=0.7,rho=2]"]),
    (BOWL, ["sag", "sag[step=1e4]"]),
]
pairings = pytest.mark.parametrize(("spec", "solvers"), PAIRINGS)


def trials(spec, solvers, backend=NUMPY, seeds=(3, 0, 7)):
    problem, chosen = sb.problem(spec), list(map(sb.solver, solvers))
    return [prepare(problem, s, seed=seed, backend=backend) for seed in seeds for s in chosen]


def assert_same_runs(batched, singles, within):
    for ours, single in zip(batched, singles, strict=True):
        assert (ours.status, ours.message) == (single.status, single.message), ours.traceback
        assert ours.trace.seconds.isna().all()
        traces = (run.trace.drop(columns="seconds") for run in (ours, single))
        pd.testing.assert_frame_equal(*traces, rtol=max(within, 1e-10), atol=max(within, 1e-13))
        assert_allclose(ours.point, single.point, rtol=within, atol=within)


@pairings
@pytest.mark.parametrize("budget", [Budget(), Budget(0), Budget(400, tolerance=0.05)], ids=str)
def test_a_batch_gives_each_single_run_bit_for_bit(spec, solvers, budget):
    if spec == BOWL and budget == Budget():
        budget = Budget(40_000)  # past the most visits in a launch
    batched, _ = drive_batch(trials(spec, solvers), budget, threads=2)
    assert_same_runs(batched, [drive(trial, budget) for trial in trials(spec, solvers)], 0)


def test_runs_of_one_batch_end_in_their_own_ways():
    solvers = ["sag", "sag[step=1e9]", "sag[step=1e-6]"]
    runs, _ = drive_batch(trials(DENSE, solvers), Budget(600, tolerance=1e-3))
    assert [run.status for run in runs] == ["converged", "diverged", "budget"] * 3


def test_packed_traces_are_stored_as_their_rows_would_be():
    own = {"size": lambda problem, x: abs(x).sum()}
    chosen = [replace(trial, metrics=own) for trial in trials(DENSE, ["sag", "sag[step=1e9]"])]
    runs, _ = drive_batch(chosen, Budget(600, tolerance=1e-3))
    packed, plain = (to_table({"trace": form(run.rows)} for run in runs) for form in (copy, list))
    assert packed.schema == plain.schema
    assert repr(packed.to_pylist()) == repr(plain.to_pylist())  # NaN equals nothing
    assert packed["size"][0].as_py() == pytest.approx(abs(runs[0].point).sum())


def test_a_batch_in_float32_is_judged_in_float64():
    chosen = trials(SPARSE, ["sag", "mc-sag"], get_backend("numpy", "float32"))
    assert_same_runs(drive_batch(chosen, Budget())[0], [drive(t, Budget()) for t in chosen], 0)


@pairings
@pytest.mark.parametrize(
    ("backend", "iterations", "seeds"),
    [(StrictBackend(), 4, (3, 0)), pytest.param("cupy", 500, range(9), marks=pytest.mark.gpu)],
    ids=["strict", "cupy"],
)
def test_a_warp_per_run_gives_numpys_runs(spec, solvers, backend, iterations, seeds):
    tame = [solver for solver in solvers if "step=1e" not in solver]
    batched, _ = drive_batch(trials(spec, tame, backend, seeds), Budget(iterations))
    singles = [drive(trial, Budget(iterations)) for trial in trials(spec, tame, seeds=seeds)]
    assert_same_runs(batched, singles, 1e-9)


@pytest.mark.gpu
def test_a_study_on_the_device_gives_numpys_runs():
    solvers = "sag[step=[0.1,0.5,1e9]]"
    host, device = (
        sb.run([DENSE, SPARSE], solvers, seeds=50, batch=True, backend=backend).runs
        for backend in ("numpy", "cupy")
    )
    assert list(device.status) == list(host.status)
    sound = host.status == "budget"
    assert_allclose(device.objective[sound], host.objective[sound], rtol=1e-9)


def test_launches_and_copies_of_the_data_do_not_grow_with_the_runs():
    class Counting(Backend):
        launches = copies = 0

        def launch_warps(self, *arguments):
            self.launches += 1
            super().launch_warps(*arguments)

        def asarray(self, host):
            self.copies += 1
            return super().asarray(host)

    few, many = Counting(), Counting()
    drive_batch(trials(DENSE, ["sag"], few, seeds=[0]), Budget(15))
    drive_batch(trials(DENSE, ["sag", "sag[step=0.1]"], many, seeds=range(9)), Budget(15))
    assert (few.launches, few.copies) == (many.launches, many.copies)
    # The warm-up takes two, and filling the table one.
    assert many.launches == len(sb.solve(DENSE, "sag", iterations=15).rows[1:]) + 3


@given(st.integers(1, 200), st.integers(1, 70), st.integers(0, 2**23))
def test_batches_cover_each_run_once_within_their_limits(runs, most_runs, most_bytes):
    problem, solver = sb.problem(DENSE), sb.solver("sag")
    jobs = {seed: Job(solver, seed, Budget(), "numpy", 1, batched=True) for seed in range(runs)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(batches._LIMITS, "numpy", (most_runs, most_bytes))
        pieces = [keys for keys, _ in batches.in_batches(problem, jobs)]
    assert [key for keys in pieces for key in keys] == list(jobs)
    largest = max(map(len, pieces))
    assert largest <= most_runs
    assert largest == 1 or largest * 8 * 2**14 <= most_bytes  # what their samplers alone hold


def own_method(problem, x, rng):
    while True:
        x = x - 0.1 * problem.component_gradient(x, problem.visit())
        yield x


def test_a_study_batches_what_it_can_and_resumes(tmp_path):
    solvers = ["sag[step=[0.1,1e9]]", "miso-mu", "pgd", own_method]
    study = {"seeds": 2, "iterations": 60, "save_points": True, "out": tmp_path}
    batched = sb.run([DENSE, GRAPH], solvers, batch=True, **study)
    runs = batched.runs[batched.runs.status != "skipped"]
    shared = runs.method.isin(["sag", "miso-mu"])
    assert_array_equal(runs.shared_seconds > 0, shared)
    assert_array_equal(runs.seconds.isna(), shared)
    assert runs.memory[shared].isna().all()
    assert batched.traces.seconds[batched.traces.solver == "miso-mu"].isna().all()
    point = batched.point(GRAPH, "sag[step=0.1]", seed=1)
    assert_array_equal(point, sb.solve(GRAPH, "sag[step=0.1]", seed=1, iterations=60).point)

    again = sb.run([DENSE, GRAPH], solvers, batch=True, **study)
    assert_array_equal(again.runs.shared_seconds, batched.runs.shared_seconds)

    timed = sb.run([DENSE, GRAPH], solvers, **study).runs
    assert timed.shared_seconds.isna().all()
    assert timed.seconds[timed.status != "skipped"].notna().all()
    assert sb.load(tmp_path).runs.shared_seconds.isna().all()
    apart = ["seconds", "shared_seconds", "lost_seconds", "memory", "date", "point"]
    apart += [column for column in timed if column.startswith("why_no_")]
    pd.testing.assert_frame_equal(
        timed.drop(columns=apart), batched.runs.drop(columns=apart), rtol=1e-10
    )
    # Timed runs hold all that a batch would give.
    kept = sb.run([DENSE, GRAPH], solvers, batch=True, **study).runs
    assert_array_equal(kept.seconds, timed.seconds)


def test_tuning_in_batches_makes_the_same_choice(tmp_path):
    single, batched = (
        sb.run(
            DENSE, "sag", seeds=1, tune=True, trials=6, batch=batch, out=tmp_path / str(batch)
        ).runs
        for batch in (False, True)
    )
    assert batched.tuned[0] == single.tuned[0]
    assert sb.load(tmp_path / "True" / "tuning").runs.shared_seconds.nunique() == 3  # rounds


def test_a_batch_that_times_out_leaves_a_row_for_each_run():
    runs = sb.run(DENSE, "sag", seeds=3, iterations=10**12, timeout=0.3, batch=True).runs
    assert list(runs.status) == ["timeout"] * 3
    assert "in a batch of 3 runs" in runs.message[0]


def test_the_command_batches_and_refuses_a_budget_in_seconds(command, tmp_path):
    call = ["run", "-p", DENSE, "-s", "sag", "--batch"]
    refused = command(*call, "--seconds", 1)
    assert refused.returncode == 2
    assert "no budget in seconds" in refused.stderr
    assert command(*call).returncode == 0
    assert np.isfinite(sb.load(tmp_path / "results").runs.shared_seconds).all()
