"""Tell when a solver imports or compiles, which is all that it gets for free."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib import _bootstrap
from typing import Any, Protocol

_JAX_COMPILING = {
    f"/jax/core/compile/{stage}_duration"
    for stage in ("jaxpr_trace", "jaxpr_to_mlir_module", "backend_compile")
}
# Every import of a new module passes through here, by statement or by `import_module`.
_machinery: Any = _bootstrap


class Meter(Protocol):
    def pause(self) -> None: ...
    def resume(self) -> None: ...
    @property
    def importing(self) -> Callable[[], AbstractContextManager[None]]: ...


class _Watch(threading.local):
    meter: Meter | None = None
    depth = 0

    def enter(self) -> None:
        self.depth += 1
        if self.meter and self.depth == 1:
            self.meter.pause()

    def leave(self) -> None:
        self.depth = max(0, self.depth - 1)
        if self.meter and self.depth == 0:
            self.meter.resume()


_watch = _Watch()
os.register_at_fork(after_in_child=vars(_watch).clear)


@contextmanager
def metered(meter: Meter) -> Iterator[None]:
    """Run the meter, but pause it while this thread imports, or numba or JAX compiles."""
    outer, load = (_watch.meter, _watch.depth), _machinery._find_and_load

    def load_for_free(name: str, *arguments: Any) -> Any:
        if _watch.meter is not meter or _watch.depth or name in sys.modules:
            return load(name, *arguments)
        _watch.enter()
        try:
            with meter.importing():
                return load(name, *arguments)
        finally:
            _listen()
            _watch.leave()

    _listen()
    _watch.meter, _watch.depth, _machinery._find_and_load = meter, 0, load_for_free
    meter.resume()
    try:
        yield
    finally:
        meter.pause()
        _watch.meter, _watch.depth, _machinery._find_and_load = *outer, load


def _listen() -> None:
    if "numba.core.event" in sys.modules:
        _listen_to_numba()
    if "jax.monitoring" in sys.modules:
        _listen_to_jax()


@cache
def _listen_to_numba() -> None:
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            _watch.enter()

        def on_end(self, _: object) -> None:
            _watch.leave()

    event.register("numba:compiler_lock", Listener())  # held to load from the disk cache, too


@cache
def _listen_to_jax() -> None:
    def on(call: Callable[[], None]) -> Callable[..., object]:
        return lambda event, *_, **__: call() if event in _JAX_COMPILING else None

    monitoring = sys.modules["jax.monitoring"]
    if hasattr(monitoring, "register_scalar_listener"):  # older ones do not say when they begin
        monitoring.register_scalar_listener(on(_watch.enter))
        monitoring.register_event_duration_secs_listener(on(_watch.leave))
