"""Isolation, results and resuming."""

import importlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import stepbench as sb
from stepbench.results import store


def idle(problem, x, rng):
    while True:
        yield x


def returns_at_once(problem, x, rng):
    yield from ()


def cheats(problem, x, rng):
    U, s, Vt = np.linalg.svd(problem.data, full_matrices=False)
    yield U[:, :3] * s[:3], Vt[:3]


def hangs(problem, x, rng):
    time.sleep(600)
    yield x


def exits(problem, x, rng):
    yield os._exit(3)


def is_killed(problem, x, rng):
    yield os.kill(os.getpid(), signal.SIGKILL)


def raises(problem, x, rng):
    yield x
    raise RuntimeError("boom")


def test_a_crash_or_a_hang_costs_one_row(small):
    solvers = [hangs, exits, is_killed, raises, "mu"]
    runs = sb.run(small, solvers, seeds=1, iterations=5, timeout=2).runs.set_index("solver")
    assert list(runs.status) == ["timeout", "error", "error", "error", "budget"]
    assert "exited with 3" in runs.message["exits"]
    assert "signal" in runs.message["is_killed"]
    assert 'raise RuntimeError("boom")' in runs.traceback["raises"]
    assert runs.objective["mu"] == pytest.approx(
        sb.solve(small, "mu", iterations=5).rows[-1]["objective"]
    )


def test_gaps_come_from_feasible_runs_only(small):
    results = sb.run(small, [idle, returns_at_once, cheats, "mu"], seeds=2, iterations=20)
    runs = results.runs.set_index("solver")
    assert runs.status["cheats"].eq("infeasible").all()
    assert runs.objective["cheats"].max() < runs.reference.min() <= runs.objective["mu"].min()
    assert runs.gap[["idle", "returns_at_once"]].eq(1).all()
    assert list(results.costs("iteration", 0.5) == np.inf) == list(results.runs.solver != "mu")


def test_a_solver_that_does_nothing_has_a_gap_of_one_even_alone(small):
    assert sb.run(small, idle, seeds=3, iterations=2).runs.gap.eq(1).all()


def test_stored_results_load_whole_and_are_reused_in_any_order(small, tmp_path):
    first = sb.run(small, ["mu", "pgd"], seeds=2, iterations=9, out=tmp_path)
    loaded = sb.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.runs, first.runs)
    pd.testing.assert_frame_equal(loaded.traces, first.traces)
    again = sb.run(small, ["pgd", "mu"], seeds=3, iterations=9, out=tmp_path)
    assert set(first.runs.seconds) < set(again.runs.seconds)
    assert len(list(tmp_path.glob("*.parquet"))) == 1


def test_an_error_is_tried_again(small, tmp_path):
    def needs_a_file(problem, x, rng):
        (tmp_path / "file").read_text()
        yield x

    assert sb.run(small, needs_a_file, seeds=1, out=tmp_path).runs.status[0] == "error"
    (tmp_path / "file").touch()
    sb.run(small, needs_a_file, seeds=1, out=tmp_path)
    assert list(sb.load(tmp_path).runs.status) == ["budget"]


def test_an_edit_to_an_imported_module_supersedes_every_old_run(small, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_step.py").write_text("STEP = 0.01\n")
    (tmp_path / "my_method.py").write_text(
        "def method(problem, x, rng):\n"
        "    from my_step import STEP\n"
        "    yield problem.project(x - STEP * problem.gradient(x))\n"
    )
    method = importlib.import_module("my_method").method
    sb.run(small, method, seeds=3, out=tmp_path)
    (tmp_path / "my_step.py").write_text("STEP = 0\n")
    sb.run(small, method, seeds=1, out=tmp_path)
    assert list(sb.load(tmp_path).runs.gap) == [1]


def test_a_second_writer_is_refused(small, tmp_path):
    with store.open_folder(tmp_path), pytest.raises(sb.InputError, match="another stepbench"):
        sb.run(small, "mu", out=tmp_path)


def test_a_full_disk_keeps_the_finished_runs(small, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    def fill_after_two(finished, total):
        if finished == 2:
            monkeypatch.setattr(os, "fsync", full)

    with pytest.raises(sb.InputError, match="No space left"):
        sb.run(small, "mu", iterations=3, out=tmp_path, progress=fill_after_two)
    assert list(sb.load(tmp_path).runs.seed) == [0, 1]


def test_foreign_folders_are_refused(small, tmp_path):
    with pytest.raises(sb.InputError, match="holds no runs"):
        sb.load(tmp_path)
    sb.run(small, "mu", seeds=1, iterations=1, out=tmp_path)
    (file,) = tmp_path.glob("*.parquet")
    pq.write_table(pq.read_table(file).replace_schema_metadata({"stepbench.format": "99"}), file)
    with pytest.raises(sb.InputError, match="upgrade stepbench"):
        sb.load(tmp_path)


SCRIPT = """
import os, pathlib, stepbench as sb

def stuck(problem, x, rng):
    if not pathlib.Path("mended").exists():
        pathlib.Path("pid").write_text(str(os.getpid()))
        sum(range(10**12))  # never lets another Python thread run
    yield x

sb.run("nmf-synthetic[samples=20,features=10]", ["mu", stuck], seeds=1, out="out")
"""


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("gave up waiting")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_script_leaves_its_runs_and_no_worker(tmp_path, interruption):
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + SCRIPT
    (tmp_path / "study.py").write_text(script)
    call, pid = [sys.executable, "study.py"], tmp_path / "pid"
    with subprocess.Popen(call, cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        wait_until(lambda: pid.exists() and pid.read_text() and any(tmp_path.glob("out/*.parquet")))
        parent.send_signal(interruption)
    wait_until(lambda: not is_running(pid.read_text()))
    (kept,) = sb.load(tmp_path / "out").runs.seconds
    (tmp_path / "mended").touch()
    subprocess.run(call, cwd=tmp_path, check=True)
    runs = sb.load(tmp_path / "out").runs
    assert list(runs.status) == ["budget", "budget"]
    assert runs.seconds[0] == kept


def test_a_failed_repeat_keeps_the_sound_run(small, tmp_path):
    def works_once(problem, x, rng):
        (tmp_path / "file").read_text()
        yield x

    (tmp_path / "file").touch()
    sb.run(small, works_once, seeds=1, out=tmp_path)
    (tmp_path / "file").unlink()
    assert (
        sb.run(small, works_once, seeds=1, out=tmp_path, save_points=True).runs.status[0] == "error"
    )
    assert list(sb.load(tmp_path).runs.status) == ["budget"]


def test_a_stated_optimum_is_part_of_the_problem_and_can_be_refuted(small, tmp_path):
    references = [
        sb.run(small.changed(optimum=optimum), "hals", seeds=1, out=tmp_path).references.iloc[0]
        for optimum in (-5.0, 1.0)
    ]
    assert [found.known for found in references] == [True, False]
    assert references[1].value < 1
