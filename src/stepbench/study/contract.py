"""The contract that every solver keeps, whether ours or a user's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.fingerprints import value_fingerprint
from stepbench.core.points import Point, arrays_of
from stepbench.measure.budget import Budget
from stepbench.measure.driver import drive
from stepbench.measure.stepping import Trial

_ITERATIONS = 20


def solver_faults(trial: Trial) -> Iterator[str]:
    """Each way in which the solver breaks the contract on this problem, explained.

    Raises `Unsupported` if the solver does not apply to the problem.
    """
    iterations = _ITERATIONS * trial.warm_up()

    def attempt(trial: Trial) -> Point:
        return drive(trial, Budget(iterations), stops=[1, iterations]).point

    run = drive(trial, Budget(iterations), stops=[1, iterations])
    if run.status == "skipped":
        raise Unsupported(run.message)
    if run.status != "budget":
        yield f"It ends as `{run.status}`: {run.message}\n{run.traceback}".rstrip()
        return
    if not run.rows[-1]["objective"] < run.rows[0]["objective"]:
        yield f"It makes no progress: after {iterations} iterations the objective is no lower."
        return
    if not _same(run.point, attempt(trial)):
        yield "Two runs with one seed differ: draw random numbers only from `rng`, or from `seed`."
    elif run.rows[-1]["stationarity"] > 1e-6 * run.rows[0]["stationarity"] and _same(
        run.point, attempt(replace(trial, start=run.point))
    ):
        yield "It ignores its start: runs from two different starts end at the same point."
    yield from _faults_in_place(trial)


def _faults_in_place(trial: Trial) -> Iterator[str]:
    stepper = trial.begin()
    stepper.advance(2 * trial.warm_up())
    kinds = {str(trial.backend.to_host(array).dtype) for array in _arrays(stepper.point)}
    if kinds != {str(trial.backend.dtype)}:
        yield f"It turns a {trial.backend.dtype} start into {', '.join(sorted(kinds))}."
    fresh = trial.begin().problem
    data, used = (getattr(problem, "data", None) for problem in (fresh, stepper.problem))
    if data is not None and value_fingerprint(data) != value_fingerprint(used):
        yield "It writes into `problem.data`, so it solves another problem than the one judged."


def _arrays(point: Point) -> tuple[Point, ...]:
    return arrays_of(tuple(point) if isinstance(point, list) else point)


def _same(first: Point, second: Point) -> bool:
    pairs = zip(arrays_of(first), arrays_of(second), strict=True)
    return all(np.allclose(a, b, rtol=1e-12, atol=0) for a, b in pairs)
