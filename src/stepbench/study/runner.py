"""Run every solver on every problem for every seed, in isolated workers."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from stepbench.catalog import names as catalog
from stepbench.catalog.user_code import load_function
from stepbench.core.backend_choice import checked_dtype, get_backend
from stepbench.core.errors import InputError
from stepbench.core.fingerprints import user_modules
from stepbench.core.options import checked
from stepbench.core.points import Point
from stepbench.core.specs import MOST_GRID_POINTS
from stepbench.measure.budget import Budget
from stepbench.measure.own_columns import Better, Metrics
from stepbench.options import Count, Natural, NonNegative, Positive
from stepbench.protocols.problem import Problem, data_size
from stepbench.study.archiving.archive import Archive
from stepbench.study.jobs import Job
from stepbench.study.starts import given_start
from stepbench.study.workers.pools import LocalPool, Pool
from stepbench.study.workers.worker import Limits

if TYPE_CHECKING:
    from stepbench.reports.views import Results

MOST_RUNS = 1_000_000
# The fewest whose range is a 95% interval for their median.
_DEFAULT_SEEDS = 6
# With so many entries, a solver, the referee or the settling is likely to need numba.
_LARGE_DATA = 10**6
_NamedMetrics = Mapping[str, Callable[[Any, Any], float] | str]
_Trials = Annotated[int, msgspec.Meta(ge=2, le=MOST_GRID_POINTS)]


def run(
    problems: catalog.ProblemLike | Iterable[catalog.ProblemLike],
    solvers: catalog.SolverLike | Iterable[catalog.SolverLike],
    *,
    start: Point | None = None,
    seeds: int | Iterable[int] | None = None,
    iterations: int | None = None,
    seconds: float | None = None,
    tolerance: float = 0.0,
    timeout: float | None = None,
    memory_limit: int | str | None = None,
    settle: float | None = None,
    metrics: _NamedMetrics | None = None,
    better: Better | None = None,
    tune: bool | str = False,
    trials: int | None = None,
    save_points: bool = False,
    batch: bool = False,
    backend: str = "numpy",
    dtype: str = "float64",
    jobs: int = 1,
    threads: int = 1,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
    keep_data: bool = False,
    force: bool = False,
    command: str = "",
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Run each solver on each problem. Every run ends as a row, whatever the solver does.

    Parameters
    ----------
    problems, solvers : spec, object or list of these
    start : array or tuple of arrays, optional
        For every problem and seed, in place of their own. An infeasible one is projected. Stored
        runs from another start are kept apart, and are not reused.
    seeds : int or list of int, optional
        How many (counted from 0), or which. By default 6, rounded up to cover all folds alike.
    iterations, seconds, tolerance, backend, dtype
        As in `stepbench.solve`.
    timeout : float, optional
        Wall seconds after which a run is killed; by default an hour plus 20 x `seconds`.
    memory_limit : int or str, optional
        The memory of its process at which a run is killed, in bytes or as in "2GB".
    settle : float, optional
        The seconds allowed for settling each reference value; 0 for none. By default as long as the
        solvers took on that problem, and at least 5.
    metrics : dict, optional
        By name, functions `f(problem, x)` that give a number, off the clock. Each is a column of
        the traces, and a metric for tables, targets, figures and tuning.
    better : dict, optional
        As in `{"overlap": "higher"}`, for those and for what solvers log. By default lower is.
    tune : bool or str
        First choose each solver's options per problem, on other seeds: by the cost to the target,
        or by the metric that is named.
    trials : int, optional
        How many settings tuning tries for each solver; by default 16, or the largest grid's size.
    save_points : bool
        Keep each run's final point, for `Results.point`.
    batch : bool
        On a linear model, run the seeds and options of a sampling solver in shared launches.
        Such runs have no `seconds` or `memory` of their own, and the limits apply to their batch.
    jobs, threads : int
        Worker processes, and BLAS threads in each; together at most the cores. With cupy, each
        worker has a GPU of its own.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then take the runs.
    out : path, optional
        A folder that keeps the runs, and the study with your source for `stepbench reproduce`.
        Runs that it already holds unchanged are not made again.
    keep_data : bool
        Let `out` keep the data that problems, solvers and metrics hold in memory too, which
        `stepbench reproduce` needs to run them. Whoever gets the folder can then read it.
    force : bool
        Run all again, for a change that stepbench cannot see. The earlier runs are superseded.
    command : str
        Stored with the runs, as the way to reproduce them.
    progress : callable, optional
        Called with the number of finished runs and their total.

    Returns
    -------
    Results
        A run for each problem, seed and solver.

    Examples
    --------
    >>> import stepbench as sb
    >>> sb.run("nmf-synthetic[rank=3]", ["hals", "mu"], seeds=2, iterations=5)
    <4 runs of 2 solvers on 1 problems>
    """
    problems, solvers, seeds = catalog.listed(problems), catalog.listed(solvers), _seeds(seeds)
    archive = None if out is None else Archive(dict(locals()))  # which are the arguments
    budget = Budget(iterations, seconds, tolerance)
    if batch and seconds is not None:
        raise InputError(
            "batched runs share their time, so they take no budget in seconds; give iterations"
        )
    timeout = checked("timeout", timeout, Positive | None) or 3600 + 20 * (budget.seconds or 0)
    threads, memory = checked("threads", threads, Count), _bytes(memory_limit)
    jobs = checked("jobs", jobs, Count)
    dtype, settle = checked_dtype(dtype), checked("settle", settle, NonNegative | None)
    if (trials := checked("trials", trials, _Trials | None)) and not tune:
        raise InputError("trials is the budget of tuning, so it needs --tune or tune=True")
    folder = None if out is None else Path(out)
    backend = (
        checked("backend", backend, Literal["numpy", "cupy"])
        if scheduler
        else get_backend(backend).name
    )
    limits, workers = Limits(threads, timeout, memory, on_gpu=backend == "cupy"), 0
    with ExitStack() as stack:
        pool: Pool
        if not scheduler:  # first, so that the workers load while the data and pandas do
            pool = local = stack.enter_context(closing(LocalPool(jobs, limits)))
            workers = local.size
        with archive.loading() if archive else nullcontext():
            chosen_solvers, chosen_problems = catalog.solvers(solvers), catalog.problems(problems)
            functions, better = _metrics(metrics), better or {}
        if workers and max(map(data_size, chosen_problems)) >= _LARGE_DATA:
            local.preload("stepbench.core.jit")
        for solver in chosen_solvers:
            if solver.grid or not tune:  # tuning keeps to a grid's own options
                solver.require_options()
        seeds_of = {problem.name: seeds or _default_seeds(problem) for problem in chosen_problems}
        if (total := len(chosen_solvers) * sum(map(len, seeds_of.values()))) > MOST_RUNS:
            raise InputError(f"this asks for {total:,} runs; the limit is {MOST_RUNS:,}")
        if scheduler:
            from stepbench.study.workers.cluster import ClusterPool

            modules = user_modules([chosen_solvers, chosen_problems, functions])
            pool = stack.enter_context(closing(ClusterPool(scheduler, limits, modules)))
        from stepbench.study.dependence.sources import Sources
        from stepbench.study.plans import Study, carry_out

        sources = Sources(pool, chosen_problems, chosen_solvers, functions)
        study, chosen_problems = (
            Study(sources, workers, command, force, progress, settle, timeout),
            sources.problems,
        )
        given = [
            Job(solver, 0, budget, backend, limits.threads, dtype=dtype, batched=batch)
            for solver in chosen_solvers
        ]
        first = given_start(start, chosen_problems, seeds_of)
        given = [replace(job, metrics=functions, better=better, start=first) for job in given]
        if archive:
            archive.take([chosen_solvers, functions], chosen_problems, sources.assigned)
        jobs_of = dict.fromkeys(seeds_of, given)
        if tune:
            from stepbench.study.tuning.rounds import tuned_jobs

            last_seed, kept = max(map(max, seeds_of.values())), folder and folder / "tuning"
            jobs_of = tuned_jobs(chosen_problems, given, trials, last_seed, study, kept, tune)
        # Seeds before solvers, so that a slow spell of the machine falls on all solvers alike.
        plan = [
            (problem, replace(job, seed=seed, save_point=save_points))
            for problem in chosen_problems
            for seed in seeds_of[problem.name]
            for job in jobs_of[problem.name]
        ]
        return carry_out(plan, study, folder, archive)


def _seeds(seeds: int | Iterable[int] | None) -> Sequence[int] | None:
    if seeds is None:
        return None
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        return range(checked("seeds", seeds, Count))
    if chosen := list(dict.fromkeys(checked("seed", seed, Natural) for seed in seeds)):
        return chosen
    raise InputError("no seed was given")


def _metrics(given: _NamedMetrics | None) -> Metrics:
    """A function may be named as a solver is, by `FILE.py:FUNCTION`."""
    if not isinstance(given, Mapping):
        checked("metrics", given, dict[str, Any] | None)
        return {}
    return {name: load_function(it) if isinstance(it, str) else it for name, it in given.items()}


def _default_seeds(problem: Problem) -> range:
    folds = problem.details().get("folds") or 1
    return range(-(-_DEFAULT_SEEDS // folds) * folds)


def _bytes(size: int | str | None) -> int | None:
    if not isinstance(size, str):
        return checked("memory_limit", None if size is None else int(size), Count | None)
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([KMGT])(I?)B?", size.strip().upper())):
        raise InputError(f"wrong memory_limit={size!r}: write it with a unit, as in 500MB or 2GiB")
    return _bytes(
        int(float(match[1]) * (1024 if match[3] else 1000) ** ("KMGT".index(match[2]) + 1))
    )
