"""Settings of the whole process, which one solver must not change for the next."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeAlias

#: How to read a setting, and how to write it.
_Access: TypeAlias = tuple[Callable[[], Any], Callable[[Any], object]]


class ProcessSettings:
    """The folder, the environment and some switches of Python and its libraries, as they are."""

    def __init__(self) -> None:
        self._saved = _read()

    def restore(self) -> None:
        now = _read()
        for name in now.keys() | self._saved.keys():
            if now.get(name) == (value := self._saved.get(name)):
                continue
            if isinstance(name, bytes) and value is not None:
                os.environb[name] = value
            elif isinstance(name, bytes):
                del os.environb[name]
            elif value is not None:
                _switches()[name][1](value)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Keep what an import sets, since it will not run again."""
        before = _read()
        yield
        self._saved |= {name: value for name, value in _read().items() if before.get(name) != value}


def _read() -> dict[str | bytes, Any]:
    """The switches by name, and the environment's variables by their bytes."""
    found: dict[str | bytes, Any] = dict(os.environb.items())
    for name, (read, _) in _switches().items():
        with suppress(FileNotFoundError):  # a temporary working folder is gone
            found[name] = read()
    return found


def _switches() -> dict[str, _Access]:
    switches: dict[str, _Access] = {
        "folder": (os.getcwd, os.chdir),
        "collector": (gc.isenabled, lambda enabled: gc.enable() if enabled else gc.disable()),
        "recursion": (sys.getrecursionlimit, sys.setrecursionlimit),
    }
    if sys.platform == "linux":
        switches["cores"] = (partial(os.sched_getaffinity, 0), partial(os.sched_setaffinity, 0))
    if torch := sys.modules.get("torch"):
        switches["torch type"] = (torch.get_default_dtype, torch.set_default_dtype)
        switches["torch threads"] = (torch.get_num_threads, torch.set_num_threads)
        switches["torch gradients"] = (torch.is_grad_enabled, torch.set_grad_enabled)
    if jax := sys.modules.get("jax"):
        update = partial(jax.config.update, "jax_enable_x64")
        switches["jax type"] = (lambda: jax.config.jax_enable_x64, update)
    return switches
