"""What a study reports for 100 MB that a solver holds in one way or another.

python -m benchmarks.scripts.planted_memory
"""

import ctypes
import multiprocessing
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.random import Generator

import stepbench as sb
from stepbench.protocols.problem import Points

BYTES = 10**8
ITERATIONS = 200
# Children are sampled, so they live this long after they have freed the memory.
_LINGER = 0.05


def in_numpy() -> object:
    return np.ones(BYTES // 8)


def in_pieces() -> object:
    return [np.ones(BYTES // 8000) for _ in range(1000)]


@numba.njit
def in_numba() -> object:
    return np.ones(BYTES // 8)


def in_c() -> None:
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    address = ctypes.c_void_p(libc.malloc(BYTES))
    ctypes.memset(address, 1, BYTES)
    libc.free(address)


def in_a_program() -> None:
    program = f"import time; b'x' * {BYTES}; time.sleep({_LINGER})"
    subprocess.run([sys.executable, "-S", "-c", program], check=True)


def _hold_and_linger() -> None:
    in_numpy()
    time.sleep(_LINGER)


def in_a_fork() -> None:
    child = multiprocessing.get_context("fork").Process(target=_hold_and_linger)
    child.start()
    child.join()


HOLDERS = [in_numpy, in_pieces, in_numba, in_c, in_a_program, in_a_fork]


def plant(problem: Any, x: Any, rng: Generator, *, hold: Callable[[], object], at: int) -> Points:
    """Holds the memory only within one iteration."""
    for iteration in range(1, ITERATIONS + 1):
        if iteration == at:
            hold()
        yield x


def planted(holders: list[Callable[[], object]], moments: list[int]) -> dict[str, float]:
    """The reported bytes, by holder and iteration."""
    solvers = [
        sb.solver(plant, hold=hold, at=at, label=f"{hold.__name__} at {at}")
        for hold in holders
        for at in moments
    ]
    runs = sb.run("nmf-synthetic", solvers, seeds=1, iterations=ITERATIONS).runs
    return dict(zip(runs.solver, runs.memory, strict=True))


if __name__ == "__main__":
    for name, memory in planted(HOLDERS, [1, 77, ITERATIONS]).items():
        print(f"{name:22} {memory / 1e6:6.1f} MB")
