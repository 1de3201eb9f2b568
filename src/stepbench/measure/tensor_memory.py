"""The memory of PyTorch and JAX, whose allocators `tracemalloc` does not see."""

import sys
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any


def with_tensors(traced_peak: Callable[[], int]) -> int:
    """That figure, plus the most bytes of the tensors that PyTorch makes meanwhile."""
    if "torch" not in sys.modules:
        return traced_peak()
    with _ledger_class()() as ledger:
        return traced_peak() + int(ledger.peak)


def jax_arrays() -> dict[int, Any]:
    """The living ones, by id. JAX tells no peak on a CPU."""
    jax = sys.modules.get("jax")
    return {id(array): array for array in jax.live_arrays()} if jax else {}


@cache
def _ledger_class() -> Any:
    """PyTorch's profiler sees more, but keeps 5 kB for each of perhaps millions of calls."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    def storages(value: Any) -> list[Any]:
        tensors = [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]
        found = [tensor.untyped_storage() for tensor in tensors if tensor.layout == torch.strided]
        return [storage for storage in found if storage.resizable()]  # the others are NumPy's

    class Ledger(TorchDispatchMode):  # type: ignore[misc]
        held = peak = 0

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or the first operation would import the compiler

        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            result = func(*args, **(kwargs or {}))
            # `torch.tensor` fills its tensor unseen, and then passes it through `lift_fresh`.
            given = [] if func is torch.ops.aten.lift_fresh.default else storages((args, kwargs))
            for storage in set(storages(result)).difference(given):
                weakref.finalize(storage, self.add, -storage.nbytes())
                self.add(storage.nbytes())
            return result

        def add(self, size: int) -> None:
            self.held += size
            self.peak = max(self.peak, self.held)

    return Ledger
