"""Small networks on real digits."""

from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np

from stepbench.core.errors import InputError
from stepbench.options import BelowOne, Count, Flag, Natural, NonNegative
from stepbench.problems.datasets import MNIST_IMAGES, check_mnist_samples, mnist
from stepbench.problems.inputs import check_size
from stepbench.problems.networks.minibatches import batching, split
from stepbench.problems.networks.orthogonal import OrthogonalPerceptron
from stepbench.problems.networks.perceptron import Activation, Perceptron
from stepbench.problems.sampling.samplers import SamplerName

Widths: TypeAlias = Count | tuple[Count, ...]
Side: TypeAlias = Literal[7, 14, 28]

_EPOCHS, _TARGET = 50, 0.03


def mlp_mnist(
    hidden: Widths = 32,
    activation: Activation = "tanh",
    ridge: NonNegative = 1e-3,
    samples: Count = MNIST_IMAGES,
    side: Side = 14,
    holdout: BelowOne = 0.2,
    batch_size: Count = 100,
    by_digit: Flag = False,
    sampler: SamplerName | None = None,
    graph: Any = None,
    data_seed: Natural = 0,
) -> Perceptron:
    """A multilayer perceptron on up to 5,000 real MNIST digits, in minibatches.

    Minimize the mean cross-entropy + `ridge` |x|^2 / 2, over x = (W1, b1, W2, b2, ...).

    `hidden` is a width, or one for each hidden layer. Images are averaged down to `side` x `side`
    pixels, and centred. `by_digit` sorts the samples, so that a minibatch is of one kind.
    """
    return _on_mnist(Perceptron, **locals())


def orthogonal_mnist(
    hidden: Widths = 32,
    activation: Activation = "tanh",
    ridge: NonNegative = 1e-3,
    samples: Count = MNIST_IMAGES,
    side: Side = 14,
    holdout: BelowOne = 0.2,
    batch_size: Count = 100,
    by_digit: Flag = False,
    sampler: SamplerName | None = None,
    graph: Any = None,
    data_seed: Natural = 0,
) -> Perceptron:
    """The network of mlp-mnist, with the hidden layers' weights on Stiefel manifolds.

    Minimize the mean cross-entropy + `ridge` |x|^2 / 2, with W'W = I in each hidden layer.
    """
    problem = _on_mnist(OrthogonalPerceptron, **locals())
    for inputs, width in pairwise([side**2, *problem.hidden]):
        if width > inputs:
            raise InputError(f"a layer of {inputs} inputs cannot have {width} orthonormal columns")
    return problem


def _on_mnist(
    kind: type[Perceptron],
    hidden: Widths,
    samples: int,
    side: int,
    holdout: float,
    batch_size: int,
    by_digit: bool,
    sampler: SamplerName | None,
    graph: Any,
    data_seed: int,
    **fields: Any,
) -> Perceptron:
    check_mnist_samples(samples)
    hidden = hidden if isinstance(hidden, tuple) else (hidden,)
    for inputs, width in pairwise([side**2, *hidden]):
        check_size("a layer", max(inputs, samples), width)
    rng = np.random.default_rng(data_seed)
    chosen = rng.permutation(MNIST_IMAGES)[:samples]
    images, digits = (part[chosen] for part in mnist())
    data = images.reshape(-1, side, 28 // side, side, 28 // side).mean(axis=(2, 4))
    train, test = split(samples, holdout, rng)
    if by_digit:
        train = train[np.argsort(digits[train], kind="stable")]
    data, labels = (data - data[train].mean(axis=0)).reshape(samples, -1), np.eye(10)[digits]
    batches = batching(len(train), batch_size, sampler, graph)
    return kind(
        data=data[train],
        labels=labels[train],
        held_out=(data[test], labels[test]) if holdout else None,
        hidden=hidden,
        iterations=_EPOCHS * batches["components"],
        target=_TARGET,
        **batches,
        **fields,
    )
