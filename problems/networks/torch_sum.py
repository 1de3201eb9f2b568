"""A PyTorch module and a loss, as a finite sum."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import torch
from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.errors import Unsupported
from stepbench.core.foreign import to_array, to_torch
from stepbench.core.points import Array, Blocks
from stepbench.problems.networks.minibatches import Minibatches
from stepbench.problems.networks.torch_accuracy import classifier_judge
from stepbench.problems.networks.torch_building import built, moved, trainable
from stepbench.problems.networks.torch_model import Model
from stepbench.protocols.operations import FREE, counted
from stepbench.protocols.problem import LABEL, BlockLabels

_BACKENDS = ("numpy", "cupy")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TorchSum(Minibatches):
    """Its point has a block for each parameter that requires a gradient, in the module's order."""

    make_module: Callable[[], Any]
    loss: Callable[..., Any]
    #: How the module is treated, where that is not as in the user's own loop.
    treatment: str = field(default="", metadata=LABEL)

    # With these, a PyTorch optimizer's step converts no arrays.
    operations: ClassVar = {
        "module_parameters": FREE,
        "backward": counted(
            component_gradients=lambda own, component=None, **_: (
                own.components if component is None else 1
            ),
            gradients=lambda _, component=None, **__: component is None,
            values=lambda _, component=None, with_value=False: with_value and component is None,
        ),
    }

    def start(self, rng: Generator) -> Blocks:
        module = self._built(int(rng.integers(2**32)))
        return Blocks(to_array(tensor) for tensor in trainable(module).values())

    def _built(self, seed: int) -> Any:
        example = self.backend.to_host(self.data[: self.batch_size, ...])
        return built(self.make_module, seed, example)

    @cached_property
    def evaluator(self) -> Model:
        """Frozen parameters and buffers are part of the objective, so one seed draws them."""
        if self.backend.name not in _BACKENDS:
            raise Unsupported(f"cannot run: {self.name} is for a cupy or the numpy backend only")
        inputs, labels, _ = next(self._batches(self.data, self.labels, self._all_rows))
        model = Model(self._built(0), self.loss, self.backend.dtype.name, inputs.device)
        model.fit_types(inputs, labels)
        return model

    def on(self, backend: Backend) -> Self:
        """Building the module is no work of a solver's."""
        private = super().on(backend)
        if backend.name in _BACKENDS:
            _ = private.evaluator
        return private

    def _batches(self, data: Array, labels: Array, rows: slice) -> Iterator[tuple[Any, Any, int]]:
        """Each minibatch's inputs, its labels and the seed of its noise."""
        for first in range(rows.start, rows.stop, self.batch_size):
            batch = slice(first, first + self.batch_size)
            yield to_torch(data[batch]), to_torch(labels[batch]), first

    def _terms(self, rows: slice, weight: float) -> Iterator[Any]:
        model = self.evaluator
        for inputs, labels, seed in self._batches(self.data, self.labels, rows):
            value = model.loss(model.outputs(inputs, seed), labels)
            share = weight * len(inputs) / (rows.stop - rows.start)
            yield value if share == 1 else share * value

    def objective(self, x: Blocks) -> float:
        with self.evaluator.at(x):
            return float(sum(self._terms(self._all_rows, 1.0)))

    def _loss_and_gradient(self, x: Blocks, rows: slice, weight: float) -> tuple[Any, Blocks]:
        (model := self.evaluator).put(x)
        value = model.backward(self._terms(rows, weight))
        gradient = Blocks(to_array(tensor, self.backend) for tensor in model.gradients())
        for parameter in model.parameters:
            parameter.grad = None
        return value, gradient

    def module_parameters(self, x: Blocks) -> list[Any]:
        """The module's own parameters, set to x. Any call with a point sets them again."""
        self.evaluator.put(x)
        return list(self.evaluator.parameters)

    def backward(self, component: int | None = None, *, with_value: bool = False) -> Any:
        """Add the gradient at `module_parameters` to their `grad`; in full, or a component's."""
        batch = (self._all_rows, 1.0) if component is None else self._batch(component)
        value = self.evaluator.backward(self._terms(*batch))
        return value if with_value else None

    @contextmanager
    def _predicting(self, x: Blocks) -> Iterator[Model]:
        model, training = self.evaluator, self._batches(self.data, self.labels, self._all_rows)
        with model.at(x), model.predicting((inputs, seed) for inputs, _, seed in training):
            yield model

    def module(self, point: Blocks) -> Any:
        """A new module with these parameters, ready to predict: in float64 and evaluation mode."""
        with self._predicting(point) as model:
            return moved(model.module, "cpu", torch.float64).eval()

    def _scores(self, x: Blocks, data: Array, labels: Array) -> dict[str, float]:
        totals: dict[str, float] = {}
        judge = classifier_judge(self.loss, labels)
        with self._predicting(x) as model:
            for inputs, truth, seed in self._batches(data, labels, slice(0, len(data))):
                outputs = model.outputs(inputs, seed)
                means = {"test_loss": model.loss(outputs, truth)}
                if (right := judge(outputs, truth)) is not None:
                    means["accuracy"] = right.double().mean()
                for name, mean in means.items():
                    totals[name] = totals.get(name, 0.0) + len(inputs) * float(mean)
        return {name: total / len(data) for name, total in totals.items()}

    def details(self) -> dict[str, Any]:
        caption = self.treatment and f"In the model, {self.treatment}."
        return super().details() | {"caption": caption}

    def block_labels(self) -> list[BlockLabels]:
        return [BlockLabels(name) for name in trainable(self.evaluator.module)]
