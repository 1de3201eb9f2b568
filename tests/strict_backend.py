"""A stand-in for a GPU: arrays that refuse any silent trip through NumPy."""

import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import array_api_strict
import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.jit import CPU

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
            device = dataclasses.replace(CPU, thread=lambda at=thread: at, real=self.dtype.type)
            factory(device)(1, *map(self.to_host, arguments))

    def launch_warps(self, factory, count, *arguments):
        """In plain Python, with a thread per lane, so that a missing `sync` shows."""
        assert not any(isinstance(argument, np.ndarray) for argument in arguments)
        for warp in reversed(range(count + (count > 1))):  # a GPU's last block has spare warps
            self._run_warp(factory, warp, arguments)

    def _run_warp(self, factory, warp, arguments):
        barrier, parts = threading.Barrier(LANES, timeout=20), [0.0] * LANES

        def run(lane):
            def total(value):
                parts[lane] = value
                barrier.wait()
                summed = sum(parts)
                barrier.wait()
                return summed

            device = Device(
                function=lambda f: f,
                scattered=lambda f: f,
                lanes=LANES,
                warps=2**32,
                thread=lambda: warp * LANES + lane,
                lane=lambda: lane,
                warp=lambda: warp,
                total=total,
                sync=barrier.wait,
                prefetch=lambda *_: None,
                exp=np.exp,
                real=self.dtype.type,
            )
            factory(device)(*map(self.to_host, arguments))

        with ThreadPoolExecutor(LANES) as pool:
            list(pool.map(run, range(LANES)))
