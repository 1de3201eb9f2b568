"""Reported seconds against those of each library's own loop, and a tensor of 100 MB in `memory`.

OMP_NUM_THREADS=1 PJRT_NPROC=1 python -m benchmarks.scripts.own_loops [--rounds N] [--steps N]
"""

import argparse
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

import jax
import numpy as np
import optax
import schedulefree
import torch
from scipy.optimize import minimize

import stepbench as sb
from stepbench.catalog.trials import prepare
from stepbench.measure.budget import Budget
from stepbench.measure.driver import drive

_rng = np.random.default_rng(0)
DATA, LABELS = _rng.normal(size=(512, 128)), _rng.integers(10, size=512)
MATRIX = _rng.normal(size=(4000, 1000)) * np.geomspace(1, 1e-3, 1000) / 63
WEIGHTS = _rng.uniform(1, 2, 500_000)
BYTES = 10**8


def network(width: int) -> Any:
    layers = [torch.nn.Linear(128, width), torch.nn.Tanh(), torch.nn.Linear(width, 10)]
    return torch.nn.Sequential(*layers).double()


def network_loop(make: Any, problem: Any, start: Any, steps: int) -> float:
    """The usual training loop, with autograd on a module."""
    module, size = problem.make_module(), problem.batch_size
    for parameter, block in zip(module.parameters(), start, strict=True):
        parameter.data = torch.tensor(block)
    batches = list(
        zip(torch.tensor(DATA).split(size), torch.tensor(LABELS).split(size), strict=True)
    )

    def closure(inputs: Any, labels: Any) -> Any:
        optimizer.zero_grad()
        (loss := problem.loss(module(inputs), labels)).backward()
        return loss.detach()

    began = perf_counter()
    optimizer = make(module.parameters())
    getattr(optimizer, "train", int)()
    for step in range(steps):
        optimizer.step(partial(closure, *batches[step % len(batches)]))
    return perf_counter() - began


def torch_loop(make: Any, problem: Any, start: Any, steps: int) -> float:
    x = torch.nn.Parameter(torch.tensor(start))
    began = perf_counter()
    optimizer = make([x])
    for _ in range(steps):
        optimizer.zero_grad()
        x.grad = torch.from_numpy(problem.gradient(x.detach().numpy()))
        optimizer.step()
    return perf_counter() - began


def optax_loop(transformation: Any, gradient: Callable[[Any], Any]) -> Callable[..., float]:
    @jax.jit
    def update(x: Any, state: Any, slope: Any) -> Any:
        updates, state = transformation.update(slope, state, x)
        return optax.apply_updates(x, updates), state

    def loop(problem: Any, start: Any, steps: int) -> float:
        with jax.enable_x64(True):
            began = perf_counter()
            state = transformation.init(x := jax.numpy.asarray(start))
            for _ in range(steps):
                x, state = update(x, state, gradient(x))
            jax.block_until_ready(x)
            return perf_counter() - began

    return loop


def conjugate_gradients(problem: Any, start: Any, callback: Any, steps: int = 10**9) -> None:
    options = {"maxiter": steps, "gtol": 0}
    minimize(
        problem.objective,
        start,
        jac=problem.gradient,
        method="CG",
        callback=callback,
        options=options,
    )


def scipy_loop(problem: Any, start: Any, steps: int) -> float:
    began = perf_counter()
    conjugate_gradients(problem, start, None, steps)
    return perf_counter() - began


def residual(x: Any) -> Any:
    return ((x @ MATRIX.T - 1) ** 2).sum() / 2


def races() -> list[tuple[str, Any, Any, Callable[..., float]]]:
    given = {
        "loss": torch.nn.functional.cross_entropy,
        "data": DATA,
        "labels": LABELS,
        "sampler": "cyclic",
    }
    batched, whole = (
        sb.problem("torch", model=partial(network, width), batch_size=size, **given)
        for width, size in ((384, 128), (32, 512))
    )
    posed: Any = partial(sb.problem, "function", start=np.ones(1000))
    dense = posed(objective=residual, gradient=lambda x: (MATRIX @ x - 1) @ MATRIX)
    long = posed(
        objective=lambda x: WEIGHTS @ x**2 / 2, gradient=lambda x: WEIGHTS * x, start=WEIGHTS
    )
    sgd, adam = partial(torch.optim.SGD, lr=0.01), torch.optim.Adam
    lbfgs = partial(
        torch.optim.LBFGS, max_iter=3, history_size=5, tolerance_grad=0, tolerance_change=0, lr=0.1
    )
    free, theirs = schedulefree.AdamWScheduleFree, optax.adam(1e-3)
    return [
        *(
            (f"{sb.solver(s).method}, network", batched, s, partial(network_loop, s))
            for s in (sgd, adam, free)
        ),
        ("LBFGS, network", whole, lbfgs, partial(network_loop, lbfgs)),
        ("Adam, least squares", dense, adam, partial(torch_loop, adam)),
        ("Adam, 500,000 variables", long, adam, partial(torch_loop, adam)),
        (
            "optax:adam, least squares",
            dense,
            theirs,
            optax_loop(theirs, lambda x: dense.gradient(np.asarray(x))),
        ),
        (
            "optax:adam, 500,000 variables",
            long,
            theirs,
            optax_loop(theirs, lambda x: long.gradient(np.asarray(x))),
        ),
        (
            "optax:adam, autodiff=jax",
            posed(objective=residual, autodiff="jax"),
            theirs,
            optax_loop(theirs, jax.jit(jax.grad(residual))),
        ),
        ("SciPy's CG, with_callback", dense, sb.with_callback(conjugate_gradients), scipy_loop),
    ]


class Hoarder(torch.optim.SGD):  # type: ignore[misc]
    def __init__(self, params: Any) -> None:
        super().__init__(params, lr=1e-4)
        self.hoard = torch.ones(BYTES // 4)


def hoarding() -> Any:
    init = lambda params: jax.numpy.ones(BYTES // 4, "float32")  # noqa: E731
    return optax.GradientTransformation(init, lambda slope, state, params: (-1e-4 * slope, state))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=100)
    rounds, steps = (options := parser.parse_args()).rounds, options.steps
    print("| Solver and problem | Own loop, ms a step | Reported / own |\n| --- | --- | --- |")
    for name, problem, solver, loop in races():
        trial, own, reported = prepare(problem, solver), [], []
        loop(problem, trial.start, 2)
        for _ in range(rounds):
            own.append(loop(problem, trial.start, steps))
            last = (run := drive(trial, Budget(steps))).rows[-1]
            assert last["iteration"] == steps, run
            reported.append(last["seconds"])
        print(f"| {name} | {1e3 * min(own) / steps:.1f} | {np.nanmin(reported) / min(own):.2f} |")
    runs = sb.run("rosenbrock", [Hoarder, hoarding], seeds=1, iterations=3).runs
    for name, memory in zip(runs.solver, runs.memory, strict=True):
        print(f"{name} holds 100 MB, and is reported with {memory / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
