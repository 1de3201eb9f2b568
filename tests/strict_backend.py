"""A stand-in for a GPU: arrays that refuse any silent trip through NumPy."""

import dataclasses

import array_api_strict
import numpy as np

from stepbench.backend import Backend
from stepbench.jit import CPU

DEVICE = array_api_strict.Device("device1")


class StrictBackend(Backend):
    name = "strict"
    xp = array_api_strict

    def asarray(self, host):
        return array_api_strict.asarray(np.array(host), device=DEVICE)

    def sparse(self, host):
        return self.asarray(host.toarray())

    def to_host(self, array):
        return getattr(array, "_array", array)

    def contiguous_copy(self, array):
        return self.asarray(np.ascontiguousarray(array._array))

    contiguous = contiguous_copy

    def launch(self, factory, items, *arguments):
        """In plain Python, with a GPU's geometry: one item per thread, and spare threads."""
        assert not any(isinstance(argument, np.ndarray) for argument in arguments)
        for thread in reversed(range(items + 2)):
            device = dataclasses.replace(CPU, thread=lambda thread=thread: thread)
            factory(device)(1, *map(self.to_host, arguments))
