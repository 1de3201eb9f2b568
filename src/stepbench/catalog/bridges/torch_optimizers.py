"""Any `torch.optim.Optimizer` as a solver."""

import inspect
from collections.abc import Iterator
from functools import partial
from inspect import Parameter
from typing import Any

import torch
from numpy.random import Generator

from stepbench.catalog.bridges.oracle import Optimizer, Oracle
from stepbench.catalog.bridges.torch_loops import Loop, Steps, cheapest_loop
from stepbench.catalog.bridges.torch_tensors import ModuleTensors, Tensors
from stepbench.core.bridge import Deferred
from stepbench.core.errors import Unsupported
from stepbench.core.foreign import to_torch
from stepbench.core.points import Point
from stepbench.core.solvers import STEP_NAMES
from stepbench.measure.global_random import GlobalRandom
from stepbench.options import Flag


class TorchOptimizer(Optimizer):
    """`func(parameters, **options)` makes the optimizer. An iteration is one `step`."""

    def parameters(self) -> list[Parameter]:
        own = super().parameters()[1:]
        is_open = any(p.kind is p.VAR_KEYWORD for p in own)
        if is_open and not any(p.name in STEP_NAMES for p in own):  # it passes them on to a base
            bases = [inspect.signature(base.__init__) for base in getattr(self.func, "__mro__", ())]
            own += [base.parameters["lr"] for base in bases if "lr" in base.parameters][:1]
        return own

    def own_options(self) -> list[Parameter]:
        closure = Parameter("closure", Parameter.KEYWORD_ONLY, default=False, annotation=Flag)
        return [*super().own_options(), closure]

    def __call__(
        self,
        problem: Any,
        x: Point,
        rng: Generator,
        /,
        *,
        full_batch: bool | None = None,
        closure: bool = False,
        **options: Any,
    ) -> Iterator[Point]:
        backend = problem.backend
        if backend.name != "numpy" and not (backend.name == "cupy" and torch.cuda.is_available()):
            raise Unsupported(f"needs PyTorch with CUDA for the {backend.name} backend")
        tensors = (ModuleTensors if problem.offers("module_parameters") else Tensors)(problem, x)
        parameters = tensors.parameters
        if self._is("Muon") and any(parameter.ndim != 2 for parameter in parameters):
            raise Unsupported("takes matrices only; give the other blocks a second optimizer")
        make, is_sparse = self.configured(options), self._is("SparseAdam")
        steps = Steps(make(parameters))
        if "loop" not in self.kept:
            with GlobalRandom(0).active():
                self.kept["loop"] = cheapest_loop(make, parameters, is_sparse)
        loop = Loop.CLOSURE if closure and self.kept["loop"] is Loop.PLAIN else self.kept["loop"]
        oracle = self.oracle(problem, x, full_batch, loop is not Loop.PLAIN or steps.watches_loss)
        if steps.watches_loss:
            self.add(problem, "with a scheduler that watches each step's loss")
        if steps.averaging:
            self.add(problem, "judged at the eval() point")
        return _Training(oracle, tensors, steps, is_sparse).points(loop)

    def _is(self, name: str) -> bool:
        return isinstance(self.func, type) and issubclass(self.func, getattr(torch.optim, name, ()))


class _Training:
    def __init__(self, oracle: Oracle, tensors: Tensors, steps: Steps, is_sparse: bool) -> None:
        self._oracle, self._tensors, self._parameters = oracle, tensors, tensors.parameters
        self._steps, self._is_sparse = steps, is_sparse

    def points(self, loop: Loop) -> Iterator[Point]:
        oracle, steps, closure = self._oracle, self._steps, partial(self._backward, True)
        point = Deferred(self._averaged if steps.averaging else self._current)
        while True:
            oracle.next_step()
            for parameter in self._parameters if loop is Loop.CLOSURE else ():
                parameter.grad = None
            steps.step(loop, self._backward, closure)
            if oracle.is_constrained:
                point = self._projected()
            yield point

    def _backward(self, with_value: bool = False) -> Any:
        for parameter in self._parameters:
            parameter.grad = None
        loss = self._tensors.backward(self._oracle, with_value)
        for parameter in self._parameters:
            if (gradient := parameter.grad) is not None and gradient.is_sparse != self._is_sparse:
                parameter.grad = gradient.to_sparse() if self._is_sparse else gradient.to_dense()
        return loss

    def _current(self) -> Point:
        return self._oracle.point(self._tensors.arrays())

    def _averaged(self) -> Point:
        """`train` undoes `eval` only to rounding, and iterates must not depend on checkpoints."""
        before = [parameter.detach().clone() for parameter in self._parameters]
        self._steps.eval()
        point = self._current().copy()
        self._steps.train()
        for parameter, value in zip(self._parameters, before, strict=True):
            parameter.data.copy_(value)
        return point

    def _projected(self) -> Point:
        """Of a schedule-free method, both the average and the iterate `z` that it follows."""
        steps = self._steps
        steps.eval()
        self._project(self._parameters)
        if not steps.averaging:
            return self._current()
        point = self._current().copy()
        states = {p: state for part in steps.averaging for p, state in part.state.items()}
        self._project([states.get(p, {}).get("z", p) for p in self._parameters])
        steps.train()
        return point

    def _project(self, tensors: list[Any]) -> None:
        for tensor, array in zip(
            tensors, self._oracle.project(self._tensors.arrays(tensors)), strict=True
        ):
            tensor.data.copy_(to_torch(array))
