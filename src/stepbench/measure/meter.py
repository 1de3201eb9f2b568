"""Everything that measures a solver while it runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.bridge import Deferred
from stepbench.core.foreign import is_jax_array, is_tensor, to_array
from stepbench.measure.clock import Clock, Reading
from stepbench.measure.free_work import metered
from stepbench.measure.global_random import GlobalRandom
from stepbench.measure.helpers import Helpers, ended_children_seconds
from stepbench.measure.memory import MemoryMeter
from stepbench.measure.user_state import UserState


class Meter:
    """A run's `clock`, and its `memory` once that is set."""

    def __init__(self, helpers: Helpers, backend: Backend, state: UserState, seed: int) -> None:
        self.clock = Clock(helpers)
        self.memory: MemoryMeter | None = None
        #: Whether a child process came and went before anyone sampled it.
        self.has_missed_a_child = False
        self._helpers, self._backend, self._state, self._seed = helpers, backend, state, seed
        self.random = GlobalRandom(seed)
        self._is_sampled, self._ended = False, 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        self._backend.synchronize()
        self._is_sampled = self._helpers.has_had_children
        sampling = self._helpers.sampled(self._sample) if self._is_sampled else nullcontext()
        with self.random.active(), sampling, metered(self):
            try:
                yield
            finally:
                self._backend.synchronize()

    @contextmanager
    def importing(self) -> Iterator[None]:
        with self._state.importing():
            yield
        self.random.take_over()

    def restart(self) -> None:
        """Count and draw from the beginning again. The peak of memory stays."""
        self.clock.reading, self.random = Reading(), GlobalRandom(self._seed)
        if self.memory:
            self.memory.begin()

    def resume(self) -> None:
        if self.memory:
            self.memory.resume(self.clock.reading.seconds)
        self._ended = ended_children_seconds()
        self.clock.start()

    def pause(self) -> None:
        self.clock.stop()
        has_ended = ended_children_seconds() > self._ended
        self.has_missed_a_child |= has_ended and not self._is_sampled
        if self._helpers.find_children() or has_ended:
            self._helpers.has_had_children = self._helpers.are_at_work = True
        if self.memory:
            self.memory.pause()

    def _sample(self) -> None:
        if self.memory:
            self.memory.sample()


def awaited(point: Any, native: type, backend: Backend) -> Any:
    """The point once it is computed: a lazy library returns before it has done the work.

    Arrays of the backend's own type are `native`, and the backend waits for them.
    """
    if isinstance(point, native | np.ndarray):
        return point
    if isinstance(point, Deferred):
        point.wait()
        return point
    if (torch := sys.modules.get("torch")) and isinstance(point, Iterator | torch.nn.ParameterList):
        point = tuple(point)  # as from a module's `parameters()`
    if isinstance(point, tuple | list):
        if all(isinstance(part, native | np.ndarray | float) for part in point):
            return point
        parts = [awaited(part, native, backend) for part in point]
        return tuple(parts) if isinstance(point, tuple) else parts
    if is_jax_array(point):
        jax = sys.modules["jax"]
        jax.block_until_ready(jax.live_arrays())  # or the rest would be computed off the clock
    if is_jax_array(point) or is_tensor(point):
        return to_array(point, backend)
    if hasattr(point, "__array__"):
        with suppress(TypeError, ValueError):  # the referee says what is wrong with it
            return np.asarray(point)
    return point
