"""Measure one commit on request. asv's environment runs this file as a script.

It imports nothing of stepbench, whose version there belongs to the commit. Like asv's own server
it imports the suite once and forks for each benchmark. Unlike it, the fork then waits for
requests, so that two commits can take turns every few milliseconds.
"""

import dataclasses
import faulthandler
import gc
import itertools
import os
import pickle
import resource
import runpy
import signal
import statistics
import sys
import time
import traceback
from ast import literal_eval
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# What a case asks, as opposed to what it runs. Those of later releases may be missing.
_SETTINGS = ("target", "budget", "seed", "seeds", "stride", "backend", "dtype", "own_stop")
_CHOICES = ("timed", "metrics", "thresholds")
# With these a run says more about the machine, such as a failed download, than about the commit.
_ACCIDENTS = (ImportError, OSError, MemoryError)


class CaseSubject:
    """A tracked case."""

    def __init__(self, case: Any) -> None:
        self.case = case

    def adopt(self, settings: dict[str, Any]) -> None:
        if edits := {k: v for k, v in settings.items() if getattr(self.case, k, v) != v}:
            self.case = dataclasses.replace(self.case, **edits)

    def identify(self) -> dict[str, Any]:
        """Why this commit cannot run it, or else what its problem and its solver are."""
        if reason := self.case.lacks():
            return {"lacks": reason}
        identify = runpy.run_path(str(Path(__file__).with_name("identity.py")))["identify"]
        return {
            "problem": identify(self.case.trial),
            "is_black_box": self.case.trial.solver.is_black_box,
            "own_stop": getattr(self.case, "runs_to_its_stop", False),
            "scores": getattr(self.case, "scores", {}),
            "starts_at_target": getattr(self.case, "starts_at_target", False),
        }

    def prepare(self) -> None:
        self.case.replay()

    def count(self, first: int, last: int) -> list[dict[str, float]]:
        return [self.case.outcome(index) for index in range(first, last)]

    def traced_memory(self) -> int:
        # In the first release, `peak_memory` was the traced figure.
        return getattr(self.case, "traced_memory", self.case.peak_memory)()

    def process_memory(self) -> int:
        return self.case.process_memory()

    def time(self, iterations: int, core: int | None) -> tuple[float, float]:
        pin(core)
        stepper = self.case.replay()
        waits, began = own_waits(), time.process_time()
        stepper.advance(iterations)
        processor = time.process_time() - began
        # If the solver never waited, any further wall time went to other processes.
        wall = stepper.seconds if own_waits() > waits else min(stepper.seconds, processor)
        return wall, processor


class PlainSubject:
    """Any other asv benchmark, with one choice of parameters.

    Each run is set up and torn down by itself, so that the two commits never hold one resource.
    """

    def __init__(self, benchmark: Any, index: int) -> None:
        self.benchmark, self.index = benchmark, index
        self._is_prepared, self._first = False, list[Any]()

    def identify(self) -> dict[str, Any]:
        """Only a run tells whether it skips itself."""
        from asv_runner.benchmarks.mark import SkipNotImplemented

        self.prepare()
        method = getattr(getattr(self.benchmark.func, "__self__", None), "fingerprint", None)
        with self._set_up() as is_skipped:
            if is_skipped:
                return {"lacks": "its setup skips it"}
            digest = str(method(*self.benchmark._current_params)) if callable(method) else ""
            try:
                self._first.append(self.benchmark.do_run())
            except SkipNotImplemented:
                return {"lacks": "it skips itself"}
        return {"fingerprint": digest}

    def prepare(self) -> None:
        benchmark = self.benchmark
        if not self._is_prepared:
            benchmark.set_param_idx(self.index)
            benchmark.repeat, benchmark.warmup_time = 1, 0
            if key := benchmark.setup_cache_key:
                if not (file := Path(f"{key}.pickle")).exists():
                    file.write_bytes(pickle.dumps(benchmark.do_setup_cache()))
                benchmark.set_cache(pickle.loads(file.read_bytes()))
            self._is_prepared = True

    def value(self) -> float:
        if self._first:
            return float(self._first.pop())
        with self._set_up():
            return float(self.benchmark.do_run())

    def time(self, _: int, core: int | None) -> tuple[float, float]:
        pin(core)
        with self._set_up():
            seconds = statistics.median(self.benchmark.do_run()["samples"])
        return seconds, seconds

    @contextmanager
    def _set_up(self) -> Iterator[bool]:
        self.benchmark._redo_setup_next = False
        is_skipped = self.benchmark.do_setup()
        try:
            yield is_skipped
        finally:
            self.benchmark.do_teardown()


def own_waits() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


def pin(core: int | None) -> None:
    if core is not None:
        os.sched_setaffinity(0, {core})


def discover(folder: str, timeout: float) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Each subject by name, and what the gate needs to know about it."""
    from asv_runner._aux import update_sys_path
    from asv_runner.discovery import disc_benchmarks

    update_sys_path(folder)
    subjects: dict[str, Any] = {}
    listing: dict[str, dict[str, Any]] = {}
    for benchmark in disc_benchmarks(folder):
        suite: Any = getattr(benchmark.func, "__self__", None)
        for index, params in enumerate(itertools.product(*benchmark.params)):
            name = full_name = benchmark.name + (f"({', '.join(params)})" if params else "")
            facts: dict[str, Any] = {"name": name, "kind": benchmark.type}
            if hasattr(suite, "tracked_cases"):
                name = literal_eval(params[0])
                subjects[name] = CaseSubject(case := suite.tracked_cases[name])
                facts = {"name": name, "kind": "case"}
                facts["settings"] = {k: getattr(case, k) for k in _SETTINGS if hasattr(case, k)}
                facts["has_glue"] = getattr(case, "adapter", False) or type(case.solver) is not str
                facts |= {key: getattr(case, key) for key in _CHOICES if hasattr(case, key)}
                given = dict.fromkeys(getattr(case, "own_metrics", ()), "lower")
                facts["own_numbers"] = given | dict(getattr(case, "better", {}))
            else:
                subjects[name] = PlainSubject(benchmark, index)
            facts |= {"timeout": benchmark.timeout or timeout, "asv_names": [], "asv_timings": []}
            listing.setdefault(name, facts)["asv_names"].append(full_name)
            listing[name]["asv_timings"] += [full_name] * (benchmark.type == "time")
    return subjects, listing


def answer(pipe: Connection, subject: Any) -> None:
    """The fork's side: serve requests until the gate has no more."""
    while request := pipe.recv():
        method, arguments, seconds = request
        # The default action ends even a compiled loop, and also when the gate itself is gone.
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            reply = ("value", getattr(subject, method)(*arguments))
        except (Exception, SystemExit) as error:
            message, is_accident = f"{type(error).__name__}: {error}", isinstance(error, _ACCIDENTS)
            reply = ("error", (message, traceback.format_exc(), is_accident))
        signal.setitimer(signal.ITIMER_REAL, 0)
        pipe.send(reply)


def write_no_bytecode_in(folder: str) -> None:
    loader: Any = SourceFileLoader
    write = loader.set_data

    def write_elsewhere(self: Any, path: str, *arguments: Any, **keywords: Any) -> None:
        if not Path(path).is_relative_to(folder):
            write(self, path, *arguments, **keywords)

    loader.set_data = write_elsewhere


def serve(pipe: Connection, folder: str, timeout: float) -> None:
    faulthandler.enable()
    write_no_bytecode_in(folder)  # which lies in the user's working tree
    subjects, listing = discover(folder, timeout)
    gc.freeze()
    pipe.send(("value", list(listing.values())))
    while True:
        request = pipe.recv()
        if not (request and request[0] == "fork"):
            continue  # meant for a fork that has died
        if not (pid := os.fork()):
            try:
                answer(pipe, subjects[request[1]])
            finally:
                os._exit(0)
        pipe.send(("ended", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


if __name__ == "__main__":
    os.set_inheritable(handle := int(sys.argv[3]), False)
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(handle), sys.argv[1], float(sys.argv[2]))
