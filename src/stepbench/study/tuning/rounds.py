"""Run the trials of all solvers and problems together, round by round."""

import sys
from dataclasses import replace
from pathlib import Path

from stepbench.catalog.names import registry
from stepbench.core.errors import InputError
from stepbench.core.solvers import Solver
from stepbench.protocols.problem import Problem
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
) -> dict[str, list[Job]]:
    """Per problem, one job for each solver or grid, with its best options."""
    grids: dict[str, list[Solver]] = {}
    for job in given:
        grids.setdefault(job.solver.grid or job.solver.name, []).append(job.solver)
    budget, first = _budget(grids, trials), max(_FIRST_SEED, last_seed + 1)
    seeds = range(first, first + _SEEDS)
    tuners = [Tuner(p, *grid, budget, seeds) for p in problems for grid in grids.items()]
    _advise(tuners, grids)
    _run_trials(tuners, given[0], seeds, study, folder)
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
                    f"Tuning leaves {name}'s {' and '.join(left)} at the default. To search an "
                    f"option, declare its range: @stepbench.declare(tune={{{left[0]!r}: "
                    "stepbench.Range(least, most)}).",
                    file=sys.stderr,
                )


def _run_trials(
    tuners: list[Tuner], job: Job, seeds: range, study: Study, folder: Path | None
) -> None:
    # Iterations make the choice repeat; only a budget in seconds asks for time.
    cost = "seconds" if job.budget.seconds else "iteration"
    done, total, report = 0, len(seeds) * sum(tuner.budget for tuner in tuners), study.report
    # Scores need no reference, so none is settled.
    study = replace(study, settle=0, is_tuning=True, progress=lambda n, _: report(done + n, total))
    while asked := [(tuner, trial) for tuner in tuners for trial in tuner.ask()]:
        plan = [
            (tuner.problem, replace(job, solver=trial, seed=seed))
            for tuner, trial in asked
            for seed in seeds
        ]
        curves = iter(curves_of(carry_out(plan, study, folder), cost))
        for tuner, trial in asked:
            tuner.tell(trial, [next(curves) for _ in seeds])
        done += len(plan)
