"""Ready-made logistic regression instances."""

from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import expit

from stepbench.options import Count, Natural, NonNegative, Share
from stepbench.problems.datasets import MNIST_IMAGES, check_mnist_samples, mnist
from stepbench.problems.inputs import check_size
from stepbench.problems.sampling.logistic import Logistic
from stepbench.problems.sampling.logistic_data import logistic
from stepbench.problems.sampling.samplers import SamplerName, graph_or_default, node_count
from stepbench.protocols.problem import Problem


def logistic_synthetic(
    samples: Count = 2000,
    features: Count = 50,
    density: Share = 1.0,
    ridge: NonNegative | None = None,
    sampler: SamplerName | None = None,
    graph: Any = None,
    data_seed: Natural = 0,
    l1: NonNegative = 0.0,
) -> Logistic:
    """Logistic regression on Gaussian rows of norm near 1, sparse if `density` is below 1.

    Minimize mean_i log(1 + exp(-y_i a_i' x)) + `ridge` |x|^2 / 2 + `l1` sum_j |x_j|.
    """
    check_size("the data", samples, max(1, round(features * density)))
    rng, shape = np.random.default_rng(data_seed), (samples, features)
    if density < 1:
        data = scipy.sparse.random_array(
            shape, density=density, format="csr", rng=rng, data_sampler=rng.standard_normal
        )
    else:
        data = rng.standard_normal(shape)
    data /= (features * density) ** 0.5
    labels = rng.random(samples) < expit(data @ rng.normal(scale=3, size=features))
    return logistic(data, labels, ridge, sampler=sampler, graph=graph, l1=l1)


def logistic_mnist(
    samples: Count = MNIST_IMAGES,
    ridge: NonNegative | None = None,
    sampler: SamplerName | None = None,
    graph: Any = None,
    l1: NonNegative = 0.0,
) -> Logistic:
    """Even against odd on up to 5,000 real MNIST digits, each scaled to norm 1.

    Minimize mean_i log(1 + exp(-y_i a_i' x)) + `ridge` |x|^2 / 2 + `l1` sum_j |x_j|.
    """
    check_mnist_samples(samples)
    images, digits = (part[np.arange(samples) * MNIST_IMAGES // samples] for part in mnist())
    rows = images / np.linalg.norm(images, axis=1, keepdims=True)
    return logistic(rows, digits % 2, ridge, sampler=sampler, graph=graph, l1=l1)


def logistic_graph(
    graph: Any = None,
    sampler: SamplerName = "walk",
    nodes: Count = 50,
    rows: Count = 20,
    features: Count = 20,
    nonconvex: NonNegative = 0.01,
    ridge: NonNegative = 0.0,
    data_seed: Natural = 0,
    l1: NonNegative = 0.0,
) -> Problem:
    """Nonconvex logistic regression on a graph, by default complete, with one label per node.

    Minimize mean_i log(1 + exp(-y_i a_i' x)) + `ridge` |x|^2 / 2 + `nonconvex` sum_j x_j^2 / (1 +
    x_j^2) + `l1` sum_j |x_j|.

    The first half of the nodes has y = -1. Features are N(0, I) + y / sqrt(features) + 1/2.
    """
    nodes = node_count(graph, nodes)
    check_size("the data", nodes, rows, features)
    rng, node_of_row = np.random.default_rng(data_seed), np.repeat(np.arange(nodes), rows)
    signs = np.where(node_of_row < nodes // 2, -1, 1)
    data = rng.standard_normal((nodes * rows, features)) + signs[:, None] / features**0.5 + 0.5
    graph = graph_or_default(graph, sampler, "complete")
    problem = logistic(data, signs, ridge, nonconvex, sampler, graph, node_of_row, l1)
    return problem.changed(iterations=1000 * nodes, target=1e-3)
