"""Where runs happen. This machine's pool is here; `cluster` has the other."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from importlib import import_module
from itertools import islice
from pickle import dumps
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol, TypeAlias

from stepbench.core.errors import InputError
from stepbench.core.gpus import gpus
from stepbench.results.provenance import cores
from stepbench.study.workers.worker import Limits, Worker, WorkerFailed

#: Each task's number with its answer or its `WorkerFailed`, as they finish.
Answers: TypeAlias = Generator[tuple[int, Any], None, None]


class Task(NamedTuple):
    """A pickled job and its pickled problem, which consecutive tasks share."""

    number: int
    job: bytes
    problem: bytes


class Pool(Protocol):
    def map(self, tasks: Iterable[Task], meanwhile: Callable[[], object]) -> Answers:
        """Run the tasks. `meanwhile` may be called, often, if that takes no core from them."""

    def close(self) -> None: ...


def _import(module: str) -> None:
    import_module(module)


def most_workers(threads: int) -> int:
    """Workers that share cores would time each other."""
    if threads > cores():
        raise InputError(f"threads={threads} exceeds this machine's {cores()} cores")
    return cores() // threads


class LocalPool:
    def __init__(self, jobs: int, limits: Limits) -> None:
        self._workers = [Worker(limits) for _ in range(min(jobs, most_workers(limits.threads)))]
        if limits.on_gpu:  # one each, and of one model, since all runs count as this machine's
            alike = [gpu for gpu in gpus() if gpu.model == gpus()[0].model]
            del self._workers[len(alike) :]
            for worker, gpu in zip(self._workers, alike, strict=False):
                worker.move_to(gpu)
        self.size = len(self._workers)
        self._threads = ThreadPoolExecutor(len(self._workers))
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self._workers:
            worker.start()
            self._idle.put(worker)

        self._has_spare_core = len(self._workers) * limits.threads < cores()

    def preload(self, module: str) -> None:
        """Let the workers import it while this process goes on, if a core is free for that."""
        for _ in self._workers if self._has_spare_core else ():
            self._threads.submit(self._attempt, Task(0, dumps(_import), dumps(module)))

    def map(self, tasks: Iterable[Task], meanwhile: Callable[[], object]) -> Answers:
        tasks = iter(tasks)
        running: set[Future[tuple[int, Any]]] = set()
        while True:
            # One task waits behind each worker, so that none idles while a run is saved.
            for task in islice(tasks, 2 * len(self._workers) - len(running)):
                running.add(self._threads.submit(self._attempt, task))
            if not running:
                return
            if self._has_spare_core:
                meanwhile()
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from sorted((future.result() for future in finished), key=lambda done: done[0])

    def _attempt(self, task: Task) -> tuple[int, Any]:
        worker = self._idle.get()
        try:
            return task.number, worker.call(task.job, task.problem)
        except WorkerFailed as failure:
            return task.number, failure
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()
