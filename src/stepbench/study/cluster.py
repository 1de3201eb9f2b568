"""Runs on an existing Dask cluster.

Each Dask thread drives a `Worker` of its own, so limits and isolation are those of a local run.
The data and the user's modules travel with the tasks: no disk is shared.
"""

import sys
import tempfile
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from stepbench.core.errors import InputError
from stepbench.core.fingerprints import source_fingerprint
from stepbench.core.status import Status
from stepbench.study.pools import Answers, Task, most_workers
from stepbench.study.worker import Limits, Worker, WorkerFailed

_SECONDS_TO_CONNECT = 4
_SUBMITTED_AHEAD = 1000


@dataclass(frozen=True)
class _Setting:
    """What a remote worker needs besides its tasks."""

    limits: Limits
    modules: Mapping[str, bytes]
    stepbench: str = field(default_factory=source_fingerprint)
    study: str = field(default_factory=lambda: uuid.uuid4().hex)


class ClusterPool:
    def __init__(self, address: str, limits: Limits, modules: Mapping[str, Path]) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("a scheduler needs Dask: install the `cluster` extra") from None
        try:
            self._client = distributed.Client(
                address, timeout=_SECONDS_TO_CONNECT, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        if not self._client.nthreads():
            print(f"The scheduler at {address} has no workers yet; waiting.", file=sys.stderr)
        sources = {_relative_path(name, file): file.read_bytes() for name, file in modules.items()}
        self._setting = _Setting(limits, sources)

    def map(self, tasks: Iterable[Task], meanwhile: Callable[[], object]) -> Answers:
        from distributed import KilledWorker, as_completed

        tasks, numbers = iter(tasks), {}
        running = as_completed(loop=self._client.loop)
        setting, sent, problem = self._keep(self._setting), None, None

        def submit(count: int) -> None:
            nonlocal sent, problem
            for task in islice(tasks, count):
                if task.problem is not sent:
                    sent, problem = task.problem, self._keep(task.problem)
                future = self._client.submit(_run_task, setting, task.job, problem, pure=False)
                numbers[future.key] = task.number
                running.add(future)

        submit(_SUBMITTED_AHEAD)
        meanwhile()
        for future in running:
            try:
                answer = future.result()
            except KilledWorker:
                answer = WorkerFailed(Status.ERROR, "every Dask worker that took this run died")
            except Exception as error:
                raise InputError(f"the cluster failed: {error!r}; finished runs are kept") from None
            yield numbers.pop(future.key), answer
            submit(1)

    def _keep(self, value: Any) -> Any:
        """A future of the value. Unlike scattered data, it outlives the worker that holds it."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_Constant(value), key=f"stepbench-{uuid.uuid4().hex}")

    def close(self) -> None:
        with suppress(Exception):
            if self._client.status == "running":
                self._client.run(_end_study, self._setting.study, on_error="ignore")
        self._client.close()


class _Constant:
    def __init__(self, value: Any) -> None:
        self._value = value

    def __call__(self) -> Any:
        return self._value


def _relative_path(module: str, file: Path) -> str:
    parts = module.split(".")
    return "/".join([*(parts if file.stem == "__init__" else parts[:-1]), file.name])


# The rest runs in the Dask workers.

_by_thread: dict[int, tuple[str, Worker, tempfile.TemporaryDirectory[str]]] = {}
_cores: dict[int, threading.Semaphore] = {}


def _run_task(setting: _Setting, job: bytes, problem: bytes) -> Any:
    if setting.stepbench != source_fingerprint():
        return WorkerFailed(
            Status.ERROR, "this Dask worker has another stepbench; install the same"
        )
    thread, threads = threading.get_ident(), setting.limits.threads
    if thread in _by_thread and _by_thread[thread][0] != setting.study:
        _retire(thread)
    if thread not in _by_thread:
        folder = tempfile.TemporaryDirectory(prefix="stepbench-")
        for name, source in setting.modules.items():
            (file := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(source)
        _by_thread[thread] = (setting.study, Worker(setting.limits, [folder.name]), folder)
    with _cores.setdefault(threads, threading.Semaphore(most_workers(threads))):
        try:
            return _by_thread[thread][1].call(job, problem)
        except WorkerFailed as failure:
            return WorkerFailed(*failure.args)  # less its traceback, which need not travel


def _end_study(study: str) -> None:
    for thread, (owner, *_) in list(_by_thread.items()):
        if owner == study:
            _retire(thread)


def _retire(thread: int) -> None:
    if entry := _by_thread.pop(thread, None):
        entry[1].close()
        entry[2].cleanup()
