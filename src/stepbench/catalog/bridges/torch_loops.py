"""The ways to call a PyTorch optimizer, and which of them an optimizer needs."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any

import torch
from torch.optim.lr_scheduler import ReduceLROnPlateau

from stepbench.measure.global_random import GlobalRandom

# The made-up objective's factor in each step. A cap on a step that reads the loss binds on some.
_SCALES = (1.0, 1e-3, 1e4)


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
        self.watches_loss = any(isinstance(part, ReduceLROnPlateau) for part in self.parts)
        self.train()

    def step(self, loop: Loop, backward: Callable[[], object], closure: Callable[[], Any]) -> None:
        before = None if loop is Loop.CLOSURE else closure() if self.watches_loss else backward()
        returned = self.parts[0].step(*[closure] * (loop is not Loop.PLAIN))
        loss = returned if before is None else before
        for part in self.parts[1:]:
            part.step(*[loss] * isinstance(part, ReduceLROnPlateau))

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
    """Each parameter's sum after each step on sum(x^4) / 4; as text, so that NaNs agree."""

    def closure(scale: float) -> Any:
        for parameter in parameters:
            gradient = scale * parameter.detach() ** 3
            parameter.grad = gradient.to_sparse() if is_sparse else gradient
        return scale * sum((parameter.detach() ** 4).sum() for parameter in parameters) / 4

    steps, sums = Steps(make(parameters)), []
    for scale in _SCALES:
        steps.step(loop, partial(closure, scale), partial(closure, scale))
        for parameter in parameters:
            parameter.grad = None
            sums.append(repr(float(parameter.detach().sum(dtype=torch.float64))))
    return sums
