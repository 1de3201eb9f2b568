"""Each kernel compiles for a GPU. This needs CuPy and NVRTC, but no device."""

import numpy as np
import pytest

import stepbench as sb
from stepbench.catalog import names as catalog
from stepbench.core.backend import Backend
from tests.instances import LABELS, instance

pytest.importorskip("cupy", reason="CuPy is not installed")


class RecordingBackend(Backend):
    """Runs on the CPU, and notes each kernel with the types of its arguments."""

    name = "recording"

    def __init__(self, dtype):
        super().__init__(dtype)
        self.launches = set()

    def launch(self, factory, items, *arguments):
        self.launches.add((factory, tuple(map(cuda_type, (1, *arguments)))))
        super().launch(factory, items, *arguments)

    def launch_warps(self, factory, count, *arguments):
        self.launches.add((factory, tuple(map(cuda_type, arguments))))
        super().launch_warps(factory, count, *arguments)


def cuda_type(value):
    from cupyx.jit import _cuda_typerules, _cuda_types

    if isinstance(value, np.ndarray):
        return _cuda_types.CArray(value.dtype, value.ndim, value.flags.c_contiguous, True)
    return _cuda_typerules.get_ctype_from_scalar("numpy", value)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_every_kernel_compiles(monkeypatch, dtype):
    from cupy.cuda import compiler
    from cupyx.jit import _compile, _cuda_types

    from stepbench.core.cupy_backend import gpu_kernel

    monkeypatch.setattr("cupy._core._full_mask", lambda: 0xFFFFFFFF)  # it would ask the device
    backend = RecordingBackend(dtype)
    for solver in catalog.registry("solver"):
        for label in LABELS:
            sb.solve(instance(label), solver, iterations=2, backend=backend)
    for label in ("logistic", "logistic-sparse"):  # a start off zero has a loop of its own
        problem = instance(label)
        start = np.ones(problem.data.shape[1])
        sb.solve(problem, "miso-mu", start=start, iterations=2, backend=backend)
        sb.solve(problem, "rmiso[variant=radius]", iterations=2, backend=backend)
    sb.solve(instance("nmf-synthetic"), "bcd[inner=exact]", iterations=1, backend=backend)
    assert backend.launches
    options = ("--std=c++17", "-DCUPY_JIT_MODE", "--device-as-default-execution-space")
    options = compiler._core.add_cupy_include_dirs(compiler._core.add_runtime_include_dirs(options))
    for factory, types in backend.launches:
        body, marks = gpu_kernel(factory, backend.dtype)._func, ['extern "C"', "__global__"]
        cuda = _compile.transpile(body, marks, "numpy", types, _cuda_types.void)
        program = compiler._NVRTCProgram(cuda.code, method="cubin")
        assert program.compile((*options, "-arch=sm_90"))[0]
