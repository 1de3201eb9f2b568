"""From the names of a backend and a precision to the backend."""

from typing import Any

from stepbench.core.backend import NUMPY, Backend
from stepbench.core.errors import unknown_name
from stepbench.core.gpus import gpus

_DTYPES = ("float64", "float32")


def get_backend(backend: str | Backend, dtype: str = "float64") -> Backend:
    """The backend of that name. One that cannot run here is refused, never replaced."""
    if isinstance(backend, Backend):
        return backend
    dtype = checked_dtype(dtype)
    if backend == "numpy":
        return NUMPY if dtype == NUMPY.dtype else Backend(dtype)
    if backend != "cupy":
        raise unknown_name("backend", backend, ["numpy", "cupy"])
    gpus()  # says what is missing
    from stepbench.core.cupy_backend import CupyBackend

    return CupyBackend(dtype)


def checked_dtype(dtype: Any) -> str:
    """The name of a precision that solvers can work in, given as a name or a NumPy type."""
    name = getattr(dtype, "__name__", str(dtype))
    if name not in _DTYPES:
        raise unknown_name("dtype", name, _DTYPES)
    return name
