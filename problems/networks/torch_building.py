"""Build the user's PyTorch module from a seed, and give it a precision."""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from stepbench.core.errors import InputError
from stepbench.core.foreign import to_torch
from stepbench.core.points import Array


def built(model: Callable[[], Any], seed: int, example: Array) -> Any:
    """A private `model()` in float64. A lazy layer takes its shape from the example."""
    with _seeded(seed), default_dtype(torch.float64):
        module = model if isinstance(model, torch.nn.Module) else model()
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"model() must give a torch.nn.Module, not {type(module).__name__}")
        if any(tensor.is_complex() for tensor in module.parameters()):
            raise InputError("the model has complex parameters; make them by view_as_complex")
        module = moved(module, "cpu", torch.float64)
        if any(map(torch.nn.parameter.is_lazy, module.parameters())):
            with torch.no_grad(), Casting(torch.float64):
                module(to_torch(example).clone())
        return module


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """An initialization may draw from any of the global generators."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng([]):
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def moved(module: Any, device: Any, dtype: Any) -> Any:
    """A copy on that device and in that precision, with the tensors that are mere attributes."""
    attributes = (value for part in module.modules() for value in vars(part).values())
    replaced = {
        id(tensor): tensor.detach().to(
            device, dtype if tensor.is_floating_point() else tensor.dtype, copy=True
        )
        for tensor in attributes
        if type(tensor) is torch.Tensor
    }
    return copy.deepcopy(module, replaced).to(device, dtype)


def trainable(module: Any) -> dict[str, Any]:
    return {name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad}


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
