"""Runs on an existing Dask cluster. `remote` has the workers' side.

The data and the user's modules travel with the tasks: no disk is shared.
"""

import pickle
import sys
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from stepbench.core.errors import InputError
from stepbench.core.status import Status
from stepbench.study.workers.pools import Answers, Task
from stepbench.study.workers.remote import Setting, end_study, run_task
from stepbench.study.workers.travel import packed
from stepbench.study.workers.worker import Limits, WorkerFailed

_WAIT = "stepbench.wait-for-workers"
_SECONDS_TO_CONNECT = 4
_SUBMITTED_AHEAD = 1000
# Dask counts a worker's death against all the tasks that it held, also those that only waited.
# Here a run fails once it has started this often.
_MOST_STARTS = 3
_MOST_SUBMISSIONS_WITHOUT_PROGRESS = 10
_KEPT = "a results folder keeps the finished runs, and the same command resumes"


class ClusterPool:
    def __init__(self, address: str, limits: Limits, modules: Mapping[str, Path]) -> None:
        try:
            import dask
            import distributed
        except ImportError:
            raise InputError("a scheduler needs Dask: install the `cluster` extra") from None
        given = dask.config.get(_WAIT, None)
        try:
            self._patience = dask.utils.parse_timedelta("30s" if given is None else given)
        except (KeyError, ValueError, IndexError):
            raise InputError(f"wrong {_WAIT}={given!r}: write a time, as in 90s or 2h") from None
        # A queue may take hours, so only a limit that the user sets holds for the first worker.
        self._limits_first_wait = given is not None
        try:
            self._client = distributed.Client(
                address, timeout=_SECONDS_TO_CONNECT, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._had_workers, self._is_deserted = bool(self._client.nthreads()), False
        if not self._had_workers:
            how = f"{self._patience:g} s" if self._limits_first_wait else "until one comes"
            print(f"The scheduler at {address} has no workers yet; waiting {how}.", file=sys.stderr)
        self._setting, self._starts = Setting(limits, packed(modules)), Counter[str]()
        self._client.subscribe_topic(self._setting.study, lambda at: self._starts.update(at[1:]))
        #: By future: its task, the name under which it starts, and the futures of its inputs.
        self._pending: dict[Any, tuple[Task, str, list[Any]]] = {}
        self._kept: dict[str, tuple[Any, Any]] = {}

    def map(self, tasks: Iterable[Task], meanwhile: Callable[[], object]) -> Answers:
        from distributed import KilledWorker, as_completed

        tasks, running = iter(tasks), as_completed(loop=self._client.loop)
        in_vain = Counter[str]()
        running.update([self._submit(task) for task in islice(tasks, _SUBMITTED_AHEAD)])
        meanwhile()
        with self._watching_workers():
            for future in running:
                task, name, _ = self._pending[future]
                try:
                    answer = pickle.loads(future.result())
                except KilledWorker:
                    if (starts := self._starts[name]) < _MOST_STARTS:
                        in_vain[name] += 1
                        if in_vain[name] == _MOST_SUBMISSIONS_WITHOUT_PROGRESS:
                            raise InputError(f"Dask's workers keep dying; {_KEPT}") from None
                        del self._pending[future]
                        running.add(self._submit(task, name))
                        continue
                    answer = WorkerFailed(Status.ERROR, f"{starts} Dask workers died while it ran")
                except Exception as error:
                    raise InputError(f"{self._cause(error)}; {_KEPT}") from None
                del self._pending[future], self._starts[name]
                in_vain.clear()
                yield task.number, answer
                running.update([self._submit(task) for task in islice(tasks, 1)])

    def _submit(self, task: Task, name: str = "") -> Any:
        name = name or uuid.uuid4().hex
        inputs = [self._keep("setting", self._setting), self._keep("problem", task.problem)]
        future = self._client.submit(run_task, inputs[0], name, task.job, inputs[1], pure=False)
        self._pending[future] = task, name, inputs
        return future

    def _keep(self, role: str, value: Any) -> Any:
        """A future of the value. Unlike scattered data, it outlives the worker that holds it."""
        kept, future = self._kept.get(role, (None, None))
        if kept is not value or future.status == "error":
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                future = self._client.submit(_Constant(value), key=f"stepbench-{uuid.uuid4().hex}")
            self._kept[role] = value, future
        return future

    @contextmanager
    def _watching_workers(self) -> Iterator[None]:
        """Cancel the tasks once all workers have gone and none has come. Dask would wait on."""
        done = threading.Event()

        def watch() -> None:
            last_seen = time.monotonic()
            while not done.wait(min(1, self._patience / 4)):
                with suppress(Exception):  # the futures tell of a scheduler that has gone
                    has_workers = bool(self._client.nthreads())
                    self._had_workers |= has_workers
                    if has_workers or not (self._had_workers or self._limits_first_wait):
                        last_seen = time.monotonic()
                    elif time.monotonic() - last_seen > self._patience:
                        self._is_deserted = True
                        self._client.cancel(list(self._pending))

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            with suppress(Exception):
                self._client.cancel(list(self._pending))
            self._pending.clear()

    def _cause(self, error: Exception) -> str:
        if self._is_deserted and not self._had_workers:
            return f"no worker came to the cluster in {self._patience:g} s"
        if self._is_deserted:
            return f"all of the cluster's workers have gone, and none came in {self._patience:g} s"
        if self._client.status != "running":
            return "the connection to the scheduler was lost"
        return f"the cluster failed: {error!r}"

    def close(self) -> None:
        with suppress(Exception):
            if self._client.status == "running":
                self._client.run(end_study, self._setting.study, on_error="ignore")
        self._client.close()


class _Constant:
    def __init__(self, value: Any) -> None:
        self._value = value

    def __call__(self) -> Any:
        return self._value
