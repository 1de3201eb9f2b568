"""What can be checked of the CuPy backend with CuPy and NVRTC, but with no device."""

import ast
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import stepbench as sb
from stepbench.catalog import names as catalog
from stepbench.core.backend import Backend
from stepbench.core.fingerprints import folder_of
from stepbench.core.gpus import gpus
from stepbench.core.jit import CPU
from stepbench.core.kernel_source import source_digest
from tests.instances import instance, labels_for

cupy = pytest.importorskip("cupy", reason="CuPy is not installed")

from cupy.cuda import compiler  # noqa: E402
from cupyx.jit import _compile, _cuda_typerules, _cuda_types  # noqa: E402

from stepbench.core import cupy_backend  # noqa: E402


@pytest.fixture(autouse=True)
def _no_device(monkeypatch):
    monkeypatch.setattr("cupy._core._full_mask", lambda: 0xFFFFFFFF)  # it would ask the device


class RecordingBackend(Backend):
    """Notes each kernel with the types of its arguments, and spares the time of running it."""

    name = "recording"

    def __init__(self, dtype):
        super().__init__(dtype)
        self.launches = set()

    def launch(self, factory, items, *arguments):
        self.launches.add((factory, tuple(map(cuda_type, (1, *arguments)))))

    def launch_warps(self, factory, count, *arguments):
        self.launches.add((factory, tuple(map(cuda_type, arguments))))


def cuda_type(value):
    if isinstance(value, np.ndarray):
        return _cuda_types.CArray(value.dtype, value.ndim, value.flags.c_contiguous, True)
    return _cuda_typerules.get_ctype_from_scalar("numpy", value)


def reads_values(problem, x, rng):
    yield x - problem.component_value_and_gradient(x, 0)[1]


def runs():
    """Every pairing of our own, and the options that choose another kernel."""
    for solver in catalog.registry("solver"):
        if not sb.solver(solver).function.__module__.rpartition(".")[2].startswith("outside"):
            yield from ((instance(label), solver, {}) for label in labels_for(solver))
    for label in ("logistic", "logistic-sparse"):
        yield (problem := instance(label)), "rmiso[variant=radius]", {}
        yield problem, reads_values, {}
        yield problem, "miso-mu", {"start": np.ones(problem.data.shape[1])}
    yield instance("nmf-synthetic"), "bcd[inner=exact]", {}
    yield sb.problem("nmf-synthetic[samples=3000,features=60,rank=60]"), "adaptive-bcd", {}
    yield instance("logistic-mnist"), "prox-newton", {"start": np.ones(784)}


def factories():
    """The file and the line of each of our functions that is given a `Device`."""
    for package in ("kernels", "problems", "reference_solvers"):
        for file in folder_of(package).rglob("*.py"):
            for node in ast.walk(ast.parse(text := file.read_text())):
                if "Device" in text and isinstance(node, ast.FunctionDef) and takes_device(node):
                    yield file.resolve(), min(it.lineno for it in [node, *node.decorator_list])


def takes_device(function):
    return "Device" in [ast.unparse(it.annotation) for it in function.args.args if it.annotation]


def kernel_of(factory, dtype, called):
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        return cupy_backend.gpu_kernel.__wrapped__(factory, dtype)
    finally:
        sys.setprofile(None)


def test_every_kernel_compiles():
    double, single = backends = RecordingBackend("float64"), RecordingBackend("float32")
    for problem, solver, options in runs():
        known = len(double.launches)
        sb.solve(problem, solver, iterations=1, backend=double, **options)
        if len(double.launches) > known:
            sb.solve(problem, solver, iterations=1, backend=single, **options)

    called, sources = set(), set()
    for backend in backends:
        for factory, types in backend.launches:
            assert source_digest(factory(CPU))  # or each process would compile it for the CPU anew
            body = kernel_of(factory, backend.dtype, called)._func
            cuda = _compile.transpile(body, ["__global__"], "numpy", types, _cuda_types.void)
            sources.add(cuda.code)
    reached = {(Path(code.co_filename).resolve(), code.co_firstlineno) for code in called}
    assert not set(factories()) - reached, "add a run that launches these to `runs`"

    # One program, since reading CuPy's headers takes longer than compiling a kernel.
    includes = dict.fromkeys(re.findall(r"#include .*", "\n".join(sorted(sources))))
    spaces = [f"namespace kernel_{n} {{\n{source}\n}}" for n, source in enumerate(sources)]
    options = ("--std=c++17", "-DCUPY_JIT_MODE", "--device-as-default-execution-space")
    options = compiler._core.add_cupy_include_dirs(compiler._core.add_runtime_include_dirs(options))
    program = compiler._NVRTCProgram("\n".join([*includes, *spaces]), method="ptx")
    hurry = ["--Ofast-compile=max"] * (cupy.cuda.nvrtc.getVersion() >= (13, 0))
    ptx, _ = program.compile((*options, *hurry, "-arch=compute_90"))
    assert ptx.count(b".entry") == len(sources)


def unallocated(dtype):
    memory = cupy.cuda.UnownedMemory(256, 64, None, device_id=0)
    return cupy.ndarray((4,), dtype, cupy.cuda.MemoryPointer(memory, 0))


def scaling(device):
    def body(index, array, factor):
        array[index] = array[index] * factor

    return body


def test_later_launches_pass_what_cupy_itself_does(monkeypatch):
    calls = []

    def compile_with_cache(source, **_):
        def function(grid, block, values, *rest):
            passed = [(type(it), it if np.isscalar(it) else id(it)) for it in values]
            calls.append((source, grid, block, passed, rest))

        return SimpleNamespace(get_function=lambda _: function)

    monkeypatch.setattr("cupy._core.core.compile_with_cache", compile_with_cache)
    monkeypatch.setattr("cupy.cuda.get_device_id", lambda: 0)
    plain, kept = (cupy_backend.gpu_kernel.__wrapped__(scaling, np.dtype(float)) for _ in "ab")
    launcher, arrays = cupy_backend._Launcher(kept), [unallocated(float), unallocated("float32")]
    for size in (0.5, np.float64(0.25), np.float32(2), 3, 0.75, np.float64(1), np.float32(4), 5):
        for array in arrays:
            plain((2,), (128,), arguments := (1, array, size))
            launcher(2, 128, arguments)
            assert calls.pop() == calls.pop()
    assert len(launcher._compiled) == 8


def test_freeing_an_older_array_does_not_lower_the_peak():
    hook = cupy_backend._PeakHook()
    hook.free_postprocess(mem_ptr=1, mem_size=1000)
    hook.malloc_postprocess(mem_ptr=1, mem_size=600)
    hook.malloc_postprocess(mem_ptr=0, mem_size=10**12)  # refused
    hook.free_postprocess(mem_ptr=1, mem_size=600)
    hook.malloc_postprocess(mem_ptr=2, mem_size=400)
    assert hook.peak == 600


def test_the_check_names_the_libraries_that_are_really_missing(monkeypatch):
    try:
        cupy.cuda.cublas.create()
    except ImportError:
        monkeypatch.setattr("cupy.cuda.runtime.getDeviceCount", lambda: 1)
        with pytest.raises(sb.InputError, match=r"needs cuBLAS.*cupy-cuda1\dx\[ctk\]"):
            gpus.__wrapped__()
    except RuntimeError:
        pytest.skip("cuBLAS is installed")
    else:
        pytest.skip("cuBLAS is installed")
