"""A stand-in for a GPU: arrays that refuse any silent trip through NumPy."""

import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import array_api_strict
import numpy as np

from stepbench.backend import Backend, Device
from stepbench.jit import CPU

DEVICE = array_api_strict.Device("device1")
LANES = 2


class StrictBackend(Backend):
    name = "strict"
    xp = array_api_strict

    def asarray(self, host):
        return array_api_strict.asarray(super().asarray(host), device=DEVICE)

    def sparse(self, host):
        return self.asarray(host.toarray())

    def to_host(self, array):
        return getattr(array, "_array", array)

    def contiguous_copy(self, array):
        return array_api_strict.asarray(np.array(array._array, order="C"), device=DEVICE)

    contiguous = contiguous_copy

    def launch(self, factory, items, *arguments):
        """In plain Python, with a GPU's geometry: one item per thread, and spare threads."""
        assert not any(isinstance(argument, np.ndarray) for argument in arguments)
        for thread in reversed(range(items + 2)):
            device = dataclasses.replace(CPU, thread=lambda thread=thread: thread)
            factory(device)(1, *map(self.to_host, arguments))

    def launch_sequential(self, factory, *arguments):
        """In plain Python, with a thread per lane, so that a missing `sync` shows."""
        assert not any(isinstance(argument, np.ndarray) for argument in arguments)
        barrier, parts = threading.Barrier(LANES, timeout=20), [0.0] * LANES

        def run(lane):
            def total(value):
                parts[lane] = value
                barrier.wait()
                summed = sum(parts)
                barrier.wait()
                return summed

            device = Device(
                lambda f: f, LANES, lambda: lane, total, barrier.wait, lambda *_: None, np.exp
            )
            factory(device)(*map(self.to_host, arguments))

        with ThreadPoolExecutor(LANES) as pool:
            list(pool.map(run, range(LANES)))
