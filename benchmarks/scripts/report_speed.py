"""Time tables, figures and start-up: `python -m benchmarks.scripts.report_speed`.

The results are simulated.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from copy import copy
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from tabulate import tabulate

import stepbench as sb
from benchmarks.scripts.simulated_results import simulate

# Problems, solvers and seeds.
_SHAPES = {"1": (1, 1, 1), "1,000": (20, 10, 5), "100,000": (200, 25, 20), "many": (10_000, 10, 1)}
_FOLDERS = ("1", "1,000", "100,000")
_COMMANDS = [
    ("--help", ""),
    ("list", ""),
    *(("table", folder) for folder in _SHAPES),
    ("table --metric exponent", "many"),
    ("report", "1"),
    ("report", "1,000"),
]
_METRICS = ("seconds", "gradients", "memory", "gap", "exponent")
_FIGURES = ("convergence", "complexity", "performance-profile", "data-profile")


def seconds(call: Callable[[], object]) -> float:
    """The best of three calls, or of as many as begin within half a second."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.5:
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return min(times)


def views() -> Iterator[list[Any]]:
    """Each view gets a copy of untouched results, so that none finds another's work done."""
    yield ["`sb.load`", *(seconds(partial(sb.load, folder)) for folder in _FOLDERS)]
    loaded = [sb.load(folder) for folder in _FOLDERS]
    copy(loaded[0]).plot(out="figure.pdf")  # imports

    def row(method: str, *arguments: str, **keywords: Any) -> list[Any]:
        def view(results: sb.Results) -> None:
            getattr(copy(results), method)(*arguments, **keywords)

        call = f"`{method}({', '.join(map(repr, arguments))})`"
        return [call, *(seconds(partial(view, results)) for results in loaded)]

    yield row("table")
    yield from (row("table", metric) for metric in _METRICS)
    for kind in _FIGURES:
        yield row("plot", kind, problem=None if "profile" in kind else "problem-0", out="it.pdf")


def commands() -> Iterator[list[Any]]:
    for command, folder in _COMMANDS:
        runs = " x ".join(f"{count:,}" for count in _SHAPES.get(folder, ()))
        yield [f"`stepbench {command}`", runs, seconds(partial(stepbench, f"{command} {folder}"))]


def stepbench(arguments: str) -> None:
    call = [sys.executable, "-m", "stepbench", *arguments.split()]
    subprocess.run(call, check=True, capture_output=True)


def show(rows: Iterator[list[Any]], *header: str) -> None:
    print(tabulate(list(rows), header, "github", floatfmt=".2f"), end="\n\n", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, shape in _SHAPES.items():
            simulate(Path(name), *shape)
        show(views(), "seconds, by the runs in the folder", *_FOLDERS)
        show(commands(), "command", "problems x solvers x seeds", "seconds")
        print(f"The report of 1,000 runs: {Path('1,000/report.html').stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
