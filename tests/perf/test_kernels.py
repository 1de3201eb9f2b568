"""Micro-benchmarks. `make micro` times them; the test suite runs each once."""

from itertools import repeat

import numpy as np
import pytest

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.core.backend import NUMPY
from stepbench.kernels.sweep import sweep_columns


@pytest.fixture(scope="module")
def mnist():
    trial = prepare("nmf-mnist", "hals")
    trial.warm_up()
    return trial.problem, trial.start


@pytest.mark.parametrize("index", [0, 1], ids=["gather", "scatter"])
def test_sparse_product(benchmark, mnist, index):
    problem, (W, H) = mnist
    expected = [problem.data @ H.T, problem.data.T @ W][index]
    assert np.allclose(benchmark(problem.block, (W, H), index).cross, expected)


def test_hals_sweep(benchmark, mnist):
    problem, x = mnist
    block = problem.block(x, 0)
    assert block.value(benchmark(sweep_columns, NUMPY, block, x[0])) < block.value(x[0])


def test_referee(benchmark, mnist):
    problem, x = mnist
    assert 0 < benchmark(problem.measure, x)["relative_error"] < 1


def test_driver_on_100_000_idle_iterations(benchmark, small):
    run = benchmark(sb.solve, small, lambda problem, x, rng: repeat(x), iterations=100_000)
    assert run.rows[-1]["iteration"] == 100_000
