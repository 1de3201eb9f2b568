"""In a Dask worker: each thread drives a `Worker`, with the limits of a local run."""

import pickle
import tempfile
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stepbench.core.errors import Absent
from stepbench.core.fingerprints import source_fingerprint
from stepbench.core.gpus import Gpu, gpus
from stepbench.core.imports import find_module
from stepbench.core.status import Status
from stepbench.study.pools import most_workers
from stepbench.study.slots import slot
from stepbench.study.worker import Limits, Worker, WorkerFailed


@dataclass(frozen=True)
class Setting:
    """What a remote worker needs besides its tasks."""

    limits: Limits
    #: By name, the file name and the content of each of the user's modules.
    modules: Mapping[str, tuple[str, bytes]]
    stepbench: str = field(default_factory=source_fingerprint)
    #: Also the topic under which the start of each task is announced.
    study: str = field(default_factory=lambda: f"stepbench-{uuid.uuid4().hex}")


class _Seat:
    """One thread's worker for one study."""

    def __init__(self, setting: Setting) -> None:
        self.study, self._limits = setting.study, setting.limits
        self._folder = tempfile.TemporaryDirectory(prefix="stepbench-")
        for path, content in _files_needed(setting.modules):
            (file := Path(self._folder.name, path)).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        self._worker = Worker(setting.limits, [self._folder.name])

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


def _files_needed(modules: Mapping[str, tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    """All but the packages that are here unchanged: these have their data and libraries too."""
    packages = defaultdict(list)
    for name in modules:
        packages[name.partition(".")[0]].append(name)
    for names in packages.values():
        if not all(_content_here(name) == modules[name][1] for name in names):
            for name in names:
                file, content = modules[name]
                folders = name.split(".")[: None if file.startswith("__init__.") else -1]
                yield "/".join([*folders, file]), content


def _content_here(module: str) -> bytes | None:
    spec = find_module(module)
    return Path(spec.origin).read_bytes() if spec and spec.origin and spec.has_location else None
