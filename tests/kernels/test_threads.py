"""The compiled loops give the same on any number of threads."""

import threading

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.core.backend import NUMPY
from stepbench.kernels import threads
from stepbench.kernels.listed_products import Listing
from stepbench.kernels.matrices import Multiplier


@pytest.fixture(params=["2", "5", "", "4,2"])
def count(request, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", request.param)
    monkeypatch.setattr(threads, "_LEAST_BYTES", 1)
    yield int(request.param) if request.param.isdecimal() else 1
    threads.end_threads()


def test_stretches_cover_the_rows_and_leave_no_thread(count):
    before = threading.active_count()
    stretches = threads.over_rows(range, np.array([0, 0, 9, 10, 20, 20]), 1)
    assert len(stretches) == count
    assert [row for stretch in stretches for row in stretch] == [*range(5)]
    threads.end_threads()
    assert threading.active_count() == before


def test_short_loops_are_split_only_while_blas_keeps_to_one_thread(count):
    assert threads.over_items(range, 21, 1, 4) == [range(21)]
    with threads.serial_blas():
        stretches = threads.over_items(range, 21, 1, 4)
    assert [item for stretch in stretches for item in stretch] == [*range(21)]
    assert [stretch.start % 4 for stretch in stretches] == [0] * count


@pytest.mark.parametrize("count", ["2"], indirect=True)
def test_the_caller_takes_the_stretch_of_a_thread_that_is_late(count):
    threads.over_rows(range, starts := np.arange(5), 1)
    threads._pools[1].submit((free := threading.Event()).wait, 10)
    workers = threads.over_rows(lambda *_: threading.get_ident(), starts, 1)
    free.set()
    assert workers == [threading.get_ident()] * 2


@pytest.mark.parametrize("column_major", [False, True])
@pytest.mark.parametrize("rows", [2, 70])
def test_products_are_those_of_dense_arrays(count, rows, column_major):
    rng = np.random.default_rng(0)
    data = scipy.sparse.random_array((rows, 30), density=0.3, rng=rng)
    dense, W, H = data.toarray(), rng.random((rows, 3)), rng.random((30, 3))
    matrix = Multiplier(data.tocsr(), column_major=column_major)
    listing = Listing(data.shape, np.array(data.coords), data.data, NUMPY, 1)
    assert_allclose(matrix.times(H), dense @ H, 1e-13)
    with threads.serial_blas():
        assert_allclose(matrix.transposed_times(W), dense.T @ W, 1e-13)
    assert_allclose(listing.cross([W, H], listing.values), dense.T @ W, 1e-13)
    assert_allclose(listing.ratio_cross([W, H], 0.0), (dense / (W @ H.T)).T @ W, 1e-13)


@pytest.mark.parametrize("count", ["3"], indirect=True)
@pytest.mark.parametrize("solver", ["mu", "hals", "hals-extrapolated", "auto"])
def test_iterates_repeat_and_are_those_of_one_thread(count, solver, monkeypatch):
    data = scipy.sparse.random_array((300, 200), density=0.2, rng=np.random.default_rng(0))
    trial = prepare(sb.problem("nmf", data=data, rank=3), solver)
    with threadpool_limits(2):
        running = [trial.after(12) for _ in range(2)]
        assert {library["num_threads"] for library in threadpool_info()} == {2}
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    points = [stepper.point for stepper in (*running, trial.after(12))]
    for first, second, alone in zip(*points, strict=True):
        assert_array_equal(first, second)
        assert_allclose(first, alone, atol=1e-10)
