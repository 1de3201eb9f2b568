"""Choose each solver's options per problem, with equal effort, on seeds that no table reports."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stepbench.catalog import names as catalog
from stepbench.catalog.trials import prepare
from stepbench.core.errors import Unsupported
from stepbench.core.points import norm
from stepbench.core.solvers import Range, Solver
from stepbench.core.specs import format_spec, format_value
from stepbench.core.status import SUCCESSES
from stepbench.protocols.problem import Problem
from stepbench.reports.views import Results
from stepbench.study.jobs import Job
from stepbench.study.plans import Plan

_DEFAULT_TRIALS = 9
_STEP_NAMES = ("step", "step_size", "stepsize", "lr", "learning_rate", "rate", "eta", "alpha")
_SEEDS = 3
_FIRST_SEED = 1_000_000


def tuned_jobs(
    problems: list[Problem], last_seed: int, given: list[Job], carry_out: Callable[[Plan], Results]
) -> dict[str, list[Job]]:
    """Per problem, one job for each solver or grid, with its best options.

    The best trial has the least median cost to the problem's target, and then the least median
    final gap. Costs are iterations, so that the choice repeats, unless the budget is in seconds.
    """
    grids: dict[Any, list[Solver]] = {}
    for job in given:
        grids.setdefault(job.solver.grid or job.solver.name, []).append(job.solver)
    # A default grid has as many points as the largest one that the user wrote.
    largest = max(map(len, grids.values()))
    count = largest if largest > 1 else _DEFAULT_TRIALS
    first_seed = max(_FIRST_SEED, last_seed + 1)
    trials = [{name: _trials(p, grid, count) for name, grid in grids.items()} for p in problems]
    plan: Plan = []
    for problem, by_name in zip(problems, trials, strict=True):
        tried = {s.name: s for grid in by_name.values() if len(grid) > 1 for s in grid}
        for seed in range(first_seed, first_seed + _SEEDS):
            plan += [(problem, replace(given[0], solver=s, seed=seed)) for s in tried.values()]
    cost = "seconds" if given[0].budget.seconds else "iteration"
    scores = _scores(carry_out(plan), cost) if plan else {}
    return {
        problem.name: [
            _choose(given[0], *entry, problem, scores, first_seed) for entry in by_name.items()
        ]
        for problem, by_name in zip(problems, trials, strict=True)
    }


def _trials(problem: Problem, grid: list[Solver], count: int) -> list[Solver]:
    """The user's grid, or else one over those of the solver's ranges whose options are free."""
    if len(grid) > 1:
        return grid
    (solver,) = grid
    declared, trial = solver.declaration.tune, prepare(problem, solver)
    ranges = _around_default(solver) if declared is None else declared
    axes = {}
    try:
        trial.require_fit()
        for option in (option for option in ranges if option not in solver.options):
            unit = (
                float(scale(trial.problem, trial.start)) if (scale := ranges[option].unit) else 1.0
            )
            axes[option] = _spread(ranges[option], unit, count - 1, solver.settings[option])
    except (AttributeError, Unsupported):  # the solver will be skipped, or needs the option set
        return grid
    # The untuned solver is one of the trials, so tuning never leaves it worse on these seeds.
    trials = [solver]
    for places in _latin_hypercube(count - 1, len(axes)) if axes else ():
        options = {option: axes[option][at] for option, at in zip(axes, places, strict=True)}
        trials.append(catalog.solver(solver, label=format_spec(solver.name, options), **options))
    return trials


def _latin_hypercube(count: int, axes: int) -> list[tuple[int, ...]]:
    """Points that take each place along each axis once."""
    rng = np.random.default_rng(0)
    return list(zip(range(count), *(rng.permutation(count) for _ in range(axes - 1)), strict=True))


def _spread(search: Range, unit: float, count: int, default: Any) -> list[float]:
    """That many values inside the range, none of them the default, which is tried anyway."""
    inside = np.geomspace(search.least, search.most, count + 2)[1:-1] * unit
    values = [float(f"{value:.3g}") for value in inside]
    if default in values:
        return _spread(search, unit, count + 1, None)[-count:]
    return values


def _around_default(solver: Solver) -> dict[str, Range]:
    """For a solver that declares none: its step, or else its first free positive float."""
    free = {
        name: default
        for name, default in solver.settings.items()
        if name not in solver.options and type(default) in (int, float) and 0 < default < math.inf
    }
    steps = [name for name in free if name in _STEP_NAMES]
    chosen = steps or [name for name in free if isinstance(free[name], float)]
    return {name: Range(free[name] / 300, free[name] * 300) for name in chosen[:1]}


def _scores(results: Results, cost: str) -> dict[Any, tuple[float, float]]:
    runs = results.runs
    gaps = runs.gap.where(runs.status.isin(SUCCESSES), math.inf)
    table = pd.DataFrame({"cost": results.costs(cost).fillna(math.inf), "gap": gaps})
    medians = table.groupby([runs.problem, runs.solver]).median()
    return dict(zip(medians.index, medians.itertuples(index=False, name=None), strict=True))


def _choose(
    job: Job, name: str, grid: list[Solver], problem: Problem, scores: Mapping[Any, Any], seed: int
) -> Job:
    if len(grid) == 1:
        return replace(job, solver=grid[0], tuned=json.dumps({"not tuned": "no free step or grid"}))
    best = min(grid, key=lambda solver: scores[problem.name, solver.name])
    settings = [solver.settings for solver in grid]
    chosen, at_edge = {}, []
    for key, value in best.settings.items():
        tried: list[Any] = [setting.get(key) for setting in settings]
        if len(set(map(format_value, tried))) > 1:
            chosen[key] = "default" if value is None else format_value(value)
            numbers = [other for other in tried if type(other) in (int, float)]
            if value in numbers and value in (min(numbers), max(numbers)):
                at_edge.append(key)
    summary = chosen | {"trials": str(len(grid))}
    if at_edge:
        summary["at the edge of its grid"] = " and ".join(at_edge)
    starts = [prepare(problem, best, seed=one).start for one in (seed, problem.variant(seed))]
    if not norm(starts[0] - starts[1]):
        summary["on the reported start"] = "which is the same for every seed"
    return replace(job, solver=replace(best, name=name), tuned=json.dumps(summary))
