"""Run the user's PyTorch code in our precision, whichever it was written for."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._pytree import tree_map_only


@contextmanager
def default_dtype(dtype: Any) -> Iterator[None]:
    usual = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(usual)


class Casting(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Keeps one precision through code that calls `.float()`, or holds constants of another."""

    def __init__(self, dtype: Any) -> None:
        super().__init__()
        self._dtype = dtype

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(torch.Tensor, self._cast, (args, kwargs or {}))
        args = [self._dtype if _is_real_type(value) else value for value in args]
        kwargs = {key: self._dtype if _is_real_type(v) else v for key, v in kwargs.items()}
        if function in (torch.Tensor.float, torch.Tensor.double):
            return args[0].to(self._dtype)
        return function(*args, **kwargs)

    def _cast(self, tensor: Any) -> Any:
        is_other = tensor.is_floating_point() and tensor.dtype != self._dtype
        return tensor.to(self._dtype) if is_other else tensor


def _is_real_type(value: Any) -> bool:
    return isinstance(value, torch.dtype) and value.is_floating_point
