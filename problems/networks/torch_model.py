"""The user's PyTorch module, as a function of its parameters alone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.dropout import _DropoutNd

from stepbench.core.foreign import to_torch
from stepbench.core.points import Blocks
from stepbench.problems.networks.torch_building import moved, trainable
from stepbench.problems.torch_types import Casting, default_dtype


class Model:
    """A module and its loss, in evaluation mode but for the statistics of each minibatch."""

    def __init__(self, module: Any, loss: Callable[..., Any], dtype: str, device: Any) -> None:
        self.dtype = getattr(torch, dtype)
        self.module = module = moved(module, device, self.dtype)
        self.loss = moved(loss, device, self.dtype) if isinstance(loss, torch.nn.Module) else loss
        self.parameters = list(trainable(module).values())
        #: One that the user has put in evaluation mode keeps the statistics that it has.
        self.norms = [m for m in module.modules() if isinstance(m, _NormBase) and m.training]
        recurrent = [m for m in module.modules() if isinstance(m, torch.nn.RNNBase)]
        rates = [m.p for m in module.modules() if isinstance(m, _DropoutNd)]
        self.has_dropout = any([*rates, *(layer.dropout for layer in recurrent)])
        module.eval()
        for layer in recurrent:  # cuDNN differentiates them in training mode only
            layer.train().dropout = 0.0
        self._train_norms(True)
        self._generators = [torch.default_generator]
        if device.type == "cuda":
            self._generators.append(torch.cuda.default_generators[device.index])
        self._mode: Callable[[], AbstractContextManager[Any]] = nullcontext

    def fit_types(self, inputs: Any, labels: Any) -> None:
        """Cast in every operation, which takes time, only if the code has types of its own."""
        try:
            with self._computing(differentiate=False):
                self.loss(self.outputs(inputs, 0), labels)
        except (RuntimeError, ValueError):
            self._mode = partial(Casting, self.dtype)

    def _train_norms(self, mode: bool) -> None:
        for layer in self.norms:
            layer.train(mode)

    def at(self, x: Blocks, *, differentiate: bool = False) -> AbstractContextManager[None]:
        self.put(x)
        return self._computing(differentiate=differentiate)

    def put(self, x: Blocks) -> None:
        """Put the point into the module, whose parameters then share its memory."""
        for parameter, array in zip(self.parameters, x, strict=True):
            parameter.data, parameter.grad = to_torch(array).to(self.dtype), None

    def backward(self, terms: Iterator[Any]) -> Any:
        """The sum of the terms, whose gradient is left in the parameters."""
        total = None
        with self._computing(differentiate=True, keeps_gradients=True):
            for term in terms:
                term.backward()
                total = term.detach() if total is None else total + term.detach()
        return total

    @contextmanager
    def _computing(self, *, differentiate: bool, keeps_gradients: bool = False) -> Iterator[None]:
        """The generators are left as they were found."""
        states = [generator.get_state() for generator in self._generators]
        try:
            with default_dtype(self.dtype), torch.set_grad_enabled(differentiate), self._mode():
                yield
        finally:
            for generator, state in zip(self._generators, states, strict=True):
                generator.set_state(state)
            for parameter in () if keeps_gradients else self.parameters:
                parameter.grad = None

    def outputs(self, inputs: Any, seed: int) -> Any:
        """Any noise that remains is a function of the seed."""
        for generator in self._generators:
            generator.manual_seed(seed)
        return self.module(inputs.clone())  # a first layer may work in place

    def gradients(self) -> list[Any]:
        """What `backward` has added up; zero for a parameter that is not used."""
        return [
            torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in self.parameters
        ]

    @contextmanager
    def predicting(self, batches: Iterable[tuple[Any, int]]) -> Iterator[None]:
        """Normalize by the mean of these minibatches' statistics, whatever the inputs."""
        seen = 0
        for layer in self.norms:
            layer.reset_running_stats()
        for inputs, seed in batches if self.norms else ():
            seen += len(inputs)
            for layer in self.norms:
                layer.momentum = len(inputs) / seen
            self.outputs(inputs, seed)
        self._train_norms(False)
        try:
            yield
        finally:
            self._train_norms(True)
