"""An objective that is written for PyTorch, as functions of NumPy arrays."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch

from stepbench.core.foreign import to_array, to_torch
from stepbench.core.points import Array
from stepbench.problems.torch_types import Casting, default_dtype


class TorchDerivatives:
    note = ""

    def __init__(self, objective: Callable[[Any], Any], start: Array) -> None:
        self._objective, self._casts = objective, False
        try:
            self.value(start.copy())
        except RuntimeError:  # as when it holds a float32 matrix
            self._casts = True
        with torch.enable_grad():
            value = self._evaluate(to_torch(start.copy()).requires_grad_())
        if value.isfinite() and not value.requires_grad:
            raise TypeError("its value is detached from x")

    def _evaluate(self, x: Any) -> Any:
        casting = Casting(torch.float64) if self._casts else nullcontext()
        with default_dtype(torch.float64), casting:
            value = self._objective(x)
        if isinstance(value, float) and value == math.inf:  # outside its domain
            return torch.tensor(value)
        if not isinstance(value, torch.Tensor) or value.numel() != 1:
            given = tuple(value.shape) if isinstance(value, torch.Tensor) else type(value).__name__
            raise TypeError(f"it must return a tensor of one number, not {given}")
        return value

    def value(self, x: Array) -> Array:
        # An objective may take derivatives itself, as that of a differential equation does.
        with torch.enable_grad():
            return to_array(self._evaluate(to_torch(x).requires_grad_()))

    def both(self, x: Array) -> tuple[Array, Array]:
        with torch.enable_grad():
            value = self._evaluate(point := to_torch(x).requires_grad_())
            return to_array(value), to_array(_derivative(value, point))

    def gradient(self, x: Array) -> Array:
        return self.both(x)[1]

    def curvature(self, x: Array) -> Callable[[Array], Array]:
        with torch.enable_grad():
            value = self._evaluate(point := to_torch(x).requires_grad_())
            gradient = _derivative(value, point, create_graph=True)
        return lambda v: to_array(
            _derivative(gradient, point, grad_outputs=to_torch(v), retain_graph=True)
        )


def _derivative(output: Any, point: Any, **options: Any) -> Any:
    """Zero for a constant, such as infinity outside the domain, or a linear function's gradient."""
    if not output.requires_grad:
        return torch.zeros_like(point)
    return torch.autograd.grad(output, point, materialize_grads=True, **options)[0]
