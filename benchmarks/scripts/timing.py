"""Clocks and tables that the measuring scripts share."""

import math
import subprocess
import sys
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

from tabulate import tabulate

from stepbench.measure.stepping import Trial

_ROUNDS = 5


def best_seconds(
    work: Callable[[], object], wait: Callable[[], None] = lambda: None, patience: float = math.inf
) -> float:
    """The least time of a few calls, of which none begins after `patience` seconds.

    `wait` lets a device finish.
    """

    def timed() -> float:
        wait()
        began = perf_counter()
        work()
        wait()
        return perf_counter() - began

    times = [timed()]
    while len(times) < _ROUNDS and sum(times) < patience:
        times.append(timed())
    return min(times)


def command_seconds(module: str, *arguments: object) -> float:
    """How long a user waits for `python -m module`."""
    call, began = [sys.executable, "-m", module, *map(str, arguments)], perf_counter()
    done = subprocess.run(call, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(call)} failed:\n{done.stdout}{done.stderr}")
    return perf_counter() - began


def seconds_per_iteration(trial: Trial, iterations: int) -> float:
    """The best of a few stretches of that many iterations, after set-up and compilation."""
    stepper = trial.after(2)
    return best_seconds(lambda: stepper.advance(stepper.iteration + iterations)) / iterations


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print a Markdown table, with three digits to a number."""
    cells = [[three_digits(it) if isinstance(it, float) else it for it in row] for row in rows]
    table = tabulate(cells, header, tablefmt="github", disable_numparse=True)
    print(f"{title}\n\n{table}\n", flush=True)


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"
