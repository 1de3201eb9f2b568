"""From specs and a seed to a trial, and one run of it in this process."""

import math
from dataclasses import replace

from stepbench.catalog import names as catalog
from stepbench.core.backend import NUMPY, Backend
from stepbench.core.backend_choice import get_backend
from stepbench.core.errors import InputError
from stepbench.core.options import checked
from stepbench.core.points import Point, as_point
from stepbench.core.solvers import Solver
from stepbench.core.status import FEASIBLE
from stepbench.measure.budget import Budget
from stepbench.measure.driver import Run, drive
from stepbench.measure.own_columns import Metrics, check_metrics
from stepbench.measure.referee import WrongPoint, host_point, is_finite, judge
from stepbench.measure.stepping import Trial, random_stream
from stepbench.options import Natural
from stepbench.protocols.problem import PROJECTED_START, Problem


def solve(
    problem: catalog.ProblemLike,
    solver: catalog.SolverLike,
    *,
    start: Point | None = None,
    seed: int = 0,
    iterations: int | None = None,
    seconds: float | None = None,
    tolerance: float = 0.0,
    backend: str | Backend = "numpy",
    dtype: str = "float64",
    metrics: Metrics | None = None,
) -> Run:
    """Run one solver on one problem, in this process.

    A failure of the solver is the run's `status`, not an exception.

    Parameters
    ----------
    problem : str or Problem
    solver : str, generator function or Solver
    start : array or tuple of arrays, optional
        By default the problem's start for this seed. An infeasible one is projected.
    seed : int
        Fixes the start, the visits and the solver's `rng`.
    iterations, seconds : optional
        Budgets. With neither, the problem's budget applies.
    tolerance : float
        Stop at the first checkpoint where stationarity is this share of its start.
    backend : {"numpy", "cupy"}
    dtype : {"float64", "float32"}
        `float32` rounds the solver's data and start. The referee stays in float64.
    metrics : dict, optional
        By name, functions `f(problem, x)` that give a number, off the clock: columns of the trace.

    Returns
    -------
    Run
        With the last `point`, the `status`, a `message`, and the `trace` as a DataFrame.

    Examples
    --------
    >>> import stepbench as sb
    >>> run = sb.solve("rosenbrock", "trust-region", tolerance=1e-9)
    >>> run.status, run.point.round(4)
    ('converged', array([1., 1.]))
    """
    budget = Budget(iterations, seconds, tolerance)
    trial = prepare(problem, solver, start=start, seed=seed, backend=backend, dtype=dtype)
    trial.solver.require_options()
    check_metrics(metrics := metrics or {}, trial.problem, trial.start)
    return drive(replace(trial, metrics=metrics), budget)


def prepare(
    problem: catalog.ProblemLike,
    solver: catalog.SolverLike,
    *,
    start: Point | None = None,
    seed: int = 0,
    backend: str | Backend = "numpy",
    dtype: str = "float64",
) -> Trial:
    """The trial that these arguments describe. Its problem's `note` says if the start was moved."""
    solver, backend = catalog.solver(solver), get_backend(backend, dtype)
    seed = checked("seed", seed, Natural)
    return seeded(catalog.problem(problem), solver, start, seed, backend)


def seeded(
    problem: Problem, solver: Solver, start: Point | None, seed: int, backend: Backend
) -> Trial:
    """`prepare`, for arguments that have been checked."""
    problem = problem.for_seed(seed)
    point = as_point(problem.start(random_stream(seed, "start")))
    if start is not None:
        point, on_start = _given_start(problem, start, like=point)
        others = [part for part in problem.note.split("; ") if part != PROJECTED_START]
        note = "; ".join(filter(None, [*others, on_start]))
        problem = problem if note == problem.note else problem.changed(note=note)
    return Trial(problem, solver, point, seed, backend)


def checked_start(problem: Problem, start: Point, like: Point) -> Point:
    """A float64 copy of a finite start that has the form of the problem's own."""
    try:
        point = host_point(start, like, NUMPY)
    except WrongPoint as error:
        raise InputError(f"wrong start for {problem.name}: {error}") from None
    if not is_finite(point):
        raise InputError("the start holds NaN or infinity")
    return point


def _given_start(problem: Problem, start: Point, like: Point) -> tuple[Point, str]:
    point, note = checked_start(problem, start, like), ""
    try:
        measures = judge(problem, point)
    except Exception:  # the run meets this again, and reports it
        return point, note
    if not measures["infeasibility"] <= FEASIBLE:
        if type(problem).project is Problem.project and not problem.nonsmooth:
            raise InputError(f"the start is infeasible, and {problem.name} offers no projection")
        point = as_point(problem.prox(point, 0.0))
        measures, note = judge(problem, point), PROJECTED_START
    if measures["objective"] == math.inf:
        raise InputError(
            f"the objective of {problem.name} is infinite at the {'projected ' * bool(note)}start, "
            "as the KL loss is where the model is zero at a count"
        )
    return point, note
