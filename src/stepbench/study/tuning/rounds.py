"""Run the trials of all solvers and problems together, round by round."""

import sys
from dataclasses import replace
from pathlib import Path

from stepbench.catalog.names import registry
from stepbench.core.errors import InputError
from stepbench.core.solvers import Solver
from stepbench.protocols.problem import Problem
from stepbench.reports.analysis import Analysis
from stepbench.reports.comparison import Comparison
from stepbench.reports.metrics import Metric, get_metric
from stepbench.study.jobs import Job
from stepbench.study.plans import Study, carry_out
from stepbench.study.tuning.axes import is_number
from stepbench.study.tuning.scores import curves_of
from stepbench.study.tuning.tuner import Tuner

DEFAULT_TRIALS = 16
_SEEDS = 3
_FIRST_SEED = 1_000_000


def tuned_jobs(
    problems: list[Problem],
    given: list[Job],
    trials: int | None,
    last_seed: int,
    study: Study,
    folder: Path | None,
    by: str | bool = True,
) -> dict[str, list[Job]]:
    """Per problem, a job for each solver or grid, with its best options. `by` may name a metric."""
    grids: dict[str, list[Solver]] = {}
    for job in given:
        grids.setdefault(job.solver.grid or job.solver.name, []).append(job.solver)
    budget, first = _budget(grids, trials), max(_FIRST_SEED, last_seed + 1)
    seeds = range(first, first + _SEEDS)
    by = by if isinstance(by, str) else ""
    start = given[0].start.point
    tuners = [Tuner(p, *grid, budget, seeds, by, start) for p in problems for grid in grids.items()]
    _advise(tuners, grids)
    _run_trials(tuners, given[0], seeds, study, folder, by)
    jobs: dict[str, list[Job]] = {problem.name: [] for problem in problems}
    for tuner in tuners:
        solver, summary = tuner.choice()
        jobs[tuner.problem.name].append(replace(given[0], solver=solver, tuned=summary))
    return jobs


def _budget(grids: dict[str, list[Solver]], trials: int | None) -> int:
    """The trials that each solver gets."""
    name = max(grids, key=lambda name: len(grids[name]))
    largest = len(grids[name])
    if trials and trials < largest:
        raise InputError(f"the grid of {name} has {largest} points, more than trials={trials}")
    return trials or (largest if largest > 1 else DEFAULT_TRIALS)


def _advise(tuners: list[Tuner], grids: dict[str, list[Solver]]) -> None:
    """Before the trials take their time, name the user's numbers that they will leave alone."""
    for name, tuner in {tuner.name: tuner for tuner in tuners}.items():
        solver = grids[name][0]
        if solver.declaration.tune is None and solver.method not in registry("solver"):
            left = [key for key in tuner.left_out() if is_number(solver.defaults[key])]
            if left:
                print(
                    f"Tuning leaves {name}'s {', '.join(left)} at the default. To search an "
                    f"option, declare its range: @stepbench.declare(tune={{{left[0]!r}: "
                    "stepbench.Range(least, most)}).",
                    file=sys.stderr,
                )


def _metric(results: Analysis, name: str) -> Metric:
    """Asked after the first round, since only runs tell what their solvers log."""
    metric = Comparison(results).metric(name)
    if metric.name == "exponent" or (metric.is_score and metric.column not in results.runs):
        raise InputError(f"cannot tune for {name}: no single run here has a value of it")
    # A round's gaps are from its own best value, so only objectives compare across rounds.
    return get_metric("objective") if metric.name == "gap" else metric


def _run_trials(
    tuners: list[Tuner], job: Job, seeds: range, study: Study, folder: Path | None, by: str
) -> None:
    # Iterations make the choice repeat; only a budget in seconds asks for time.
    cost = "seconds" if job.budget.seconds else "iteration"
    done, total, report = 0, len(seeds) * sum(tuner.budget for tuner in tuners), study.report
    # Scores need no reference, so none is settled.
    study = replace(study, settle=0, is_tuning=True, progress=lambda n, _: report(done + n, total))
    metric = None
    while asked := [(tuner, trial) for tuner in tuners for trial in tuner.ask()]:
        plan = [
            (tuner.problem, replace(job, solver=trial, seed=seed))
            for tuner, trial in asked
            for seed in seeds
        ]
        results = carry_out(plan, study, folder)
        metric = metric or (_metric(results, by) if by else None)
        curves = iter(curves_of(results, cost, metric))
        for tuner, trial in asked:
            tuner.tell(trial, [next(curves) for _ in seeds])
        done += len(plan)
