"""Time reading data, tables, figures and start-up: `python -m benchmarks.scripts.report_speed`.

Data and results are simulated. `--scale 10` makes the data files ten times as long.
"""

import argparse
import io
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr
from copy import copy
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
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


def reading(samples: int) -> Iterator[list[Any]]:
    """From a file to a checked `nmf` problem, beside the bare call of the format's library."""
    rng = np.random.default_rng(0)
    dense = rng.gamma(2, size=(samples, 500)).round(6)
    sparse = scipy.sparse.random_array((samples, 5000), density=0.01, format="csr", rng=rng)
    table = pa.table({"name": [f"s{row}" for row in range(samples)]})
    for place, column in enumerate(dense.T):
        table = table.append_column(f"g{place}", [column])
    formats: dict[str, tuple[Callable[[str], object], Callable[[str], object]]] = {
        "csv": (partial(pyarrow.csv.write_csv, table), pd.read_csv),
        "parquet": (lambda file: table.to_pandas().to_parquet(file), pd.read_parquet),
        "npy": (partial(np.save, arr=dense), np.load),
        "mat": (partial(scipy.io.savemat, mdict={"X": dense}), scipy.io.loadmat),
        "npz": (partial(scipy.sparse.save_npz, matrix=sparse), scipy.sparse.load_npz),
        "mtx": (partial(scipy.io.mmwrite, a=sparse), scipy.io.mmread),
        "svm": (partial(dump_svmlight_file, sparse, np.ones(samples)), load_svmlight_file),
    }
    for suffix, (write, read) in formats.items():
        write(file := f"data.{suffix}")
        with redirect_stderr(io.StringIO()):
            ours = seconds(partial(sb.problem, "nmf", data=file, rank=2))
        shape = "5,000, 1% nonzero" if suffix in ("npz", "mtx", "svm") else "500"
        yield [f"`{suffix}`, {samples:,} x {shape}", ours, seconds(partial(read, file))]
        Path(file).unlink()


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=["data", "views"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if options.only != "views":
            show(reading(round(20_000 * options.scale)), "file", "seconds", "bare library call")
        if options.only != "data":
            for name, shape in _SHAPES.items():
                simulate(Path(name), *shape)
            show(views(), "seconds, by the runs in the folder", *_FOLDERS)
            show(commands(), "command", "problems x solvers x seeds", "seconds")
            print(f"The report of 1,000 runs: {Path('1,000/report.html').stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
