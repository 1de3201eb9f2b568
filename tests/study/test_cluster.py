"""A real scheduler and two workers with nannies on loopback, which cannot see the user's folder."""

import os
import pickle
import signal
import socket
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from unittest import mock

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import stepbench as sb
from stepbench.core.gpus import Gpu
from stepbench.results.provenance import cores
from stepbench.study.cluster import ClusterPool
from stepbench.study.pools import LocalPool, Task
from stepbench.study.remote import _files_needed
from stepbench.study.slots import slot
from stepbench.study.worker import Limits

dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")

PROBLEMS = ["nmf-synthetic[samples=30,features=20,rank=3]", "logistic-synthetic[samples=50]"]
SOLVER = """
import os
import step_sizes.chosen

def method(problem, x, rng):
    assert "MALLOC_TRIM_THRESHOLD_" not in os.environ
    step = step_sizes.chosen.STEP * float(os.getenv("LAB_SCALE", 1))
    step *= float(os.getenv("LAB_ON_WORKERS", 1))
    step *= 1 + hash("the order of a set") % 100 / 100
    while True:
        x = problem.project(x - step * rng.random() * problem.gradient(x))
        yield x
"""
VARYING = ["seconds", "memory", "lost_seconds", "date", "command", "jobs", "dependencies"]
GPUS = [Gpu("4", "0000:19:00.0", "H200"), Gpu("6", "0000:3B:00.0", "H200")]


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    # A death then fails every task that the worker held, as four deaths do by default.
    settings = {"distributed.scheduler.allowed-failures": 0}
    with mock.patch.dict(os.environ), dask.config.set(settings):
        cluster = distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("cluster"),
            env={"LAB_ON_WORKERS": "0.5"},
            silence_logs=50,
        )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client
    for name in ("MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"):  # a nanny that restarts sets them
        os.environ.pop(name, None)


@pytest.fixture
def client(shared_cluster):
    shared_cluster.cluster.scale(2)
    shared_cluster.wait_for_workers(2, timeout=120)
    return shared_cluster


def answers(pool, job, count):
    tasks = [Task(n, cloudpickle.dumps(job), pickle.dumps(n)) for n in range(count)]
    with closing(pool):
        return [answer for _, answer in sorted(pool.map(tasks, lambda: None))]


def on_cluster(client, **limits):
    return ClusterPool(client.scheduler.address, Limits(**limits), {})


def test_every_way_of_running_gives_the_same_numbers(client, tmp_path, monkeypatch):
    assert all(client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values())
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")  # as a `LocalCluster` leaves it
    monkeypatch.setenv("LAB_SCALE", "0.7")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "step_sizes").mkdir()
    (tmp_path / "step_sizes/__init__.py").touch()
    (tmp_path / "step_sizes/chosen.py").write_text("STEP = 0.02\n")
    (tmp_path / "mine.py").write_text(SOLVER)

    def numbers(seeds=4, **settings):
        solvers = [f"{tmp_path}/mine.py:method", "pgd"]
        results = sb.run(PROBLEMS, solvers, seeds=seeds, iterations=20, settle=0, **settings)
        return results.runs.drop(columns=VARYING), results.traces.drop(columns="seconds")

    expected = numbers()
    assert set(expected[0].status) == {"budget"}
    numbers(seeds=1, jobs=2, out=tmp_path / "resumed")
    for settings in [
        {"jobs": 2, "out": tmp_path / "resumed"},
        {"scheduler": client.scheduler.address},
    ]:
        for found, wanted in zip(numbers(**settings), expected, strict=True):
            exact = wanted.columns.difference(["versions"])  # what a worker has loaded so far
            pd.testing.assert_frame_equal(found[exact], wanted[exact], check_exact=True)


def interval(meeting=None):
    """A job that takes a while, and says when, on which GPU and under which Dask worker."""

    def job(number):
        began = time.time()
        if meeting:  # so that two are surely under way at once
            (meeting / str(number)).touch()
            while len(list(meeting.iterdir())) < 2 and time.time() < began + 60:
                time.sleep(0.05)
        time.sleep(0.1)
        return began, time.time(), os.getenv("CUDA_VISIBLE_DEVICES"), os.getppid()

    return job


def overlap(runs):
    return any(second[0] < first[1] for first, second in pairwise(sorted(runs)))


def test_workers_on_one_machine_share_its_cores(client):
    runs = answers(on_cluster(client, threads=cores()), interval(), 10)
    assert len({worker for *_, worker in runs}) == 2
    assert not overlap(runs)


def test_a_slot_takes_only_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.setattr("platform.node", lambda: "a-machine-of-four-cores")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3})

    def give_up():
        raise TimeoutError

    with slot(2, GPUS, give_up) as first, slot(1, GPUS, give_up) as second:
        assert [first, second] == GPUS
        for wanted in [(2, []), (1, GPUS)]:
            with pytest.raises(TimeoutError), slot(*wanted, give_up):
                pass
        with slot(1, [], give_up) as third:
            assert third is None


@pytest.mark.skipif(cores() < 2, reason="two runs at once need two cores")
def test_runs_take_a_gpu_each(client, monkeypatch, tmp_path_factory):
    def pretend(found):
        from stepbench.study import remote

        remote.gpus = lambda: found

    client.run(pretend, GPUS)
    monkeypatch.setattr("stepbench.study.pools.gpus", lambda: [*GPUS, Gpu("7", "", "T4")])
    for pool in (on_cluster(client, on_gpu=True), LocalPool(3, Limits(on_gpu=True))):
        runs = answers(pool, interval(tmp_path_factory.mktemp("meeting")), 6)
        assert {gpu for _, _, gpu, _ in runs} == {"4", "6"}
        assert not any(overlap(run for run in runs if run[2] == gpu) for gpu in "46")


def test_only_the_run_that_kills_workers_is_blamed(client, monkeypatch):
    monkeypatch.setattr("stepbench.study.cluster._MOST_STARTS", 2)

    def job(number):
        if number == 0:
            time.sleep(0.2)
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(60)
        return number

    # With all cores to each run, no other is under way when a worker dies.
    failure, *others = answers(on_cluster(client, threads=cores()), job, 12)
    assert (failure.status, failure.message) == ("error", "2 Dask workers died while it ran")
    assert others == list(range(1, 12))


def test_a_study_ends_when_every_worker_has_gone(client, small, tmp_path):
    def time_limit(finished, total):
        if finished == 2:
            client.cluster.scale(0)

    settings = {"scheduler": client.scheduler.address, "out": tmp_path, "progress": time_limit}
    with (
        dask.config.set({"stepbench.wait-for-workers": "0.5s"}),
        pytest.raises(sb.InputError, match=r"workers have gone.*the same command resumes"),
    ):
        sb.run(small, "mu", seeds=200, iterations=100, **settings)
    kept = sb.load(tmp_path).runs
    assert 2 <= len(kept) < 200
    assert "error" not in set(kept.status)


def test_a_package_that_a_worker_has_unchanged_is_not_replaced():
    here = {"numpy": ("__init__.py", Path(np.__file__).read_bytes())}
    assert not list(_files_needed(here))
    edited = here | {"numpy.version": ("version.py", b"edited")}
    assert list(dict(_files_needed(edited))) == ["numpy/__init__.py", "numpy/version.py"]


def test_an_unreachable_scheduler_is_named(small, monkeypatch):
    monkeypatch.setattr("stepbench.study.cluster._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(sb.InputError, match="cannot reach a Dask scheduler"):
            sb.run(small, "mu", scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
