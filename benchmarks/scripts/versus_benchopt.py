"""What a harness adds to a bare loop: `python -m benchmarks.scripts.versus_benchopt`.

One NumPy solver makes one NMF curve of 200 iterations on MNIST: as a script, under `stepbench run`,
and under benchopt's callback mode, with no plot. benchopt evaluates the objective at our
checkpoints; we also compute stationarity and memory, settle a reference, and print a table.
It needs `pip install benchopt`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

from stepbench.measure.budget import checkpoints
from stepbench.problems.datasets import mnist

_STEP = """
import numpy as np

def step(X, W, H):
    W = W * (X @ H.T) / (W @ (H @ H.T) + 1e-12)
    return W, H * (W.T @ X) / ((W.T @ W) @ H + 1e-12)

def start(X):
    rng = np.random.default_rng(0)
    return rng.random((len(X), 20)) / 5, rng.random((20, X.shape[1])) / 5
"""
_FILES = {
    "bare.py": _STEP
    + """
X = np.load("X.npy")
x = start(X)
for _ in range(200):
    x = step(X, *x)
""",
    "mine.py": _STEP
    + """
def method(problem, x, rng):
    X = problem.data
    while True:
        x = step(X, *x)
        yield x
""",
    "peer/objective.py": """
from benchopt import BaseObjective

class Objective(BaseObjective):
    name = "nmf"
    def set_data(self, X): self.X, self.total = X, (X * X).sum()
    def get_objective(self): return dict(X=self.X)
    def get_one_result(self): return dict(W=self.X[:, :1], H=self.X[:1])
    def evaluate_result(self, W, H):
        return (self.total - 2 * ((W.T @ self.X) * H).sum() + ((W.T @ W) * (H @ H.T)).sum()) / 2
""",
    "peer/datasets/mnist.py": """
import numpy as np
from benchopt import BaseDataset

class Dataset(BaseDataset):
    name = "mnist"
    def get_data(self): return dict(X=np.load("X.npy"))
""",
    "peer/solvers/mine.py": _STEP
    + """
from benchopt import BaseSolver
from benchopt.stopping_criterion import NoCriterion

STOPS = {stops}

class Solver(BaseSolver):
    name = "mine"
    stopping_criterion = NoCriterion(strategy="callback")
    def set_objective(self, X): self.X = X
    def get_next(self, n): return min(stop for stop in [*STOPS, 201] if stop > n)
    def get_result(self): return dict(W=self.x[0], H=self.x[1])
    def run(self, callback):
        self.x, done = start(self.X), 0
        while callback() and done < 200:
            self.x, done = step(self.X, *self.x), done + 1
""",
}


def main() -> None:
    programs = Path(sys.executable).parent
    study = "run -p nmf[data=X.npy,rank=20] -s mine.py:method --seeds 1 --iterations 200 --out {}"
    commands = {
        "bare loop": (sys.executable, "bare.py"),
        "stepbench": (programs / "stepbench", study),
        "stepbench --settle 0": (programs / "stepbench", study + "-unsettled --settle 0"),
        "benchopt": (programs / "benchopt", "run peer -r 1 -n 100 --no-plot --no-cache"),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), mnist()[0])
        for name, text in _FILES.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text.replace("{stops}", str(list(checkpoints(200)))))
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        for attempt in range(4):
            for name, (program, arguments) in commands.items():
                began, call = perf_counter(), [str(program), *arguments.format(attempt).split()]
                subprocess.run(call, cwd=folder, env=one_thread, check=True, capture_output=True)
                times[name].append(perf_counter() - began)
    medians = {name: statistics.median(seconds[1:]) for name, seconds in times.items()}
    for name, seconds in medians.items():
        print(f"{name}: {seconds:.2f} s, adding {seconds - medians['bare loop']:.2f} s")


if __name__ == "__main__":
    main()
