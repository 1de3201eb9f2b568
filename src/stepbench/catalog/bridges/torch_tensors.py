"""The parameters that a PyTorch optimizer moves, and how they get their gradients."""

from typing import Any

import torch

from stepbench.catalog.bridges.oracle import Oracle
from stepbench.core.foreign import to_array, to_torch
from stepbench.core.points import Array, Point, arrays_of


class Tensors:
    """A parameter for each block of the start, in its memory."""

    def __init__(self, problem: Any, x: Point) -> None:
        self._problem = problem
        self.parameters = self._made(x)

    def _made(self, x: Point) -> list[Any]:
        return [torch.nn.Parameter(to_torch(array).contiguous()) for array in arrays_of(x)]

    def arrays(self, tensors: list[Any] | None = None) -> list[Array]:
        return [to_array(tensor, self._problem.backend) for tensor in tensors or self.parameters]

    def backward(self, oracle: Oracle, with_value: bool) -> Any:
        """Set each parameter's `grad`. Returns the loss, if that is asked for."""
        x = self.arrays()
        value, gradients = oracle.value_and_gradient(x) if with_value else (0, oracle.gradient(x))
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = to_torch(gradient)
        return self.parameters[0].new_tensor(value) if with_value else None


class ModuleTensors(Tensors):
    """Those of the problem's own module, where it is written in PyTorch."""

    def _made(self, x: Point) -> list[Any]:
        return self._problem.module_parameters(x)

    def backward(self, oracle: Oracle, with_value: bool) -> Any:
        return self._problem.backward(*oracle.visit, with_value=with_value)
