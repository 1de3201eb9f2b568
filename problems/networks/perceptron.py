"""A multilayer perceptron that classifies, on either backend."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, Blocks, inner
from stepbench.problems.networks.minibatches import Minibatches
from stepbench.protocols.problem import BlockLabels

Activation: TypeAlias = Literal["tanh", "relu"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Perceptron(Minibatches):
    """The mean cross-entropy plus `ridge` |x|^2 / 2, at x = (W1, b1, W2, b2, ...).

    Layer k maps a row a to a Wk + bk. `labels` has a one-hot row per sample.
    """

    hidden: tuple[int, ...]
    activation: Activation
    ridge: float
    measures_on_backend: ClassVar[bool] = True

    def start(self, rng: Generator) -> Blocks:
        """Glorot's uniform weights, and no biases."""
        blocks = []
        for fan_in, fan_out in pairwise([self.data.shape[1], *self.hidden, self.labels.shape[1]]):
            bound = (6 / (fan_in + fan_out)) ** 0.5
            blocks += [rng.uniform(-bound, bound, (fan_in, fan_out)), np.zeros(fan_out)]
        return Blocks(blocks)

    def _forward(self, x: Blocks, data: Array) -> tuple[list[Array], Array]:
        """Each layer's input, and the logarithms of the classes' probabilities."""
        xp, inputs = self.backend.xp, [data]
        for weights, bias in zip(x[:-2:2], x[1:-2:2], strict=True):
            z = inputs[-1] @ weights + bias
            inputs.append(xp.tanh(z) if self.activation == "tanh" else xp.maximum(z, 0.0))
        logits = inputs[-1] @ x[-2] + x[-1]
        logits = logits - xp.max(logits, axis=1, keepdims=True)
        return inputs, logits - xp.log(xp.sum(xp.exp(logits), axis=1, keepdims=True))

    def _value(self, x: Blocks, logs: Array, labels: Array) -> Any:
        return self.ridge / 2 * inner(x, x) - inner(logs, labels) / labels.shape[0]

    def objective(self, x: Blocks) -> float:
        return float(self._value(x, self._forward(x, self.data)[1], self.labels))

    def _loss_and_gradient(self, x: Blocks, rows: slice, weight: float) -> tuple[Any, Blocks]:
        (inputs, logs), labels = self._forward(x, self.data[rows, :]), self.labels[rows, :]
        return weight * self._value(x, logs, labels), self._backward(
            x, inputs, logs, labels, weight
        )

    def component_gradient(self, x: Blocks, component: int) -> Blocks:
        """Without the value, which on a small network costs a good part of the time."""
        rows, weight = self._batch(component)
        inputs, logs = self._forward(x, self.data[rows, :])
        return self._backward(x, inputs, logs, self.labels[rows, :], weight)

    def _backward(
        self, x: Blocks, inputs: list[Array], logs: Array, labels: Array, weight: float
    ) -> Blocks:
        xp, ridge = self.backend.xp, weight * self.ridge
        error, blocks = (xp.exp(logs) - labels) * (weight / labels.shape[0]), []
        for layer, a in reversed(list(enumerate(inputs))):
            weights, bias = x[2 * layer : 2 * layer + 2]
            blocks += [xp.sum(error, axis=0) + ridge * bias, a.T @ error + ridge * weights]
            if layer:
                slope = 1 - a * a if self.activation == "tanh" else xp.sign(a)
                error = (error @ weights.T) * slope
        return Blocks(reversed(blocks))

    def _scores(self, x: Blocks, data: Array, labels: Array) -> dict[str, float]:
        _, logs = self._forward(x, data)
        return {
            "test_loss": -inner(logs, labels) / len(labels),
            "accuracy": np.mean(logs.argmax(axis=1) == labels.argmax(axis=1)),
        }

    def block_labels(self) -> list[BlockLabels]:
        return [BlockLabels(f"{kind}{k + 1}") for k in range(len(self.hidden) + 1) for kind in "Wb"]
