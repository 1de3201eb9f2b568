"""Each run starts from the state that the user's code had before any ran."""

import os
import sys
import threading
from pathlib import Path

import pytest

import stepbench as sb

# Each `is_first` is true once, and the solver then pays for a gradient.
STATES = {
    "lru_cache": """
@functools.lru_cache
def once(): return [1]
def is_first(): return once() and once().pop()""",
    "dict": """
CACHE = {"inner": {}}
def is_first(): return not CACHE["inner"] and not CACHE["inner"].update(a=1)""",
    "rebound": """
def is_first():
    global DONE
    first, DONE = "DONE" not in globals(), True
    return first""",
    "array": """
BUFFER = np.zeros(3)
def is_first():
    BUFFER[:] += 1
    return BUFFER[0] == 1""",
    "default": """
def is_first(seen=set()): return not seen and not seen.add(1)""",
    "attribute": """
def is_first():
    is_first.calls = getattr(is_first, "calls", 0) + 1
    return is_first.calls == 1""",
    "klass": """
class Holder: pass
def is_first():
    Holder.calls = getattr(Holder, "calls", 0) + 1
    return Holder.calls == 1""",
    "slots": """
class Counter:
    __slots__ = ("calls",)
    def __call__(self):
        self.calls = getattr(self, "calls", 0) + 1
        return self.calls == 1
is_first = Counter()""",
    "count": """
CALLS = itertools.count(1)
def is_first(): return next(CALLS) == 1""",
    "draws": """
RNG = np.random.default_rng(0)
def is_first(): return RNG.random() == np.random.default_rng(0).random()""",
    "environment": """
def is_first(): return "SET_IN_RUN" not in os.environ and not os.environ.update(SET_IN_RUN="1")""",
    "imported": """
def is_first():
    from state_lab import late
    assert state_lab.REGISTRY == {"late": True} and os.environ["SET_BY_AN_IMPORT"]
    return late.LEFT and late.LEFT.pop()""",
}
FRAME = """
import functools, itertools, os
import numpy as np
import stepbench as sb
import state_lab
{}

def solver(problem, x, rng):
    while True:
        if is_first():
            problem.gradient(x)
        yield x

@sb.black_box
def fit(problem, x, iterations, seed):
    return next(solver(problem, x, None))
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    (package := tmp_path / "state_lab").mkdir()
    (package / "__init__.py").write_text("REGISTRY = {}")
    late = "from state_lab import REGISTRY\nREGISTRY['late'] = True\nLEFT = [1]"
    late += "\nimport os\nos.environ['SET_BY_AN_IMPORT'] = '1'"
    (package / "late.py").write_text(late)
    for name, state in STATES.items():
        (package / f"{name}.py").write_text(FRAME.format(state))
    monkeypatch.syspath_prepend(tmp_path)
    yield
    os.environ.pop("SET_BY_AN_IMPORT", None)
    for name in [name for name in sys.modules if name.startswith("state_lab")]:
        del sys.modules[name]


@pytest.mark.parametrize("state", STATES)
def test_set_up_is_paid_by_every_run_and_every_call_of_a_black_box(lab, small, state):
    for solver in ["solver", "fit", "solver"]:
        run = sb.solve(small, f"state_lab.{state}:{solver}", iterations=3)
        assert [row["gradients"] for row in run.rows] == [0, 1, 1, 1], run.traceback


def test_every_run_of_a_study_pays_for_it(lab, small):
    solvers = [sb.solver(f"state_lab.{state}:solver", label=state) for state in STATES]
    assert sb.run(small, solvers, seeds=2, iterations=3).runs.gradients.eq(1).all()


class Decaying:
    def __init__(self):
        self.calls, self.log = 0, []

    def __call__(self, problem, x, rng):
        while True:
            self.calls += 1
            self.log.append(self.calls)
            yield x / self.calls


def test_a_callable_object_keeps_only_its_log(small):
    solver = Decaying()
    first, second = (sb.solve(small, solver, iterations=3).trace.objective for _ in range(2))
    assert list(first) == list(second)
    assert (solver.calls, solver.log) == (0, [1, 2, 3] * 2)


def test_an_enclosing_function_sees_what_the_run_alone_did(small):
    seen = {"iterations": 0}

    def solver(problem, x, rng):
        while True:
            seen["iterations"] += 1
            yield x

    sb.solve(small, solver, iterations=7)
    assert seen == {"iterations": 7}


def test_a_solver_leaves_the_process_as_it_found_it(small, tmp_path):
    home = Path.cwd()

    def wanders(problem, x, rng):
        os.chdir(tmp_path)
        yield x

    def lingers(problem, x, rng):
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        yield x

    def looks(problem, x, rng):
        assert (Path.cwd(), threading.active_count()) == (home, 1)
        yield x

    sb.solve(small, wanders)
    assert Path.cwd() == home
    assert sb.run(small, [wanders, looks, lingers], seeds=2).runs.status.eq("budget").all()
