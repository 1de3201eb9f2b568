"""The global generators of Python, NumPy and PyTorch, from which much code draws unasked."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_numpy: Any = np.random


class GlobalRandom:
    """One run's states of them. Neither the referee nor the caller moves these, or feels them."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._states: dict[str, Any] = {}
        self._outer: dict[str, Any] | None = None

    @contextmanager
    def active(self) -> Iterator[None]:
        self._outer = {}
        self.take_over()
        try:
            yield
        finally:
            for name, (read, write, _) in _generators().items():
                if name in self._outer:
                    self._states[name] = read()
                    write(self._outer[name])
            self._outer = None

    def take_over(self) -> None:
        """Put the run's state into each generator that lacks it, as after an import of PyTorch."""
        for name, (read, write, seed) in _generators().items():
            if self._outer is not None and name not in self._outer:
                self._outer[name] = read()
                if name in self._states:
                    write(self._states[name])
                else:
                    seed(self._seed % 2**32)


def _generators() -> dict[str, tuple[Any, Any, Any]]:
    """How to read, write and seed each."""
    found = {
        "python": (random.getstate, random.setstate, random.seed),
        "numpy": (_read_numpy, _numpy.set_state, _numpy.seed),
    }
    if torch := sys.modules.get("torch"):
        found["torch"] = (
            torch.get_rng_state,
            torch.set_rng_state,
            torch.default_generator.manual_seed,
        )
        if (cuda := torch.cuda).is_initialized():
            found["cuda"] = (cuda.get_rng_state_all, cuda.set_rng_state_all, cuda.manual_seed_all)
    return found


def _read_numpy() -> Any:
    state = _numpy.get_state(legacy=False)
    if state["bit_generator"] == "MT19937":  # which takes a list several times as fast
        state["state"]["key"] = state["state"]["key"].tolist()
    return state
