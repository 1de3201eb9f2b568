"""In a Dask worker: each thread drives a `Worker`, with the limits of a local run."""

import os
import pickle
import tempfile
import threading
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stepbench.core.errors import Absent
from stepbench.core.fingerprints import source_fingerprint
from stepbench.core.gpus import Gpu, gpus
from stepbench.core.status import Status
from stepbench.study.workers.pools import most_workers
from stepbench.study.workers.slots import slot
from stepbench.study.workers.travel import Package, search_path
from stepbench.study.workers.worker import Limits, Worker, WorkerFailed


@dataclass(frozen=True)
class Setting:
    """What a remote worker needs besides its tasks."""

    limits: Limits
    packages: list[Package]
    #: Where the study was started. Runs work there too, on a machine that has this folder.
    folder: str = field(default_factory=os.getcwd)
    stepbench: str = field(default_factory=source_fingerprint)
    #: Also the topic under which the start of each task is announced.
    study: str = field(default_factory=lambda: f"stepbench-{uuid.uuid4().hex}")


class _Seat:
    """One thread's worker for one study."""

    def __init__(self, setting: Setting) -> None:
        self.study, self._limits = setting.study, setting.limits
        self._folder = tempfile.TemporaryDirectory(prefix="stepbench-")
        path = search_path(setting.packages, Path(self._folder.name))
        is_shared = os.access(setting.folder, os.X_OK)
        self._worker = Worker(setting.limits, path, setting.folder if is_shared else None)

    def run(self, name: str, job: bytes, problem: bytes) -> Any:
        from distributed import get_worker

        most_workers(self._limits.threads)  # refuses more threads than there are cores
        usable = sorted(gpus(), key=self._is_other) if self._limits.on_gpu else []
        with slot(self._limits.threads, usable, lambda: self._worker.move_to(None)) as gpu:
            self._worker.move_to(gpu)
            get_worker().log_event(self.study, name)
            return self._worker.call(job, problem)

    def _is_other(self, gpu: Gpu) -> bool:
        return gpu != self._worker.gpu

    def close(self) -> None:
        self._worker.close()
        self._folder.cleanup()


_seats: dict[int, _Seat] = {}


def run_task(setting: Setting, name: str, job: bytes, problem: bytes) -> bytes:
    """The job's answer or its `WorkerFailed`, pickled: Dask would make named tuples plain."""
    return pickle.dumps(_answer(setting, name, job, problem))


def _answer(setting: Setting, name: str, job: bytes, problem: bytes) -> Any:
    if setting.stepbench != source_fingerprint():
        return WorkerFailed(
            Status.ERROR, "this Dask worker has another stepbench; install the same"
        )
    seat = _seats.get(thread := threading.get_ident())
    if seat is None or seat.study != setting.study:
        _retire(thread)
        _seats[thread] = seat = _Seat(setting)
    try:
        return seat.run(name, job, problem)
    except Absent as error:
        return WorkerFailed(Status.ERROR, str(error))
    except WorkerFailed as failure:
        return failure


def end_study(study: str) -> None:
    for thread, seat in list(_seats.items()):
        if seat.study == study:
            _retire(thread)


def _retire(thread: int) -> None:
    if seat := _seats.pop(thread, None):
        seat.close()
