"""A study's seconds beside two and eight busy processes, against those on the idle machine.

python -m benchmarks.scripts.under_load
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from numpy.random import Generator

import stepbench as sb
from stepbench.protocols.problem import Points

_SPIN = "import time\nend = time.monotonic() + {}\nwhile time.monotonic() < end: pass"


@contextmanager
def load(processes: int, most_seconds: float) -> Iterator[None]:
    """Busy processes, each in a session of its own, which the scheduler treats as our equal."""
    call = [sys.executable, "-S", "-c", _SPIN.format(most_seconds)]
    busy = [subprocess.Popen(call, start_new_session=True) for _ in range(processes)]
    try:
        yield
    finally:
        for process in busy:
            process.kill()
            process.wait()


def sleeps(problem: Any, x: Any, rng: Generator) -> Points:
    while True:
        time.sleep(0.002)
        yield x


def waits_for_a_child(problem: Any, x: Any, rng: Generator) -> Points:
    subprocess.run([sys.executable, "-S", "-c", "sum(range(2 * 10**7))"], check=True)
    yield x


def _study() -> pd.DataFrame:
    solvers: list[Any] = ["hals", "mu", "sklearn-cd", sleeps, waits_for_a_child]
    runs = sb.run("nmf-mnist[samples=1000]", solvers, seeds=3, iterations=50, settle=0).runs
    return runs.groupby("solver", sort=False)[["seconds", "lost_seconds"]].median(skipna=False)


if __name__ == "__main__":
    idle = _study()
    table = {"idle": idle.seconds}
    for processes in (2, 8):
        with load(processes, most_seconds=600):
            loaded = _study()
        table[f"ratio beside {processes}"] = loaded.seconds / idle.seconds
        table[f"lost beside {processes}"] = loaded.lost_seconds
    print(pd.DataFrame(table).round(4).to_string(na_rep="unknown"))
