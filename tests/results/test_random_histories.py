"""Random studies, edits, kills and reloads on one folder, against a model of what it must hold."""

import os
import random
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path

import numpy as np
import pytest

import stepbench as sb
from stepbench.results import store
from stepbench.results.history import ages
from stepbench.results.pruning import prune

SOLVER = """
from pathlib import Path

def {name}(problem, x, rng):
    share = {share} * float(Path(__file__).with_suffix(".txt").read_text())
    while True:
        x = share * x
        yield x
"""


@dataclass(frozen=True)
class Bowl(sb.Problem):
    height: float = 1.0

    def start(self, rng):
        return np.ones(1)

    def objective(self, x):
        return self.height * (x @ x)

    def gradient(self, x):
        return 2 * self.height * x


class Killed(BaseException):
    pass


class Folder:
    """Knows each run as (solver, code, iterations, seed), and its objective by formula."""

    def __init__(self, home, rng, monkeypatch):
        self.home, self.out, self.rng, self.monkeypatch = home, home / "out", rng, monkeypatch
        self.height, self.code = 1.0, {"a": (0.5, 1.0), "b": (0.3, 1.0)}
        self.newest, self.made, self.copies = {}, set(), count()
        self.seconds = set()

    def edit(self):
        if self.rng.random() < 0.25:
            self.height = 3 - self.height
        else:
            share = self.rng.choice([0.5, 0.3, None])  # None is a typo
            self.code[self.rng.choice("ab")] = (share, self.rng.choice([1.0, 0.7]))

    def study(self, killed=False):
        names = self.rng.sample("ab", self.rng.randint(1, 2))
        seeds, iterations = self.rng.randint(1, 3), self.rng.choice([2, 3])
        for name, (share, factor) in self.code.items():
            (self.home / f"{name}.py").write_text(SOLVER.format(name=name, share=share))
            (self.home / f"{name}.txt").write_text(str(factor))
        codes = {name: (self.height, *self.code[name]) for name in names}
        plan = [(n, codes[n], iterations, seed) for seed, n in product(range(seeds), names)]
        reused = [run for run in plan if run in self.made and run[1][1]]
        order, finished = reused + [run for run in plan if run not in reused], []

        def progress(done, total):
            finished.append(done)
            if killed and self.rng.random() < 0.3:
                raise Killed

        def unlink(file, missing_ok=False):
            """A kill in the middle of a merge, which leaves runs in two files."""
            if killed and file.suffix == ".parquet" and self.rng.random() < 0.5:
                finished.append(len(plan))
                raise Killed
            os.remove(file)  # noqa: PTH107

        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Path, "unlink", unlink)
            sb.run(
                Bowl(height=self.height, name="bowl", optimum=0.0, target=0.1),
                [f"{self.home / name}.py:{name}" for name in names],
                seeds=seeds,
                iterations=iterations,
                out=self.out,
                progress=progress,
            )
        assert finished[0] == len(reused) or killed
        self.made |= set(order[: finished[-1]])
        self.newest |= {name: code for name, code, *_ in order[: finished[-1]]}

    def kill(self):
        self.study(killed=True)

    def current(self):
        return {run for run in self.made if self.newest[run[0]] == run[1]}

    def prune(self):
        if self.made:
            prune(self.out)
            typos = {name for name, (_, share, _) in self.newest.items() if not share}
            spared = {run for run in self.made if run[0] in typos and run[1][1]}
            self.made, self.seconds = self.current() | spared, set()

    def check(self):
        if not self.made:
            return
        everything = sb.load(self.out, superseded=True).runs
        assert self.seconds <= set(everything.seconds)
        self.seconds = set(everything.seconds)
        runs = sb.load(self.out).runs
        ends = runs.objective.where(runs.status == "budget", -1).round(12)
        found = zip(runs.solver_label, runs.asked_iterations, runs.seed, ends, strict=True)
        assert sorted(found) == sorted(
            (name, n, seed, round(height * (share * factor) ** (2 * n), 12) if share else -1)
            for name, (height, share, factor), n, seed in self.current()
        )
        assert not runs.duplicated(["problem", "solver", "seed"]).any()

    def reload(self):
        if self.made:
            stored, fresh = store.read_folder(self.out), self.home / f"fresh-{next(self.copies)}"
            with store.open_folder(fresh) as writer:
                writer.add(stored.filter(ages(stored) == 0))
            assert sb.load(self.out).table() == sb.load(fresh).table()


@pytest.mark.usefixtures("one_worker")
@pytest.mark.parametrize("seed", range(int(os.environ.get("STEPBENCH_HISTORIES", "2"))))
def test_no_run_is_lost_and_each_table_is_that_of_a_fresh_folder(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    folder = Folder(tmp_path, rng, monkeypatch)
    steps = [folder.study, folder.edit, folder.kill, folder.reload, folder.prune]
    for step in rng.choices(steps, [6, 6, 4, 2, 1], k=24):
        step()
        if step != folder.edit:
            folder.check()
    folder.reload()
