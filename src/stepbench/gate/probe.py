"""Measure one commit on request. asv's environment runs this file as a script.

It imports nothing of stepbench, whose version there belongs to the commit. Like asv's own server
it imports the suite once and forks for each benchmark. Unlike it, the fork then waits for
requests, so that two commits can take turns every few milliseconds.
"""

import faulthandler
import gc
import itertools
import os
import pickle
import resource
import signal
import statistics
import sys
import time
import traceback
from ast import literal_eval
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any


class CaseSubject:
    """A tracked case."""

    def __init__(self, case: Any) -> None:
        self.case = case

    def identify(self) -> tuple[str, str]:
        """Why this commit cannot run it, or else the problem's fingerprint."""
        reason = self.case.lacks()
        return reason, "" if reason else self.case.fingerprint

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
    """Any other asv benchmark, with one choice of parameters."""

    def __init__(self, benchmark: Any, index: int) -> None:
        self.benchmark, self.index = benchmark, index
        self.skipped: bool | None = None

    def identify(self) -> tuple[str, str]:
        self.prepare()
        if self.skipped:
            return "its setup skips it", ""
        method = getattr(getattr(self.benchmark.func, "__self__", None), "fingerprint", None)
        return "", str(method(*self.benchmark._current_params)) if callable(method) else ""

    def prepare(self) -> None:
        benchmark = self.benchmark
        if self.skipped is None:
            benchmark.set_param_idx(self.index)
            if key := benchmark.setup_cache_key:
                if not (file := Path(f"{key}.pickle")).exists():
                    file.write_bytes(pickle.dumps(benchmark.do_setup_cache()))
                benchmark.set_cache(pickle.loads(file.read_bytes()))
            self.skipped = benchmark.do_setup()

    def value(self) -> float:
        return float(self.benchmark.do_run())

    def time(self, _: int, core: int | None) -> tuple[float, float]:
        pin(core)
        self.benchmark.repeat, self.benchmark.warmup_time = 1, 0
        seconds = statistics.median(self.benchmark.do_run()["samples"])
        return seconds, seconds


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
            facts = {"name": name, "kind": benchmark.type}
            if hasattr(suite, "tracked_cases"):
                name = literal_eval(params[0])
                subjects[name] = CaseSubject(suite.tracked_cases[name])
                facts = {"name": name, "kind": "case"} | {
                    key: getattr(subjects[name].case, key) for key in ("target", "seeds", "timed")
                }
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
            reply = ("error", (f"{type(error).__name__}: {error}", traceback.format_exc()))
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
