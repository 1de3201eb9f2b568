import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepbench.core.backend_choice import get_backend
from stepbench.kernels.eigenvalue import largest_eigenvalue
from tests.strict_backend import StrictBackend

SPECTRA = {
    "random": lambda rng, order: rng.random(order),
    "equal": lambda rng, order: np.ones(order),
    "nearly equal": lambda rng, order: 1 + 1e-9 * rng.random(order),
    "rank one": lambda rng, order: np.eye(order)[0],
    "dominant": lambda rng, order: rng.uniform(0.3, 0.9) ** np.arange(order),
    "graded": lambda rng, order: 10.0 ** -(3 * np.arange(order)),
}
BACKENDS = [StrictBackend(), pytest.param("cupy", marks=pytest.mark.gpu)]


def on_device(gram, backend):
    backend = get_backend(backend)
    return float(largest_eigenvalue(backend.asarray(gram), backend))


@pytest.mark.parametrize("backend", BACKENDS, ids=["strict", "cupy"])
@given(
    order=st.integers(1, 9) | st.just(35),
    spectrum=st.sampled_from(list(SPECTRA)),
    exponent=st.integers(-250, 250),
    rotated=st.booleans(),
    seed=st.integers(0, 99),
)
def test_the_kernel_finds_a_planted_eigenvalue(backend, order, spectrum, exponent, rotated, seed):
    rng = np.random.default_rng(seed)
    values = SPECTRA[spectrum](rng, order) * 10.0**exponent
    basis = np.linalg.qr(rng.normal(size=(order, order)))[0] if rotated else np.eye(order)
    found = on_device((basis * values) @ basis.T, backend)
    assert found == pytest.approx(values.max(), rel=1e-13, abs=0)


@pytest.mark.parametrize("backend", BACKENDS, ids=["strict", "cupy"])
def test_powers_that_start_on_a_lesser_eigenvector_are_not_believed(backend):
    assert on_device(np.array([[2.0, -1], [-1, 2]]), backend) == pytest.approx(3, rel=1e-13)


@pytest.mark.parametrize("backend", ["numpy", *BACKENDS], ids=["numpy", "strict", "cupy"])
def test_a_zero_matrix_gives_a_number_to_divide_by(backend):
    assert 0 < on_device(np.zeros((3, 3)), backend) < 1e-300
