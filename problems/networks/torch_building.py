"""Build the user's PyTorch module from a seed, and give it a precision."""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from stepbench.core.errors import InputError
from stepbench.core.foreign import to_torch
from stepbench.core.points import Array
from stepbench.problems.torch_types import Casting, default_dtype


def built(model: Callable[[], Any], seed: int, example: Array) -> Any:
    """A private `model()` in float64. A lazy layer takes its shape from the example."""
    with _seeded(seed), default_dtype(torch.float64):
        module = model if isinstance(model, torch.nn.Module) else model()
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"model() must give a torch.nn.Module, not {type(module).__name__}")
        if any(tensor.is_complex() for tensor in module.parameters()):
            raise InputError("the model has complex parameters; make them by view_as_complex")
        if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
            raise InputError("the model is TorchScript; give the module as it is before torch.jit")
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
