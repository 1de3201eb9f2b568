"""What an optimizer of PyTorch or optax is told of the problem, and its options."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter
from typing import Any

import numpy as np

from stepbench.core.bridge import Bridge
from stepbench.core.errors import InputError, Unsupported
from stepbench.core.options import ignores_other_keywords
from stepbench.core.points import Array, Blocks, Point, arrays_of, as_point
from stepbench.core.solvers import STEP_NAMES, Declaration, Range
from stepbench.options import Flag

_FIRST_GUESS = 1e-3


class Optimizer(Bridge):
    """A `func` that makes an optimizer. Its step size is tuned, also if it has no default."""

    def parameters(self) -> list[Parameter]:
        """The options of `func` itself, less a `**kwargs` that would swallow a misspelt one."""
        own = inspect.signature(self.func).parameters.values()
        return [
            p for p in own if not (p.kind is p.VAR_KEYWORD and ignores_other_keywords(self.func))
        ]

    def own_options(self) -> list[Parameter]:
        kind = Parameter.KEYWORD_ONLY
        return [Parameter("full_batch", kind, default=None, annotation=Flag | None)]

    def options(self) -> list[Parameter]:
        guessed = self.guessed({})
        theirs = [
            p.replace(default=_FIRST_GUESS) if p.name in guessed else p for p in self.parameters()
        ]
        return [*theirs, *self.own_options()]

    def check(self, options: Mapping[str, Any]) -> None:
        pairs = {p.name for p in self.parameters() if isinstance(p.default, tuple)}
        if "betas" in pairs and isinstance(options.get("betas"), int | float):
            raise InputError("write betas=(0.9,0.99): in a spec, square brackets make a grid")

    def guessed(self, options: Mapping[str, Any]) -> list[str]:
        return [p.name for p in self._steps() if p.default is p.empty and p.name not in options]

    def configured(self, options: Mapping[str, Any]) -> Callable[..., Any]:
        if "guessed" not in self.kept:  # reading a signature is no work of the optimizer's
            self.kept["guessed"] = dict.fromkeys(self.guessed({}), _FIRST_GUESS)
        return partial(self.func, **self.kept["guessed"] | dict(options))

    @property
    def declaration(self) -> Declaration:
        declared: Declaration = getattr(self.func, "declaration", Declaration())
        ranges = {step.name: _range_around(step.default) for step in self._steps()}
        return declared._replace(tune=ranges) if ranges and declared.tune is None else declared

    def _steps(self) -> list[Parameter]:
        return [p for p in self.parameters() if p.name in STEP_NAMES][:1]

    def oracle(
        self, problem: Any, x: Point, full_batch: bool | None, needs_values: bool
    ) -> "Oracle":
        samples = problem.offers("visit") and not full_batch
        if samples and needs_values and not problem.offers("component_value_and_gradient"):
            samples = False
            self.add(problem, "given full gradients, since the components have no values")
        elif samples and needs_values and full_batch is None and problem.offers("noisy_values"):
            samples = False  # it may be a line search, which a few samples would lead astray
            self.add(problem, "given full gradients, since full_batch=false is not set")
        oracle = Oracle(problem, x, samples)
        if oracle.is_constrained:
            self.add(problem, "with a projection onto the constraints added after each step")
        return oracle


class Oracle:
    """The problem's counted calls, on lists of arrays: in full, or for the latest visit."""

    def __init__(self, problem: Any, like: Point, samples: bool) -> None:
        self._problem, self._is_blocked, self.samples = problem, isinstance(like, tuple), samples
        self._prefix = "component_" * samples
        self._gradient = getattr(problem, f"{self._prefix}gradient")
        self._shapes = (
            [array.shape for array in arrays_of(like)] if problem.offers("retract") else None
        )
        self.is_constrained = problem.constrained or problem.nonsmooth or problem.offers("retract")
        # Asking for it skips the run where it is withheld, as beside a nonsmooth term.
        self._project = problem.project if self.is_constrained else None
        self.visit: tuple[int, ...] = ()

    def next_step(self) -> None:
        if self.samples:
            self.visit = (self._problem.visit(),)

    def point(self, arrays: list[Array]) -> Point:
        return Blocks(arrays) if self._is_blocked else arrays[0]

    def value(self, arrays: list[Array]) -> float:
        if self.samples:
            return self.value_and_gradient(arrays)[0]
        return float(self._problem.objective(self.point(arrays)))

    def gradient(self, arrays: list[Array]) -> list[Array]:
        return self._unshared(lambda: self._gradient(self.point(arrays), *self.visit))

    def value_and_gradient(self, arrays: list[Array]) -> tuple[float, list[Array]]:
        if not self._problem.offers(name := f"{self._prefix}value_and_gradient"):
            return self.value(arrays), self.gradient(arrays)
        both = list(getattr(self._problem, name)(self.point(arrays), *self.visit))
        return float(both[0]), self._unshared(both.pop)

    def hessian_product(self, arrays: list[Array], vector: list[Array]) -> list[Array]:
        if self.samples:
            raise Unsupported("needs Hessian products, which a visit lacks; set full_batch=true")
        product = self._problem.hessian_product
        return self._unshared(lambda: product(self.point(arrays), self.point(vector)))

    def project(self, arrays: list[Array]) -> list[Array]:
        project: Any = self._project
        return list(arrays_of(as_point(project(self.point(arrays)))))

    def _unshared(self, answer: Callable[[], Point]) -> list[Array]:
        """Optimizers keep and overwrite gradients, so one that the problem holds too is copied."""
        backend = self._problem.backend
        arrays = [*arrays_of(as_point(answer())), np.empty(0)]
        if self._shapes and self._shapes != [array.shape for array in arrays[:-1]]:
            raise Unsupported("needs a gradient of the point's own form, which this manifold lacks")
        *holders, alone = map(sys.getrefcount, arrays)
        return [
            array
            if count == alone and _is_plain(array, backend.dtype)
            else backend.xp.array(array, backend.dtype, order="C")
            for array, count in zip(arrays[:-1], holders, strict=True)
        ]


def _range_around(default: object) -> Range:
    middle = default if isinstance(default, int | float) and 0 < default < math.inf else 0.01
    return Range(middle / 100, middle * 100)


def _is_plain(array: Any, dtype: Any) -> bool:
    return (
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.flags.owndata
        and array.flags.c_contiguous
    )
