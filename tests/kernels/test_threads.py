"""The compiled sparse products give the same on any number of threads."""

import threading

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from stepbench.core.backend import NUMPY
from stepbench.kernels import threads
from stepbench.kernels.listed_products import Listing
from stepbench.kernels.matrices import Multiplier


@pytest.fixture(params=["2", "5", "", "4,2"])
def count(request, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", request.param)
    monkeypatch.setattr(threads, "_LEAST_BYTES", 1)
    return int(request.param) if request.param.isdecimal() else 1


def test_stretches_cover_the_rows_and_leave_no_thread(count):
    before = threading.active_count()
    stretches = threads.over_rows(range, np.array([0, 0, 9, 10, 20, 20]), 1)
    assert len(stretches) == count
    assert [row for stretch in stretches for row in stretch] == [*range(5)]
    assert threading.active_count() == before


@pytest.mark.parametrize("rows", [2, 40])
def test_products_are_those_of_dense_arrays(count, rows):
    rng = np.random.default_rng(0)
    data = scipy.sparse.random_array((rows, 30), density=0.3, rng=rng)
    dense, W, H = data.toarray(), rng.random((rows, 3)), rng.random((30, 3))
    matrix = Multiplier(data.tocsr())
    listing = Listing(data.shape, np.array(data.coords), data.data, NUMPY, 1)
    assert_allclose(matrix.times(H), dense @ H, 1e-13)
    assert_allclose(matrix.transposed_times(W), dense.T @ W, 1e-13)
    assert_allclose(listing.cross([W, H], listing.values), dense.T @ W, 1e-13)
    assert_allclose(listing.ratio_cross([W, H], 0.0), (dense / (W @ H.T)).T @ W, 1e-13)
