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
_FOLDERS = {"1": (1, 1, 1), "1,000": (20, 10, 5), "100,000": (200, 25, 20)}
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
    """Each view loads its folder anew, so that none finds another's work done."""

    def row(label: str, view: Callable[..., object], *arguments: Any) -> list[Any]:
        return [label, *(seconds(partial(view, folder, *arguments)) for folder in _FOLDERS)]

    def table(folder: str, metric: str | None = None) -> None:
        sb.load(folder).table(metric)

    def plot(folder: str, kind: str) -> None:
        problem = None if "profile" in kind else "problem-0"
        sb.load(folder).plot(kind, problem=problem, out="figure.pdf")

    def command(folder: str, name: str) -> None:
        stepbench(name, folder)

    yield row("`sb.load(folder).runs`", lambda folder: sb.load(folder).runs)
    yield row("`table()`", table)
    yield from (row(f'`table("{metric}")`', table, metric) for metric in _METRICS)
    yield from (row(f'`plot("{kind}")`', plot, kind) for kind in _FIGURES)
    yield row("`stepbench table`", command, "table")
    reports = [seconds(partial(command, folder, "report")) for folder in ("1", "1,000")]
    yield ["`stepbench report`", *reports, None]


def stepbench(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "stepbench", *arguments], check=True, capture_output=True)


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
            for name, shape in _FOLDERS.items():
                simulate(Path(name), *shape)
            show(views(), "seconds, by the runs in the folder", *_FOLDERS)
            print(f"The report of 1,000 runs: {Path('1,000/report.html').stat().st_size:,} bytes.")
            for word in ("--help", "list"):
                print(f"`stepbench {word}`: {seconds(partial(stepbench, word)):.2f} s.")


if __name__ == "__main__":
    main()
