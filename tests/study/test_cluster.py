"""A real scheduler and two workers with nannies on loopback."""

import os
import pickle
import shutil
import signal
import socket
import time
from contextlib import closing
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from unittest import mock

import cloudpickle
import filelock
import pandas as pd
import pytest

import stepbench as sb
from stepbench.core import pickling
from stepbench.core.gpus import Gpu
from stepbench.results.provenance import cores
from stepbench.study.workers.cluster import ClusterPool
from stepbench.study.workers.pools import LocalPool, Task
from stepbench.study.workers.slots import slot
from stepbench.study.workers.travel import packed, search_path
from stepbench.study.workers.worker import Limits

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


def on_cluster(client, modules=None, **limits):
    return ClusterPool(client.scheduler.address, Limits(**limits), modules or {})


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


@pytest.mark.parametrize("shared_disk", [True, False])
def test_a_package_arrives_whole(client, tmp_path, shared_disk):
    (lab := tmp_path / "lab").mkdir()
    for name in ("__init__.py", "by_computed_name.py", "table.txt"):
        (lab / name).write_text("STEP = 3")
    pool = on_cluster(client, {"lab": lab / "__init__.py"})
    if not shared_disk:
        shutil.rmtree(lab)

    def job(_):
        part = import_module("lab.by_computed_name")
        return part.STEP, Path(part.__file__).with_name("table.txt").exists()

    assert answers(pool, job, 1) == [(3, shared_disk)]


def test_files_and_libraries_are_the_workers(client, small, tmp_path, monkeypatch):
    """On a shared disk, the working folder is the study's."""
    monkeypatch.chdir(tmp_path)
    Path("here.txt").write_text("0.01")
    Path("there.txt").write_text("1")
    # This machine sees other content than the workers do.
    monkeypatch.setattr("stepbench.study.dependence.dependencies._content", lambda *_: "another")

    def method(problem, x, rng):
        step = float(Path("here.txt").read_text()) * float(Path("there.txt").read_text())
        yield problem.project(x - step * problem.gradient(x))

    def study():
        settings = {"scheduler": client.scheduler.address, "out": "results", "settle": 0}
        run = sb.run(small, method, seeds=1, iterations=1, **settings).runs.iloc[0]
        assert run.status == "budget"
        return run.objective, len(sb.load("results", superseded=True).runs)

    first, _ = study()
    assert first == sb.solve(small, method, iterations=1).trace.objective.iloc[-1]
    assert study() == (first, 1)
    Path("there.txt").write_text("0.5")
    assert study()[0] != first


def test_code_from_another_python_is_refused(monkeypatch):
    sent = pickling.dumps(lambda: None)
    monkeypatch.setattr(pickling, "_PYTHON", "3.0")
    with pytest.raises(sb.InputError, match=r"this worker has 3\.0"):
        pickle.loads(sent)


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
        from stepbench.study.workers import remote

        remote.gpus = lambda: found

    client.run(pretend, GPUS)
    monkeypatch.setattr("stepbench.study.workers.pools.gpus", lambda: [*GPUS, Gpu("7", "", "T4")])
    for pool in (on_cluster(client, on_gpu=True), LocalPool(3, Limits(on_gpu=True))):
        runs = answers(pool, interval(tmp_path_factory.mktemp("meeting")), 6)
        assert {gpu for _, _, gpu, _ in runs} == {"4", "6"}
        assert not any(overlap(run for run in runs if run[2] == gpu) for gpu in "46")


def test_only_the_run_that_kills_workers_is_blamed(client, monkeypatch):
    monkeypatch.setattr("stepbench.study.workers.cluster._MOST_STARTS", 2)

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


@pytest.mark.parametrize(
    ("wait", "message"), [("0.2s", "no worker came"), ("ever", "write a time")]
)
def test_a_limit_holds_for_the_first_worker_too(shared_cluster, small, wait, message):
    (client := shared_cluster).cluster.scale(0)
    while client.nthreads():
        time.sleep(0.05)
    with (
        dask.config.set({"stepbench.wait-for-workers": wait}),
        pytest.raises(sb.InputError, match=message),
    ):
        sb.run(small, "mu", scheduler=client.scheduler.address)


def test_only_a_package_that_differs_on_the_worker_is_copied(tmp_path):
    (here,) = packed({"filelock": Path(filelock.__file__)})
    search_path([here], tmp_path)
    assert not list(tmp_path.iterdir())
    path = search_path([here._replace(files=here.files | {"filelock/new.py": b""})], tmp_path)
    assert Path(path[0], "filelock/__init__.py").is_file()


def test_an_unreachable_scheduler_is_named(small, monkeypatch):
    monkeypatch.setattr("stepbench.study.workers.cluster._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(sb.InputError, match="cannot reach a Dask scheduler"):
            sb.run(small, "mu", scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
