"""Memory against amounts that are planted."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest

import stepbench as sb
from benchmarks.scripts import planted_memory
from stepbench.catalog.trials import prepare
from stepbench.measure.memory import peak_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_a_brief_peak_late_in_the_run_is_seen_whoever_holds_it():
    found = planted_memory.planted(planted_memory.HOLDERS, [77])
    assert found == pytest.approx(dict.fromkeys(found, 1e8), rel=0.2)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HungryReferee(sb.Problem):
    @cached_property
    def table(self):
        return np.ones(5_000_000)

    def start(self, rng):
        return np.ones(1000)

    def measure(self, x):
        pieces = [np.ones(10_000) for _ in range(500)]  # which the heap keeps when they are freed
        value = x @ x * self.table[0] * pieces[0][0]
        return {"objective": value, "stationarity": 1, "infeasibility": 0}


def frugal(problem, x, rng):
    while True:
        yield 0.9 * x


def remembers(problem, x, rng):
    history = []
    while True:
        history.append(np.ones(50_000))
        yield x


def fit(problem, start, iterations, seed):
    history = [np.ones(50_000) for _ in range(iterations)]
    return start * history[0][0]


def test_memory_is_the_whole_runs_and_not_the_referees():
    solvers = [remembers, frugal, sb.black_box(fit)]
    memory = sb.run(HungryReferee(), solvers, seeds=1, iterations=50).runs.memory
    assert list(memory[[0, 2]]) == pytest.approx([50 * 400_000] * 2, rel=0.1)
    assert 8000 <= memory[1] < 50_000


def swells(problem, x, rng):
    while True:
        yield x * problem.backend.xp.ones(2_500_000)[0]


@pytest.mark.gpu
def test_a_brief_peak_on_the_device_is_seen():
    runs = sb.run("rosenbrock", swells, seeds=1, iterations=9, backend="cupy").runs
    assert runs.memory[0] == pytest.approx(2e7, rel=0.1)


def test_small_tensors_are_traced_and_small_arrays_of_jax_are_unknown():
    torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")

    def holding(make):
        def solver(problem, x, rng):
            held = make()
            while held is not None:
                yield x

        return prepare("rosenbrock", solver).early_peak_memory(3)

    def in_turn():
        for _ in range(4):
            view = torch.ones(50_000).view(100, -1).add_(1)
            del view
        return 0

    makers = [
        in_turn,
        lambda: torch.tensor(np.ones(12_500)),
        lambda: torch.from_numpy(np.ones(25_000)),
    ]
    holding(in_turn)
    assert [holding(make) for make in makers] == pytest.approx([200_000] * 3, rel=0.1)
    assert math.isnan(holding(lambda: jnp.ones(5)))
    assert math.isnan(peak_of(math.nan, 1e5))
    assert peak_of(math.nan, 1e7) == 1e7
