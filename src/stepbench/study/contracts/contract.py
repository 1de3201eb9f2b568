"""The contract that every solver keeps, whether ours or a user's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.fingerprints import value_fingerprint
from stepbench.core.points import Point, arrays_of, is_sparse
from stepbench.core.status import Status
from stepbench.measure.budget import Budget
from stepbench.measure.driver import Run, drive
from stepbench.measure.stepping import Trial

_EPOCHS = 20


def solver_faults(trial: Trial) -> Iterator[str]:
    """Each way in which the solver breaks the contract on this problem, explained.

    Raises `Unsupported` if the solver does not apply to the problem.
    """
    # So many epochs, whatever an iteration of this solver is worth.
    trial = replace(trial, problem=trial.problem.changed(iterations=_EPOCHS * trial.problem.epoch))

    def attempt(trial: Trial) -> Run:
        return drive(trial, Budget(), None if trial.epoch is None else [1, _EPOCHS * trial.epoch])

    run = attempt(trial)
    if run.status == Status.SKIPPED:
        raise Unsupported(run.message)
    if run.status != Status.BUDGET:
        yield f"It ends as `{run.status}`: {run.message}\n{run.traceback}".rstrip()
        return
    if not run.rows[-1]["objective"] < run.rows[0]["objective"]:
        yield f"It makes no progress: after {_EPOCHS} iterations or epochs it is no lower."
        return
    if not _same(run.point, attempt(trial).point):
        yield "Two runs with one seed differ: draw random numbers only from `rng`, or from `seed`."
    elif run.rows[-1]["stationarity"] > 1e-6 * run.rows[0]["stationarity"] and _same_path(
        run, attempt(replace(trial, start=run.point))
    ):
        yield "It ignores its start: runs from two different starts take the same steps."
    yield from _faults_in_place(trial)


def _faults_in_place(trial: Trial) -> Iterator[str]:
    stepper = trial.after(2 * (trial.epoch or 1))
    kinds = {str(trial.backend.to_host(array).dtype) for array in _arrays(stepper.point)}
    if kinds != {str(trial.backend.dtype)}:
        yield f"It turns a {trial.backend.dtype} start into {', '.join(sorted(kinds))}."
    for name, fresh in trial.begin().private.__getstate__().items():
        is_array = isinstance(fresh, np.ndarray) or is_sparse(fresh)
        if is_array and value_fingerprint(fresh) != value_fingerprint(vars(stepper.private)[name]):
            yield f"It writes into `problem.{name}`, so it solves another problem than is judged."


def _arrays(point: Point) -> tuple[Point, ...]:
    return arrays_of(tuple(point) if isinstance(point, list) else point)


def _same_path(first: Run, second: Run) -> bool:
    """The end alone does not tell: on the same visits, a stochastic solver forgets its start."""
    one, other = (np.array([row["objective"] for row in run.rows[1:2]]) for run in (first, second))
    return _same(one, other) and _same(first.point, second.point)


def _same(first: Point, second: Point) -> bool:
    pairs = zip(arrays_of(first), arrays_of(second), strict=True)
    return all(np.allclose(a, b, rtol=1e-12, atol=0) for a, b in pairs)
