"""A user's own file, with the problems and solvers that `interfaces` names."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import stepbench as sb


def descent(problem: Any, x: Any, rng: Any, step: float = 0.5) -> Iterator[Any]:
    while True:
        x = x - step * problem.gradient(x)
        yield x


@sb.with_callback
def loop(problem: Any, x: Any, callback: Callable[[Any], None]) -> None:
    for point in descent(problem, x, None):
        callback(point)


def valley(size: int, library: str) -> Any:
    def objective(x: Any) -> Any:
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    return sb.problem("function", objective=objective, start=np.zeros(size), autodiff=library)


def network(width: int) -> Any:
    from torch import nn

    def model() -> Any:
        return nn.Sequential(nn.Linear(128, width), nn.Tanh(), nn.Linear(width, 10))

    data = np.random.default_rng(0).normal(size=(1024, 128))
    given = {"data": data, "labels": data[:, :10].argmax(axis=1), "batch_size": 128}
    return sb.problem("torch", model=model, loss=nn.CrossEntropyLoss(), **given)
