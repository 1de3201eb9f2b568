"""Arrays of PyTorch and JAX. Both are extras, and are imported only when they are asked for."""

import sys
from importlib import import_module
from typing import Any

import numpy as np

from stepbench.core.backend import NUMPY, Backend
from stepbench.core.errors import Absent
from stepbench.core.points import Array

#: The extra that brings each package.
EXTRAS = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "optax": "jax"}
#: The extras that this process has asked for. Other libraries import theirs unasked.
required_extras: set[str] = set()


def advice(package: str) -> str:
    """What to do about a package of `EXTRAS` that is missing."""
    return (
        f"{package} is not installed; install it with: pip install 'stepbench[{EXTRAS[package]}]'"
    )


def require(module: str) -> Any:
    """A module of PyTorch, JAX or optax, or an error that says what to install."""
    required_extras.add(EXTRAS[module.partition(".")[0]])
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in EXTRAS:
            raise
        raise Absent(advice(package)) from None


def is_tensor(value: object) -> bool:
    return (torch := sys.modules.get("torch")) is not None and isinstance(value, torch.Tensor)


def is_jax_array(value: object) -> bool:
    return (jax := sys.modules.get("jax")) is not None and isinstance(value, jax.Array)


def to_torch(array: Array) -> Any:
    """A tensor on the array's device, which shares its memory wherever PyTorch allows that."""
    torch = sys.modules.get("torch") or require("torch")
    if type(array) is np.ndarray and array.flags.carray:  # the usual case, which must be quick
        return torch.from_numpy(array)
    if isinstance(array, np.generic | float):
        array = np.asarray(array)
    if not isinstance(array, np.ndarray):
        return torch.from_dlpack(array if min(array.strides, default=0) >= 0 else array.copy())
    is_shareable = array.flags.writeable and min(array.strides, default=0) >= 0
    return torch.from_numpy(array if is_shareable else array.copy())


def to_array(value: Any, backend: Backend = NUMPY) -> Any:
    """A tensor or a JAX array as the backend's, in shared memory if it can be; others as they are.

    The type of the entries is kept, unless NumPy lacks it. A view of a JAX array is read-only.
    """
    if is_tensor(value):
        value = value.detach()
        if value.dtype == sys.modules["torch"].bfloat16:
            value = value.float()
        if backend.name == "cupy" and value.is_cuda:
            return backend.xp.from_dlpack(value)
        host = value.numpy(force=True)
    elif is_jax_array(value):
        if backend.name == "cupy" and value.device.platform == "gpu":
            return backend.xp.from_dlpack(value)
        host = np.asarray(value)
    else:
        return value
    return host if backend.name == "numpy" else backend.xp.asarray(host)
