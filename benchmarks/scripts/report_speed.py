"""Time tables, figures and start-up: `python -m benchmarks.scripts.report_speed`.

The results are simulated.
"""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import stepbench as sb
from benchmarks.scripts.simulated_results import simulate
from benchmarks.scripts.timing import best_seconds, command_seconds, show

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

seconds = partial(best_seconds, patience=0.5)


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
        call = partial(command_seconds, "stepbench", *f"{command} {folder}".split())
        yield [f"`stepbench {command}`", runs, seconds(call)]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name, shape in _SHAPES.items():
            simulate(Path(name), *shape)
        show("Tables and figures", ["seconds, by the runs in the folder", *_FOLDERS], [*views()])
        show("Commands", ["command", "problems x solvers x seeds", "seconds"], [*commands()])
        print(f"The report of 1,000 runs: {Path('1,000/report.html').stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
