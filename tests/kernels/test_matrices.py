import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from stepbench.kernels.matrices import Multiplier


@pytest.mark.parametrize("width", [1, 3, 15, 67])
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(("dtype", "error"), [("float64", 1e-13), ("float32", 1e-5)])
def test_products_match_numpy(width, dense, dtype, error):
    rng = np.random.default_rng(width)
    matrix = scipy.sparse.random_array((400, 150), density=0.01, format="csr", rng=rng)
    full = matrix.toarray()
    multiplier = Multiplier((full if dense else matrix).astype(dtype))
    right, left = rng.random((width, 150)).T, rng.random((400, width))
    assert_allclose(multiplier.times(right), full @ right, atol=error)
    assert_allclose(multiplier.transposed_times(left), full.T @ left, atol=error)


def test_a_factor_of_the_wrong_size_is_refused_before_the_kernel():
    with pytest.raises(ValueError, match="does not fit"):
        Multiplier(scipy.sparse.eye_array(5, 4, format="csr")).times(np.ones((5, 3)))


def test_a_matrix_of_integers_is_not_read_as_floats():
    with pytest.raises(TypeError, match="not int64"):
        Multiplier(scipy.sparse.eye_array(4, dtype=np.int64, format="csr")).times(np.ones((4, 3)))
