"""A real scheduler and two workers on loopback, which cannot see the user's folder."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest

import stepbench as sb
from tests.study.test_runner import wait_until

PROBLEMS = ["nmf-synthetic[samples=30,features=20,rank=3]", "logistic-synthetic[samples=50]"]
SOLVER = """
import time

def method(problem, x, rng):
    from step_sizes.chosen import STEP
    time.sleep(0.01)
    while True:
        x = problem.project(x - STEP * rng.random() * problem.gradient(x))
        yield x
"""
VARYING = ["seconds", "memory", "lost_seconds", "date", "command", "jobs", "dependencies"]


@pytest.fixture
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:

        def start(*arguments):
            common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            call = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                *common,
                "--scheduler-file",
                "address",
            ]
            process = stack.enter_context(
                subprocess.Popen(call, cwd=folder, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        file = folder / "address"
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], workers


def test_every_way_of_running_gives_the_same_numbers(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "step_sizes").mkdir()
    (tmp_path / "step_sizes/__init__.py").touch()
    (tmp_path / "step_sizes/chosen.py").write_text("STEP = 0.02\n")
    (tmp_path / "mine.py").write_text(SOLVER)

    def numbers(seeds=10, **settings):
        results = sb.run(
            PROBLEMS, [f"{tmp_path}/mine.py:method", "pgd"], seeds=seeds, iterations=20, **settings
        )
        return results.runs.drop(columns=VARYING), results.traces.drop(columns="seconds")

    def kill_one_worker(finished, total):
        if finished == 15:
            workers[0].kill()

    expected = numbers()
    assert set(expected[0].status) == {"budget"}
    numbers(seeds=3, jobs=2, out=tmp_path / "resumed")
    for settings in [
        {"jobs": 2, "out": tmp_path / "resumed"},
        {"scheduler": address, "progress": kill_one_worker},
    ]:
        for found, wanted in zip(numbers(**settings), expected, strict=True):
            exact = wanted.columns.difference(["gap", "reference"])  # settled from other points
            pd.testing.assert_frame_equal(found[exact], wanted[exact], check_exact=True)
            pd.testing.assert_series_equal(found.gap, wanted.gap, atol=1e-8)
    assert workers[0].wait(10) == -9


def test_an_unreachable_scheduler_is_named(small, monkeypatch):
    monkeypatch.setattr("stepbench.study.cluster._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(sb.InputError, match="cannot reach a Dask scheduler"):
            sb.run(small, "mu", scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
