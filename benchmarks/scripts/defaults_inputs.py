"""The inputs on which `defaults` measures each family of solvers, with their budgets."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

import stepbench as sb
from stepbench.core.points import Array

#: Each problem with the iterations of a tuning trial.
Inputs = list[tuple[sb.Problem, int]]

_NMF = "nmf-synthetic[samples=100,features=50,rank=5]"
ZOO: dict[str, dict[str, int]] = {
    "first_order": {"logistic-synthetic[samples=500]": 100, "box-quadratic": 100, _NMF: 100},
    "block": {_NMF: 20, "cp-synthetic[shape=(20,15,10),rank=3]": 20, "smf-cancer": 20},
    "supervised": {"smf-synthetic[samples=200]": 40, "smf-mnist[samples=100,xi=10]": 40},
    "sampling": {
        "logistic-synthetic[samples=200]": 5000,
        "logistic-synthetic[samples=200,sampler=reshuffle]": 5000,
    },
    "walks": {"logistic-graph[graph=lonely]": 5000, "cp-stream": 100},
    "second_order": {"rosenbrock[size=10]": 60, "least-squares[samples=60,features=100]": 30},
    "riemannian": {"eigenspace-synthetic[size=60]": 100, "completion[rows=60,columns=60]": 100},
}

#: A part is named after its package of solvers, except for these.
PACKAGES = {"walks": "sampling"}


def zoo(part: str) -> Inputs:
    return [(sb.problem(spec), budget) for spec, budget in ZOO[part].items()]


def fresh(part: str, draw: int) -> Inputs:
    """Data unlike the zoo's, whose size, scale and values all follow from `draw`."""
    inputs = []
    for number, (build, budget) in enumerate(_FRESH[part]):
        name, options = build(np.random.default_rng([draw, number]))
        label = " ".join([build.__name__.strip("_"), f"#{draw}"])
        inputs.append((sb.problem(name, label=label, **options), budget))
    return inputs


Recipe = tuple[str, dict[str, Any]]


def _features(rng: Generator, samples: int) -> tuple[Array, Array]:
    """Correlated heavy-tailed columns of uneven size, in a unit from 0.01 to 100, and labels."""
    width = int(rng.integers(15, 40))
    latent = rng.standard_t(5, (samples, 4))
    data = latent @ rng.standard_normal((4, width)) + rng.standard_t(5, (samples, width))
    labels = latent[:, 0] + latent[:, 1] + rng.standard_normal(samples) > 0.5
    return data * rng.lognormal(0, 0.5, width) * 10 ** rng.uniform(-2, 2), labels


def _logistic(rng: Generator) -> Recipe:
    data, labels = _features(rng, int(rng.integers(150, 300)))
    return "logistic", {"data": data, "labels": labels, "ridge": 1e-3 * float(np.mean(data**2))}


def _reshuffled_logistic(rng: Generator) -> Recipe:
    name, options = _logistic(rng)
    return name, options | {"sampler": "reshuffle"}


def _logistic_on_a_cycle(rng: Generator) -> Recipe:
    name, options = _logistic(rng)
    nodes = np.arange(len(options["labels"])) % 15
    return name, options | {"sampler": "walk", "graph": "cycle", "nodes": nodes}


def _counts(rng: Generator) -> Recipe:
    rows, columns, rank = map(int, rng.integers([60, 30, 3], [120, 60, 7]))
    means = rng.gamma(0.5, 2, (rows, rank)) @ rng.gamma(0.5, 2, (rank, columns))
    return "nmf", {"data": rng.poisson(means) * 10 ** rng.uniform(-2, 2), "rank": rank}


def _supervised(rng: Generator) -> Recipe:
    data, labels = _features(rng, int(rng.integers(100, 250)))
    return "smf", {"data": data, "labels": labels, "rank": 3}


def _covariance(rng: Generator) -> Recipe:
    return "eigenspace", {"data": np.cov(_features(rng, 200)[0].T), "rank": 3}


def _stream(rng: Generator) -> Recipe:
    shape = tuple(map(int, rng.integers(8, 25, 2)))
    options = {"rank": int(rng.integers(2, 5)), "stay": rng.uniform(0.3, 0.8)}
    return "cp-stream", options | {"shape": shape, "data_seed": int(rng.integers(10**6))}


_FRESH: dict[str, list[tuple[Callable[[Generator], Recipe], int]]] = {
    "first_order": [(_logistic, 100), (_counts, 100)],
    "block": [(_counts, 20), (_supervised, 20)],
    "supervised": [(_supervised, 40)],
    "sampling": [(_logistic, 5000), (_reshuffled_logistic, 5000)],
    "walks": [(_logistic_on_a_cycle, 5000), (_stream, 100)],
    "second_order": [(_logistic, 30)],
    "riemannian": [(_covariance, 100)],
}
