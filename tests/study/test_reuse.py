"""A stored run is reused only while all that it depended on is unchanged."""

import importlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import stepbench as sb
from stepbench.core.fingerprints import value_fingerprint


@dataclass(frozen=True)
class Line(sb.Problem):
    """Its objective is the number that the solver yields."""

    held: Any = None

    def start(self, rng):
        return np.full(1, 9.0)

    def objective(self, x):
        return x[0]

    def gradient(self, x):
        return np.ones(1)


LINE = Line(optimum=0.0)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes the user's files into the current folder, and forgets their modules afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        importlib.invalidate_caches()

    yield write
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__spec__")):
            del sys.modules[name]


def study(solvers, problem=LINE, **settings):
    runs = sb.run(problem, solvers, seeds=2, iterations=1, out="out", **settings).runs
    assert set(runs.status) == {"budget"}, runs.traceback.max() or runs.message.max()
    return runs


# How a solver comes by its number, and the file in which that number stands.
WAYS = {
    "submodule": ("from lib import steps; n = steps.N", "lib/steps.py", "N = {}"),
    "namespace": ("from lab.kernels.steps import N as n", "lab/kernels/steps.py", "N = {}"),
    "computed": ("n = importlib.import_module('ste' + 'p_a').N", "step_a.py", "N = {}"),
    "by_path": ("n = runpy.run_path('step_b' + '.py')['N']", "step_b.py", "N = {}"),
    "data": ("n = np.loadtxt(str(1) + '.txt')", "1.txt", "{}"),
    "updatable": ("n = open(str(4) + '.txt', 'r+').read()", "4.txt", "{}"),
    "on_import": ("from reader import N as n", "2.txt", "{}"),
    "on_import_too": ("from reader import N as n", "2.txt", "{}"),
    "program": ("n = subprocess.check_output(['tool'])", "bin/tool", "#!/bin/sh\necho {}"),
    "script": ("n = os.popen('sh scr' + 'ipt.sh').read()", "script.sh", "echo {}"),
    "native_reader": ("n = first_byte('3.txt')", "3.txt", "{}"),
    "indirect": ("import outer; n = outer.N", "site-packages/inner.py", "N = {}"),
    "library": ("n = ctypes.CDLL('./libn.so').n()", "n.c", "int n(void) {{ return {}; }}"),
}
HEAD = """
import ctypes, importlib, os, runpy, subprocess
import numpy as np

def first_byte(name):
    import pyarrow
    return pyarrow.OSFile(name).read(1)
"""


def test_whatever_a_solver_reads_makes_it_run_again(write, monkeypatch, capsys):
    ways = {name: way for name, way in WAYS.items() if name != "library" or shutil.which("cc")}
    bodies = {name: way[0] for name, way in ways.items()} | {
        "environment": "n = os.getenv('N')",
        "built_name": "n = os.environ[f'LAB_{chr(78)}']",
    }
    write(
        {
            "mine.py": HEAD
            + "".join(
                f"def {name}(problem, x, rng):\n    {body}\n    yield np.full(1, float(n))\n"
                for name, body in bodies.items()
            ),
            "lab/__init__.py": "",
            "reader.py": "N = open('2.txt').read()",
            "site-packages/outer.py": "from inner import N",
            "site-packages/outer-1.dist-info/METADATA": "Name: outer\nVersion: 1",
        }
    )
    # On a busy machine, a run with a child has no time, and would be made again for that.
    monkeypatch.setattr("stepbench.study.reuse._serves", lambda *_: True)
    monkeypatch.syspath_prepend(Path("site-packages").absolute())
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)

    def numbers(n):
        write({file: text.format(n) + "\n" * n for _, file, text in ways.values()})
        write({"site-packages/inner-0.dist-info/METADATA": f"Name: inner\nVersion: {n}"})
        Path("bin/tool").chmod(0o755)
        if "library" in ways:
            subprocess.run(["cc", "-shared", "-fPIC", "-o", "libn.so", "n.c"], check=True)
        monkeypatch.setenv("N", str(n))
        monkeypatch.setenv("LAB_N", str(n))
        runs = study([f"mine.py:{name}" for name in bodies])
        assert list(runs.solver[runs.objective != n]) == []
        return list(runs.seconds.fillna(-1))

    first = numbers(1)
    numbers(2)
    assert set(sb.load("out").runs.objective) == {2}
    assert numbers(1) == first
    assert f"Reused {len(first)} of {len(first)} runs" in capsys.readouterr().err
    assert set(sb.load("out").runs.objective) == {1}


def test_each_way_is_seen_alone(write):
    """Runs share a worker, so one must not depend on a file only because another opened it."""
    source = """
import numpy as np, tempfile

def reads(problem, x, rng):
    yield np.loadtxt(str(1) + ".txt", ndmin=1)

def logs(problem, x, rng):
    with open("log.txt", "a+") as log, tempfile.TemporaryDirectory() as folder:
        log.write("ran")
        np.save(folder + "/x.npy", x)
        x = np.load(folder + "/x.npy")
    yield x + 0 * len(open("log.txt").read())
"""
    write({"mine.py": source, "1.txt": "1"})
    first = study(["mine.py:reads", "mine.py:logs"])
    write({"1.txt": "2"})
    second = study(["mine.py:reads", "mine.py:logs"])
    assert list(first.seconds == second.seconds) == [False, True] * 2


def test_a_file_that_comes_or_goes_makes_it_run_again(write):
    source = """
import os, pathlib, numpy as np

def looks(problem, x, rng):
    if not os.path.exists("logs"):
        os.mkdir("logs")
    yield np.full(1, float(pathlib.Path("flag" + str(1)).exists()))
"""
    write({"mine.py": source})
    first = study("mine.py:looks")
    write({"flag1": ""})
    assert (set(first.objective), set(study("mine.py:looks").objective)) == ({0}, {1})
    Path("flag1").unlink()
    assert list(study("mine.py:looks").seconds) == list(first.seconds)


def test_set_up_that_is_kept_on_disk_leaves_no_time(write):
    source = """
import os, numpy as np

def keeps(problem, x, rng):
    if not os.path.exists("kept.npy"):
        np.save("kept.npy", x)
    yield np.load("kept.npy")
"""
    write({"mine.py": source})
    for _ in range(2):  # the second study finds the file full
        runs = study("mine.py:keeps")
        assert runs.seconds.isna().all()
        assert runs.why_no_seconds.str.endswith("kept.npy").all()


MODULE = """
import numpy as np
import settings

STEP, TABLE, CALLS = 1.0, {"extra": 0.0}, 0

class Rule:
    factor = 1.0

def shift(by=0.0):
    return by

def method(problem, x, rng):
    yield np.full(1, STEP * Rule.factor + TABLE["extra"] + shift() + settings.OFFSET)

def objective(x):
    global CALLS
    CALLS += 1
    return x @ x + settings.FLOOR

def gradient(x):
    return 2 * x
"""


def test_globals_set_at_run_time_reach_the_workers(write, capsys):
    write({"mine.py": MODULE, "settings.py": "OFFSET = FLOOR = 0.0"})
    mine = importlib.import_module("mine")
    first = study(mine.method)
    mine.STEP, mine.Rule.factor, mine.TABLE["extra"], mine.settings.OFFSET = 2.0, 2.0, 0.5, 0.25
    mine.shift.__defaults__ = (0.125,)
    solved = sb.solve(LINE, mine.method, iterations=1).rows[-1]["objective"]
    assert set(study(mine.method).objective) == {solved} == {4.875}
    mine.STEP, mine.Rule.factor, mine.TABLE["extra"], mine.settings.OFFSET = 1.0, 1.0, 0.0, 0.0
    mine.shift.__defaults__ = (0.0,)
    assert list(study(mine.method).seconds) == list(first.seconds)
    write({"settings.py": "OFFSET = FLOOR = 3.00"})
    assert set(study(mine.method).objective) == {4}
    assert "settings.py was edited after it was imported" in capsys.readouterr().err


def test_a_global_that_cannot_reach_the_workers_is_refused(write):
    write({"mine.py": MODULE, "settings.py": "OFFSET = FLOOR = 0.0"})
    mine = importlib.import_module("mine")
    mine.TABLE["extra"] = (step for step in [0.5])
    with pytest.raises(sb.InputError, match=r"mine\.TABLE was set at run time"):
        study(mine.method)


def test_what_the_objective_reads_is_part_of_the_problem(write):
    source = MODULE.replace("settings.FLOOR", "settings.FLOOR + np.loadtxt(str(1) + '.txt')")
    write({"mine.py": source, "settings.py": "OFFSET = FLOOR = 0.0", "1.txt": "0"})
    mine = importlib.import_module("mine")
    functions = {"objective": mine.objective, "gradient": mine.gradient}
    problem = sb.problem("function", **functions, start=np.zeros(1), label="p")
    seen = [study("pgd", problem), study("pgd", problem)]
    mine.settings.FLOOR = 1.0
    seen.append(study("pgd", problem))
    write({"1.txt": "1"})
    seen.append(study("pgd", problem))
    assert [runs.objective[0] for runs in seen] == [0, 0, 1, 2]
    assert [runs.fingerprint[0] == seen[0].fingerprint[0] for runs in seen[1:3]] == [True, False]
    assert seen[3].fingerprint[0] != seen[2].fingerprint[0]


def test_a_mask_is_part_of_an_array():
    masked = [np.ma.array([1.0, 2.0], mask=[0, at]) for at in (0, 1, 1)]
    assert len(set(map(value_fingerprint, masked))) == 2


def test_equal_tensors_have_equal_fingerprints():
    torch = pytest.importorskip("torch")

    def made(n):
        torch.manual_seed(n)
        dense = torch.rand(3, 2)
        kinds = [dense, dense.T, dense[0, 0], dense.bfloat16(), dense.to_sparse()]
        return [*kinds, torch.nn.Parameter(dense), torch.nn.Linear(2, 2), {"w": [dense[:, 0]]}]

    first, again, other = made(0), made(0), made(1)
    digests = [[Line(held=value).fingerprint for value in made] for made in (first, again, other)]
    assert digests[0] == digests[1]
    assert len({*digests[0], *digests[2]}) == 2 * len(first)
