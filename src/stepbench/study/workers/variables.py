"""The environment variables of a run, which are the same on every machine that takes it."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_THREADS = [
    *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")),
    *("VECLIB_MAXIMUM_THREADS", "PJRT_NPROC"),  # the last is JAX's
]
# Dask's nanny sets MALLOC_TRIM_THRESHOLD_, also in the process that makes a `LocalCluster`. Each
# large temporary array then costs page faults, and plain NumPy code takes several times as long.
_ALLOCATOR = "MALLOC_"
# These change numbers or times, are read as a process starts, and suit any machine.
_SWITCHES = (
    *("PYTHONHASHSEED", "PYTHONOPTIMIZE", "PYTHONMALLOC", "PYTHONDEVMODE", "GLIBC_TUNABLES"),
    *("NUMBA_DISABLE_JIT", "NUMBA_OPT", "NUMBA_BOUNDSCHECK", "NUMPY_MADVISE_HUGEPAGE"),
    *("JAX_ENABLE_X64", "CUPY_TF32"),
)
# What describes a machine stays its own, also where the user's code reads it.
_OF_MACHINE = {"PATH", "PYTHONPATH", "HOME", "USER", "PWD", "TMPDIR", "HOSTNAME", *_THREADS}
_OF_MACHINE_PREFIXES = ("SLURM_", "PBS_", "CUDA_", "LD_", "XDG_", "CONDA_", _ALLOCATOR)


def switches() -> dict[str, str]:
    """Those of this process, which a study gives to all its runs."""
    chosen = {name: os.environ[name] for name in _SWITCHES if name in os.environ}
    return {"PYTHONHASHSEED": "0"} | chosen  # or the order of a set would differ between workers


def for_worker(given: Mapping[str, str], threads: int, gpu: str | None) -> dict[str, str]:
    """The environment of a process for runs, with a study's `switches`."""
    own = {
        name: value
        for name, value in os.environ.items()
        if name not in _SWITCHES and not name.startswith(_ALLOCATOR)
    }
    own |= {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}
    return own | dict(given) | dict.fromkeys(_THREADS, str(threads))


class Variables(NamedTuple):
    """Those that some code reads: by name, or by the start of a name that it builds."""

    names: frozenset[str]
    prefixes: tuple[str, ...]

    def current(self) -> dict[str, str]:
        return {
            name: value
            for name, value in sorted(os.environ.items())
            if name in self.names or name.startswith(self.prefixes)
        }

    def adopt(self, values: Mapping[str, str]) -> None:
        """Make them what `current` gave in another process."""
        for name in _portable(self.current().keys() - values.keys() - {*_SWITCHES}):
            del os.environ[name]
        os.environ.update({name: values[name] for name in _portable(values)})


def _portable(names: Iterable[str]) -> list[str]:
    return [n for n in names if n not in _OF_MACHINE and not n.startswith(_OF_MACHINE_PREFIXES)]
