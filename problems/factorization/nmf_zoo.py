"""Ready-made NMF instances."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, DataMatrix
from stepbench.options import AtLeastOne, Count, Natural, NonNegative, Share
from stepbench.problems.datasets import MNIST_IMAGES, check_mnist_samples, mnist
from stepbench.problems.factorization.multilinear import Multilinear
from stepbench.problems.factorization.nmf import NMF, nmf
from stepbench.problems.inputs import check_size
from stepbench.problems.instances import instance_of


def nmf_synthetic(
    samples: Count = 500,
    features: Count = 200,
    rank: Count = 10,
    noise: NonNegative = 0.05,
    conditioning: AtLeastOne = 1.0,
    density: Share = 0.5,
    data_seed: Natural = 0,
    **settings: Any,
) -> NMF:
    """NMF of a planted nonnegative product, plus noise.

    Minimize |X - W H|^2 / 2 over W >= 0 (samples x rank) and H >= 0 (rank x features).

    Entries of the planted factors are uniform with probability `density`, else zero. The
    components' weights fall geometrically from 1 to 1/`conditioning`. Gaussian noise has
    `noise` times the product's root mean square, and the sum is clipped at zero. `recovery` is the
    factor match score against the planted factors. Other options are those of `nmf`.
    """
    check_size("the data", samples, features)
    check_size("a factor", max(samples, features), rank)
    rng = np.random.default_rng(data_seed)
    W, H = (sparse_uniform(rng, shape, density) for shape in [(samples, rank), (rank, features)])
    data = add_noise(rng, (W * np.geomspace(1, 1 / conditioning, rank)) @ H, noise)
    problem = instance_of(nmf, settings, data=data, rank=rank)
    return replace(problem, target=1e-3, optimum=known_optimum(problem, noise), planted=(W, H.T))


def nmf_mnist(
    rank: Count = 20, samples: Count = MNIST_IMAGES, data_seed: Natural = 0, **settings: Any
) -> NMF:
    """NMF of real MNIST digits: up to 5,000 images of 784 pixels in [0, 1].

    Minimize |X - W H|^2 / 2 over W >= 0 (samples x rank) and H >= 0 (rank x features).

    `data_seed` chooses the images when `samples` is below 5,000. Other options are those of `nmf`.
    """
    check_mnist_samples(samples)
    chosen = np.random.default_rng(data_seed).permutation(MNIST_IMAGES)[:samples]
    problem = instance_of(nmf, settings, data=mnist()[0][np.sort(chosen)], rank=rank)
    return replace(problem, image_shape=(28, 28))


def known_optimum(problem: Multilinear, noise: float) -> float | None:
    """The planted factors fit exactly, unless there is noise, and cost nothing but a penalty."""
    return None if noise or problem.l1 or problem.l2 else 0.0


def sparse_uniform(rng: Generator, shape: tuple[int, int], density: float) -> Array:
    """Entries that are uniform with probability `density`, else zero."""
    return rng.random(shape) * (rng.random(shape) < density)


def add_noise(rng: Generator, data: DataMatrix, noise: float) -> Array:
    """Add Gaussian noise of `noise` times the root mean square in place, and clip at zero."""
    if noise:
        data += rng.normal(scale=noise * np.linalg.norm(data) / data.size**0.5, size=data.shape)
        np.maximum(data, 0, out=data)
    return data
