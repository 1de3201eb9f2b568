"""The ways to call a PyTorch optimizer, and which of them an optimizer needs."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import Any

import torch

from stepbench.measure.global_random import GlobalRandom

_REHEARSED_STEPS = 3


class Loop(Enum):
    """From the cheapest to the fullest."""

    #: `loss.backward(); step()`
    PLAIN = auto()
    #: `step(closure)`
    CLOSURE = auto()
    #: `loss.backward(); step(closure)`, as for sharpness-aware minimization
    BOTH = auto()


class Steps:
    """What a factory made: an optimizer, or a list of optimizers and schedulers to step in turn."""

    def __init__(self, made: Any) -> None:
        self.parts = list(made) if isinstance(made, list | tuple) else [made]
        if not self.parts or not all(hasattr(part, "step") for part in self.parts):
            raise TypeError(f"expected a torch.optim.Optimizer, but got {type(made).__name__}")
        # These two methods are all that marks a schedule-free optimizer.
        self.averaging = [p for p in self.parts if hasattr(p, "train") and hasattr(p, "eval")]
        self.train()

    def step(self, loop: Loop, backward: Callable[[], object], closure: Callable[[], Any]) -> None:
        if loop is not Loop.CLOSURE:
            backward()
        self.parts[0].step(*[closure] * (loop is not Loop.PLAIN))
        for part in self.parts[1:]:
            part.step()

    def train(self) -> None:
        for part in self.averaging:
            part.train()

    def eval(self) -> None:
        for part in self.averaging:
            part.eval()


def cheapest_loop(make: Callable[[list[Any]], Any], like: list[Any], is_sparse: bool) -> Loop:
    """The first loop that gives the fullest one's iterates on a made-up objective.

    Nearly every `step` has an optional closure, so its signature cannot tell. Giving it to all
    would charge them for values that they never read.
    """
    if not inspect.signature(Steps(make(_parameters(like))).parts[0].step).parameters:
        return Loop.PLAIN
    ends = {}
    for loop in Loop:
        with suppress(Exception), GlobalRandom(0).active():  # the run reports a true failure
            ends[loop] = _rehearse(loop, make, _parameters(like), is_sparse)
    if not ends:
        return Loop.BOTH
    *_, fullest = ends.values()
    return next(loop for loop, end in ends.items() if end == fullest)


def _parameters(like: list[Any]) -> list[Any]:
    return [torch.nn.Parameter(torch.rand_like(tensor) + 0.5) for tensor in like]


def _rehearse(loop: Loop, make: Any, parameters: list[Any], is_sparse: bool) -> list[str]:
    """Each parameter's sum after a few steps on sum(x^4) / 4; as text, so that NaNs agree."""

    def closure() -> Any:
        for parameter in parameters:
            gradient = parameter.detach() ** 3
            parameter.grad = gradient.to_sparse() if is_sparse else gradient
        return sum((parameter.detach() ** 4).sum() for parameter in parameters) / 4

    steps = Steps(make(parameters))
    for _ in range(_REHEARSED_STEPS):
        steps.step(loop, closure, closure)
        for parameter in parameters:
            parameter.grad = None
    return [repr(float(parameter.detach().sum(dtype=torch.float64))) for parameter in parameters]
