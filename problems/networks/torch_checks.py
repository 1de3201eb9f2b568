"""Try the user's module and loss once, so that a fault is named before anything runs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from stepbench.core.errors import InputError, explain
from stepbench.core.foreign import to_torch
from stepbench.core.points import Blocks
from stepbench.problems.networks.torch_sum import TorchSum


def examined(problem: TorchSum) -> str:
    """Refuse what poses no sound problem. Returns what each run should say of the module."""
    start = problem.start(np.random.default_rng(0))
    if not start:
        raise InputError("the model has no parameter that requires a gradient")
    if isinstance(problem.loss, torch.nn.Module) and any(
        tensor.requires_grad for tensor in problem.loss.parameters()
    ):
        raise InputError("the loss has parameters to train; make them part of the model")
    part = "the first minibatch"
    try:
        is_noisy = _check_first_batch(problem, start)
        part = f"the last minibatch, of {(len(problem.data) - 1) % problem.batch_size + 1}"
        problem.component_gradient(start, problem.components - 1)
        part = "the held-out samples"
        if problem.held_out:
            problem.measure(start)
    except InputError:
        raise
    except Exception as error:
        given = f"{problem.data.dtype} data and {problem.labels.dtype} labels"
        raise InputError(
            f"the model or the loss fails on {part}, given {given}: {explain(error)}"
        ) from error
    said = {
        "dropout is off": problem.evaluator.has_dropout,
        "each minibatch is normalized by its own statistics": problem.evaluator.norms,
        "random numbers are fixed for each minibatch": is_noisy,
    }
    return "; ".join(text for text, applies in said.items() if applies)


def _check_first_batch(problem: TorchSum, start: Blocks) -> bool:
    """Returns whether the module draws random numbers even in evaluation mode."""
    model, rows = problem.evaluator, slice(problem.batch_size)
    inputs, labels = to_torch(problem.data[rows]), to_torch(problem.labels[rows])
    with model.at(point := start.copy(), differentiate=True):
        value = model.loss(outputs := model.outputs(inputs, 0), labels)
        is_noisy = not torch.equal(
            torch.get_rng_state(), torch.Generator().manual_seed(0).get_state()
        )
        if not isinstance(value, torch.Tensor) or value.numel() != 1:
            given = tuple(value.shape) if isinstance(value, torch.Tensor) else type(value).__name__
            raise InputError(f"the loss must give a tensor of one number, the mean, not {given}")
        if not value.requires_grad:
            raise InputError("the loss does not depend on the model's parameters differentiably")
        if not math.isfinite(first := value.item()):
            raise InputError(f"the loss of the first minibatch is {first} at the start")
        if not all(map(np.array_equal, point, start)):
            raise InputError("the model changes its own parameters, as max_norm does")
        if not math.isclose(model.loss(model.outputs(inputs, 0), labels).item(), first):
            raise InputError(
                "the same minibatch gives two losses: the model or the loss keeps a state, or "
                "draws random numbers other than from PyTorch's default generator"
            )
        if first and isinstance(outputs, torch.Tensor) and outputs.shape[:1] == labels.shape[:1]:
            _check_mean(model.loss, outputs, labels, first)
    return is_noisy


def _check_mean(loss: Callable[..., Any], outputs: Any, labels: Any, value: float) -> None:
    if math.isclose(loss(torch.cat([outputs] * 2), torch.cat([labels] * 2)).item(), 2 * value):
        raise InputError("the loss must be the mean over a minibatch, but it is the sum")
    if {outputs.shape[1:], labels.shape[1:]} != {(), (1,)}:
        return
    others = labels.roll(1, 0)
    varies = not (torch.equal(others, labels) or torch.equal(outputs.roll(1, 0), outputs))
    if varies and math.isclose(loss(outputs, others).item(), value, rel_tol=1e-13):
        raise InputError(
            f"outputs of shape {tuple(outputs.shape)} meet labels of shape {tuple(labels.shape)}, "
            "so the loss compares each output with every label; give both one shape"
        )
