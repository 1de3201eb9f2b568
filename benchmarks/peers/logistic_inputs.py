"""The inputs of the logistic races. Nothing was tuned to those with a star."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import scipy.sparse
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize, scale

import stepbench as sb
from benchmarks.peers.inputs import described, zipf_counts
from stepbench.core.points import Array
from stepbench.problems.datasets import breast_cancer

_TUNED = {
    "tall": "logistic-synthetic[samples=30000,features=128]",
    "wide": "logistic-synthetic[samples=1000,features=4000]",
    "sparse": "logistic-synthetic[samples=20000,features=40000,density=0.001]",
    "MNIST": "logistic-mnist",
}


class Input(NamedTuple):
    name: str
    data: Array
    labels: Array
    #: The ridge times the number of samples.
    strength: float = 1.0
    seeds: int = 1

    @property
    def title(self) -> str:
        return f"{described(self.name, self.data)}, ridge {self.strength:g}/n"

    def problem(self, sampler: str) -> Any:
        ridge = self.strength / len(self.labels)
        return sb.problem(
            "logistic", data=self.data, labels=self.labels, ridge=ridge, sampler=sampler
        )


def inputs() -> Iterator[Input]:
    """MNIST, the tumours and the digits are real; the others are simulated."""
    for name, spec in _TUNED.items():
        source: Any = sb.problem(spec)
        for strength in (10, 0.1):
            yield Input(name, source.data, source.labels, strength)
    tumours, diagnoses = breast_cancer()
    yield Input("tumours, standardized *", scale(tumours), diagnoses, seeds=3)
    pixels, digits = load_digits(return_X_y=True)
    yield Input("small digits *", pixels / 16, digits < 5, seeds=3)
    rng = np.random.default_rng(1)
    falling = rng.standard_normal((2000, 200)) / np.arange(1, 201)
    yield planted("falling spectrum *", falling, rng, strength=0.01, seeds=3)
    yield planted("few words *", zipf_counts(2000, 20_000, 15, rng), rng, seeds=3)
    yield planted("many words *", zipf_counts(20_000, 5000, 60, rng), rng)
    yield planted("narrow *", rng.standard_normal((100_000, 12)), rng)
    yield planted("large *", rng.standard_normal((20_000, 400)) + 0.2, rng)


def optimum_of(problem: Any) -> float:
    """By SciPy, so that no solver of ours sets its own target."""
    best = scipy.optimize.minimize(
        problem.objective, np.zeros(problem.data.shape[1]), jac=problem.gradient,
        hessp=problem.hessian_product, method="trust-ncg", options={"gtol": 1e-9},
    )  # fmt: skip
    return float(best.fun)


def planted(name: str, rows: Array, rng: np.random.Generator, **settings: Any) -> Input:
    data = normalize(rows)
    margins = data @ rng.standard_normal(data.shape[1])
    return Input(name, data, rng.random(len(margins)) < expit(3 * scale(margins)), **settings)
