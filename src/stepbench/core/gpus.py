"""The GPUs that this process may use, and what CuPy needs in order to use them."""

import os
from functools import cache
from typing import NamedTuple

from stepbench.core.errors import Absent

# CuPy imports without any of them, and would fail in the middle of a run.
_LIBRARIES = {"nvrtc": "NVRTC", "cublas": "cuBLAS", "cusolver": "cuSOLVER", "cusparse": "cuSPARSE"}


class Gpu(NamedTuple):
    #: The value of CUDA_VISIBLE_DEVICES with which a process sees this one alone.
    selector: str
    #: The same in all processes of a machine. Under SLURM each job calls its own GPU number 0.
    address: str
    model: str


@cache
def gpus() -> list[Gpu]:
    """At least one. Raises `Absent`, with what to install, if the cupy backend cannot run."""
    try:
        import cupy
    except ImportError as error:
        cause = error.__cause__ or error  # CuPy wraps it in a page of advice
        raise Absent(
            f"the cupy backend needs CuPy, which does not import ({cause}); "
            'pip install "cupy-cuda13x[ctk]", or "cupy-cuda12x[ctk]" with a driver for CUDA 12'
        ) from None
    runtime = cupy.cuda.runtime
    try:
        count = runtime.getDeviceCount()
    except RuntimeError as error:
        raise Absent(f"the cupy backend needs a CUDA device: {error}") from None
    if missing := _missing_libraries():
        package = f"cupy-cuda{cupy.cuda.driver.get_build_version() // 1000}x[ctk]"
        raise Absent(
            f"the cupy backend needs {', '.join(missing)}, which CuPy cannot find; "
            f'pip install "{package}", or set CUDA_PATH to a CUDA Toolkit'
        )
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    selectors = chosen.replace(" ", "").split(",") if chosen else map(str, range(count))
    return [
        Gpu(
            selector,
            selector if selector.startswith("MIG") else runtime.deviceGetPCIBusId(index),
            runtime.getDeviceProperties(index)["name"].decode(),
        )
        for index, selector in zip(range(count), selectors, strict=False)
    ]


def _missing_libraries() -> list[str]:
    from cuda import pathfinder  # CuPy's own way to them

    missing = []
    for library, name in _LIBRARIES.items():
        try:
            pathfinder.load_nvidia_dynamic_lib(library)
        except RuntimeError:
            missing.append(name)
    return missing + ["CUDA's headers"] * (not pathfinder.find_nvidia_header_directory("cudart"))
