import importlib.util
import os
import sys

import numba
import numpy as np
import pytest

from stepbench.core import kernel_cache
from stepbench.core.jit import CPU, compile_for_cpu
from stepbench.core.kernel_source import source_digest
from stepbench.kernels.sweep import sweep_kernel


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STEPBENCH_CACHE_DIR", str(tmp_path / "cache"))
    return kernel_cache.cache_folder()


def scaling(factor):
    def scale(x):
        return factor * x

    return compile_for_cpu(scale)


def was_loaded(kernel):
    return bool(kernel.stats.cache_hits)


def test_variants_that_are_written_at_once_stay_apart(folder, monkeypatch):
    replace, waiting = os.replace, [scaling(3)]

    def let_another_in(*paths):
        while waiting:
            assert waiting.pop()(1) == 3
        replace(*paths)

    monkeypatch.setattr(type(folder), "replace", let_another_in)
    assert scaling(2)(1) == 2
    again = [scaling(2), scaling(3)]
    assert [kernel(1) for kernel in again] == [2, 3]
    assert all(map(was_loaded, again))
    assert len(list(folder.iterdir())) == 2


def test_variants_from_two_processes_have_different_symbols(monkeypatch):
    kernels = [scaling(5), scaling(7)]
    for kernel in kernels:  # each process counts its functions from the same number
        counter = iter(range(10**6, 10**7))
        monkeypatch.setattr(numba.core.bytecode.FunctionIdentity, "_unique_ids", counter)
        kernel(1)
    assert [kernel(1) for kernel in (*kernels, scaling(5), scaling(7))] == [5, 7, 5, 7]


def test_a_damaged_file_is_replaced(folder):
    scaling(2)(1)
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    for is_loaded in (False, True):
        assert (kernel := scaling(2))(1) == 2
        assert was_loaded(kernel) == is_loaded


def test_kernels_run_where_nothing_can_be_written(folder):
    folder.parent.write_text("a file, which even root cannot use as a folder")
    assert scaling(2)(1) == 2


def test_a_value_that_cannot_be_digested_is_not_cached(folder):
    double = numba.vectorize(lambda x: 2 * x)
    assert compile_for_cpu(lambda x: double(x))(1) == 2
    assert not folder.exists()


HELPERS = """
from stepbench.core.jit import CPU
from lab_constants import SHIFT
helper = CPU.{kind}(lambda x: {factor} * x + SHIFT)
"""
BODY = "import lab_helpers\ndef body(x): return lab_helpers.helper(x)"


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    def load(shift=0, factor=2, kind="function"):
        place, helpers = tmp_path_factory.mktemp("lab"), HELPERS.format(kind=kind, factor=factor)
        texts = {"lab_constants": f"SHIFT = {shift}", "lab_helpers": helpers, "lab_body": BODY}
        for name, text in texts.items():
            (place / f"{name}.py").write_text(text)
            spec = importlib.util.spec_from_file_location(name, place / f"{name}.py")
            monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
            spec.loader.exec_module(module)
        return compile_for_cpu(module.body)

    return load


def test_edits_in_other_files_are_seen_and_another_place_is_not(install):
    edits = [({}, 2), ({"factor": 3}, 3), ({"shift": 5}, 7), ({"kind": "scattered"}, 2)]
    for edit, expected in edits:
        assert (kernel := install(**edit))(1) == expected
        assert not was_loaded(kernel)
    assert (kernel := install())(1) == 2
    assert was_loaded(kernel)


def test_a_constant_that_only_an_overload_reads_is_seen(monkeypatch):
    before = source_digest(sweep_kernel(CPU))
    assert source_digest(sweep_kernel(CPU)) == before
    monkeypatch.setattr("stepbench.kernels.strips.STRIP", 4)
    assert source_digest(sweep_kernel(CPU)) != before


def test_constants_are_told_apart():
    values = [1, 1.0, True, np.float32(1), np.float64(1), np.ones(1), (1,), np.float32, np.float64]
    assert len({source_digest(scaling(value).py_func) for value in values}) == len(values)
