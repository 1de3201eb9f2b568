"""What is on a solver's clock. The bounds come from work of a known length, not from speed."""

import math
import subprocess
import sys
import time

import numba
import numpy as np
import pytest

import stepbench as sb
from benchmarks.scripts.under_load import load
from stepbench.catalog.trials import prepare
from stepbench.measure.clock import Clock

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
SPIN = "import time\nwhile time.process_time() < 0.1: pass"


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def doing(work):
    def solver(problem, x, rng):
        work()
        yield x

    return solver


def seconds(small, solver):
    return prepare(small, solver).after(1).seconds


@pytest.fixture(autouse=True)
def quiet_blas():
    time.sleep(0.15)  # its threads spin for a while after an earlier test's product


@linux
def test_time_lost_to_others_is_left_out_and_own_waiting_is_not(small):
    def child():
        subprocess.run([sys.executable, "-S", "-c", SPIN], check=True)

    def reading(work):
        return prepare(small, doing(work)).after(1).meter.clock.reading

    with load(8, most_seconds=8):
        busy = reading(lambda: spin(0.1))
        mixed = reading(lambda: (spin(0.05), time.sleep(0.1)))
        runs = [sb.solve(small, doing(work), iterations=1) for work in (child, lambda: spin(0.1))]
    assert 0.099 < busy.seconds < 0.13
    assert 0.145 < mixed.seconds < 0.195
    for run in runs:
        found = run.rows[-1]["seconds"]
        assert run.why_no_seconds if math.isnan(found) else 0.09 < found < 0.135
        assert run.lost_seconds >= 0


def test_a_run_that_lost_most_of_its_time_has_none(small, monkeypatch):
    monkeypatch.setattr(Clock, "_loss", lambda self, spent: (0.8 * spent.wall, 0.0))
    run = sb.solve(small, doing(lambda: time.sleep(0.15)), iterations=1)
    assert math.isnan(run.rows[-1]["seconds"])
    assert run.why_no_seconds
    assert run.lost_seconds > 0.11


def test_a_child_that_sleeps_is_waited_for(small):
    assert seconds(small, doing(lambda: subprocess.run(["sleep", "0.2"], check=True))) > 0.19


class Lazy:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        time.sleep(0.05)
        return self.array


def test_the_clock_waits_for_a_lazy_point(small):
    def fit(problem, x, iterations, seed):
        return [Lazy(block) for block in x]

    assert seconds(small, sb.black_box(fit)) > 0.095
    assert seconds(small, lambda problem, x, rng: iter([fit(problem, x, 1, 0)])) > 0.095


def test_importing_and_compiling_are_free_wherever_they_happen(small, tmp_path, monkeypatch):
    (tmp_path / "slow_import.py").write_text("import time; time.sleep(0.5)")
    monkeypatch.syspath_prepend(tmp_path)

    @numba.extending.overload(spin)
    def slow_to_compile(seconds):
        time.sleep(0.5)
        return lambda seconds: None

    def solver(problem, x, rng):
        yield from [x] * 5
        import slow_import  # noqa: F401

        numba.njit(lambda: spin(0))()
        yield x

    run = sb.solve(small, solver, iterations=6)
    del sys.modules["slow_import"]
    assert (run.status, run.rows[-1]["iteration"]) == ("budget", 6)
    assert run.rows[-1]["seconds"] < 0.4


def test_the_clock_waits_for_jax_but_not_for_its_compiler():
    jax = pytest.importorskip("jax")

    def solver(problem, x, rng):
        def slowly(x):
            time.sleep(0.2)
            return np.asarray(x)

        @jax.jit
        def step(x, ballast):
            time.sleep(1)  # while it is traced
            return jax.pure_callback(slowly, x, x + (ballast @ ballast)[0, 0])

        yield step(jax.numpy.asarray(x), np.zeros((200, 200)))

    # In a worker, since a process that has started JAX must not fork.
    (run,) = sb.run("rosenbrock", solver, seeds=1, iterations=1).runs.itertuples()
    assert run.status == "budget", run.message + run.traceback
    assert run.why_no_seconds or 0.19 < run.seconds < 1


def test_a_torch_tensor_is_a_point_even_with_a_graph():
    torch = pytest.importorskip("torch")

    def solver(problem, x, rng):
        yield torch.ones(len(x), requires_grad=True) * 1

    assert sb.solve("rosenbrock", solver).rows[-1]["objective"] == 0
