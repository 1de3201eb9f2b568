"""The backend's check and the record of a GPU, with a stand-in for CuPy."""

import sys
from types import SimpleNamespace

import pytest

import stepbench as sb
from stepbench.core.backend_choice import get_backend
from stepbench.core.gpus import gpus
from stepbench.measure.driver import Run
from stepbench.study.records import machine_for, outcome


@pytest.fixture
def missing(monkeypatch):
    """What the machine lacks. It has two GPUs."""
    missing = set()

    def load(library):
        if library in missing:
            raise RuntimeError(library)

    runtime = SimpleNamespace(
        getDeviceCount=lambda: 2,
        deviceGetPCIBusId=lambda index: f"bus {index}",
        getDeviceProperties=lambda _: {"name": b"NVIDIA H200"},
    )
    cuda = SimpleNamespace(runtime=runtime, driver=SimpleNamespace(get_build_version=lambda: 12090))
    pathfinder = SimpleNamespace(
        load_nvidia_dynamic_lib=load,
        find_nvidia_header_directory=lambda _: None if "headers" in missing else "include",
    )
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    monkeypatch.setitem(sys.modules, "cuda", SimpleNamespace(pathfinder=pathfinder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    gpus.cache_clear()
    yield missing
    gpus.cache_clear()


@pytest.mark.parametrize("name", ["NVRTC", "cuBLAS", "cuSOLVER", "headers"])
def test_a_missing_library_is_named_with_what_to_install(missing, name):
    missing.add(name.lower())
    with pytest.raises(sb.InputError, match=rf'{name}, which .*install "cupy-cuda12x\[ctk\]"'):
        get_backend("cupy")


@pytest.mark.parametrize(("visible", "selectors"), [(None, ["0", "1"]), ("5,3", ["5", "3"])])
def test_gpus_are_chosen_among_the_visible(missing, monkeypatch, visible, selectors):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.selector for gpu in gpus()] == selectors


def test_a_run_records_its_gpu_and_cupy(missing, monkeypatch):
    monkeypatch.setattr("stepbench.study.records.loaded_libraries", lambda: {"cupy": "14.3.0"})
    record = outcome(Run(), "cupy")
    assert record["processor"] == machine_for("numpy")["processor"] + ", NVIDIA H200"
    assert '"cupy": "14.3.0"' in record["versions"]
