"""Time and memory of reading data: `python -m benchmarks.scripts.reading --scale 1 10`.

Each format goes from the file to the arrays, and on to a checked `nmf` problem, beside the bare
call of its library. The data is simulated. Memory is the growth of a fresh process's peak.
"""

import argparse
import io
import multiprocessing
import resource
import tempfile
from collections.abc import Callable
from contextlib import chdir, redirect_stderr
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import stepbench as sb
from benchmarks.scripts.timing import show
from stepbench.catalog.data_files.dataset import read_dataset
from stepbench.catalog.data_files.layout import Layout

# Rows at the usual size, columns, and the library's call.
_FILES: dict[str, tuple[int, int, Callable[[str], object]]] = {
    "csv": (20_000, 500, pd.read_csv),
    "wide.csv": (100, 20_000, pd.read_csv),
    "narrow.csv": (200_000, 10, pd.read_csv),
    "parquet": (20_000, 500, pd.read_parquet),
    "npy": (20_000, 500, np.load),
    "mat": (20_000, 500, scipy.io.loadmat),
    "npz": (20_000, 5000, scipy.sparse.load_npz),
    "mtx": (20_000, 5000, scipy.io.mmread),
    "svm": (20_000, 5000, load_svmlight_file),
}
_SPARSE = ("npz", "mtx", "svm")


def write(file: str, rows: int, columns: int) -> None:
    rng, suffix = np.random.default_rng(0), file.rpartition(".")[2]
    if suffix in _SPARSE:
        data = scipy.sparse.random_array((rows, columns), density=0.01, format="csr", rng=rng)
    else:
        data = rng.exponential(2, (columns, rows)).round(6).T
    if suffix in ("csv", "parquet"):
        names = {"name": [f"s{row}" for row in range(rows)]}
        table = pa.table(names | {f"g{place}": column for place, column in enumerate(data.T)})
    writers: dict[str, Callable[[], object]] = {
        "csv": lambda: pyarrow.csv.write_csv(table, file),
        "parquet": lambda: pyarrow.parquet.write_table(table, file, use_dictionary=False),
        "npy": lambda: np.save(file, np.ascontiguousarray(data)),
        "mat": lambda: scipy.io.savemat(file, {"X": data}),
        "npz": lambda: scipy.sparse.save_npz(file, data),
        "mtx": lambda: scipy.io.mmwrite(file, data),
        "svm": lambda: dump_svmlight_file(data, np.ones(rows), file),
    }
    writers[suffix]()


def cost(read: Callable[[str], object], file: str, rounds: int) -> tuple[float, float]:
    """The best seconds, and the first call's MiB, after a tiny file has paid for the imports."""
    with redirect_stderr(io.StringIO()):
        read(f"tiny.{file}")
        before, times, peaks = psutil.Process().memory_info().rss, [], []
        for _ in range(rounds):
            began = perf_counter()
            read(file)
            times.append(perf_counter() - began)
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before)
    return min(times), peaks[0] / 2**20


def apart(call: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(call, arguments)


def problem(file: str) -> object:
    return sb.problem("nmf", data=file, rank=2)


def row(file: str, scale: float) -> list[Any]:
    rows, columns, bare = _FILES[file]
    rows, file = round(rows * scale), f"data.{file}"
    apart(write, f"tiny.{file}", 30, 500)
    apart(write, file, rows, columns)
    readers = bare, partial(read_dataset, layout=Layout()), problem
    costs = [apart(cost, read, file, 3 if scale <= 1 else 1) for read in readers]
    Path(file).unlink()
    suffix = file.rpartition(".")[2]
    title = f"`{suffix}`, {rows:,} x {columns:,}" + ", 1% nonzero" * (suffix in _SPARSE)
    ratios = [
        [base, f"{arrays / base:.1f}", f"{whole / base:.1f}"]
        for base, arrays, whole in zip(*costs, strict=True)
    ]
    return [title, *ratios[0], *ratios[1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, nargs="+", default=[1])
    parser.add_argument("--only", nargs="+", choices=list(_FILES), default=list(_FILES))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        rows = [row(file, scale) for file in options.only for scale in options.scale]
    ratios = ["arrays, times that", "problem, times that"]
    show("Reading data", ["file", "bare call, s", *ratios, "bare call, MiB", *ratios], rows)


if __name__ == "__main__":
    main()
