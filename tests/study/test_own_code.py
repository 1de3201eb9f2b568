"""The user's solver, problem, suite and answer, through the command line."""

import shutil

import numpy as np
import pandas as pd
import pytest

import stepbench as sb
from stepbench.study.contracts.checking import check
from stepbench.study.contracts.problem_contract import problem_faults
from tests.instances import LABELS, instance

SMALL = "nmf-synthetic[samples=30,features=20,rank=3]"
CODE = """
from dataclasses import dataclass
import numpy as np
import stepbench as sb
from beside import SHRINK
from functools import cache

@cache
def shrink():
    return SHRINK

def method(problem, x, rng, *, step=0.01):
    print("chatter")
    while True:
        x = problem.project(x - shrink() * step * problem.gradient(x))
        yield x

def fit(problem, start, iterations, seed):
    x = problem.start(np.random.default_rng(seed + 1))
    for _ in range(iterations):
        x = problem.project(x - problem.gradient(x) / problem.lipschitz(x))
    return x

deaf = sb.black_box(fit)

@dataclass(frozen=True)
class Bowl(sb.Problem):
    slope: float = 2.0

    def start(self, rng):
        return 1 + rng.random(3)

    def objective(self, x):
        return np.sum((x - [-1, 2, 3]) ** 2)

    def gradient(self, x):
        return self.slope * (x - [-1, 2, 3])

    def project(self, x):
        return np.maximum(x, 0)

def bowl(slope=2.0):
    return Bowl(slope=slope, optimum=1.0)
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/mine.py").write_text(CODE)
    (tmp_path / "code/beside.py").write_text("SHRINK = 1\n")
    return tmp_path / "code"


def test_a_suite_of_the_users_code_resumes_until_the_code_changes(command, code, tmp_path):
    (tmp_path / "study.toml").write_text(
        'problems = ["code/mine.py:bowl"]\nsolvers = ["code/mine.py:method[step=0.25]"]\n'
        "seeds = 2\ntolerance = 1e-8\n"
    )
    ran = command("run", "study.toml")
    assert ran.returncode == 0, ran.stderr
    assert "chatter" not in ran.stdout
    first = sb.load(tmp_path / "results").runs
    assert list(first.status) == ["converged"] * 2
    assert list(first.objective) == pytest.approx([1, 1])
    assert "chatter" not in command("run", "study.toml").stderr
    (code / "mine.py").write_text(CODE.replace("shrink() * step", "0 * step"))
    command("run", "study.toml", "--seeds", 1)
    assert list(sb.load(tmp_path / "results").runs.gap) == [1]


@pytest.mark.parametrize(
    ("spec", "code_", "message"),
    [
        ("code/mine.py:method", 0, "keeps the contract"),
        ("code/mine.py:deaf", 1, "ignores its start"),
        ("code/mine.py:bowl", 0, "keeps the contract"),
        ("code/mine.py:bowl[slope=1.0]", 1, "differences of `objective`"),
    ],
)
def test_check_explains(command, code, spec, code_, message):
    ran = command("check", spec, *(["-p", SMALL] if "deaf" in spec else []))
    assert (ran.returncode, message in ran.stdout) == (code_, True), ran.stdout + ran.stderr


def test_check_finds_components_with_wrong_values():
    class Mean(sb.FiniteSum):
        def start(self, rng):
            return np.ones(1)

        def objective(self, x):
            return np.mean((x - np.arange(3)) ** 2) / 2

        def component_gradient(self, x, component):
            return x - component

        def component_value_and_gradient(self, x, component):
            return (x[0] - component) ** 2, x - component

    (fault,) = problem_faults(Mean(components=3))
    assert fault == "The mean of `component_value_and_gradient` disagrees with `objective`."


@pytest.mark.parametrize("solver", ["rgd", "frank-wolfe"])
def test_check_has_a_problem_for_each_kind_of_solver(solver):
    assert check(solver, [], timeout=60)[1]


@pytest.mark.parametrize("label", LABELS)
def test_our_problems_keep_the_contract(label):
    assert list(problem_faults(instance(label))) == []


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        ("def f(:\n", "bad.py:f", "bad.py, line 1: syntax error"),
        ("import nothing_at_all\n", "bad.py:f", "No module named 'nothing_at_all'"),
        ("def method(problem, x, rng): yield x\n", "bad.py:metod", "did you mean 'method'"),
        ("", "bad.py", "FILE.py:FUNCTION"),
        ("", "other.py:f", "no file other.py"),
        ("", "no_such_package.module:f", "No module named"),
    ],
)
def test_code_that_does_not_load_is_refused(tmp_path, monkeypatch, source, spec, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "bad.py").write_text(source)
    with pytest.raises(sb.InputError, match=message):
        sb.solver(spec)


def test_saved_factors_carry_the_datas_names(command, tmp_path):
    (tmp_path / "counts.csv").write_text("word,=one,two\na,2,5\nb,4,10\nc,0,0\n")
    spec = "nmf[rank=1,data=counts.csv,samples=columns]"
    assert command("run", "-p", spec, "-s", "hals", "--seeds", 1, "--save-points").returncode == 0
    W, H = sb.load(tmp_path / "results").point(spec, "hals", 0)
    expected = pd.DataFrame([[2.0, 4, 0], [5, 10, 0]], ["=one", "two"], list("abc"), float)
    pd.testing.assert_frame_equal(W @ H, expected)
    files = command("points").stdout.split()
    assert list(pd.read_csv(tmp_path / files[0], index_col=0).index) == ["'=one", "two"]


def test_smf_factors_are_named_after_what_the_fold_kept():
    data = pd.DataFrame({"a": [1, 5, 2, 7], "flat": 1, "b": [3, 1, 4, 2]}, list("wxyz"))
    problem = sb.problem("smf", data=data, labels=[0, 0, 1, 1], rank=1, folds=2, scale="standard")
    results = sb.run(problem, "adaptive-bcd", seeds=2, iterations=2, save_points=True)
    points = [results.point(problem, "adaptive-bcd", seed) for seed in (0, 1)]
    assert list(points[0][0].index) == ["a", "b"]
    assert sorted([*points[0][1].columns, *points[1][1].columns]) == list("wxyz")


def test_a_memory_limit_ends_that_run_alone(small):
    def greedy(problem, x, rng):
        hoard = []
        for _ in range(200):
            hoard.append(b"x" * 2**24)
        yield x

    runs = sb.run(small, [greedy, "mu"], seeds=1, iterations=3, memory_limit="500MB").runs
    assert list(runs.status) == ["error", "budget"]
    assert "memory limit" in runs.message[0]


def test_two_helpers_of_one_name_are_refused(command, code, tmp_path):
    shutil.copytree(code, tmp_path / "old")
    ran = command(
        "run", "-p", SMALL, "-s", "code/mine.py:method", "-s", "old/mine.py:method[label=old]"
    )
    assert ran.returncode == 2
    assert "beside.py has that name" in ran.stderr


def test_a_mistake_in_the_users_problem_is_one_line(command, code):
    (code / "mine.py").write_text(CODE.replace("np.sum", "np.smu"))
    ran = command("run", "-p", "code/mine.py:bowl", "-s", "pgd")
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1), ran.stderr
    assert "smu" in ran.stderr
