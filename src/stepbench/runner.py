"""Run every solver on every problem for every seed, in isolated workers."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue

import pyarrow as pa

from stepbench import catalog, store
from stepbench.backend import get_backend
from stepbench.budget import Budget
from stepbench.driver import Run
from stepbench.errors import InputError
from stepbench.jobs import Job, Record, outcome
from stepbench.options import Count, Natural, Positive, checked
from stepbench.protocols.problem import Problem
from stepbench.provenance import cores, describe_checkout
from stepbench.results import Results
from stepbench.worker import Worker, WorkerFailed

MOST_RUNS = 1_000_000
# These may come from the machine or the installation, so they are always tried again.
_NEVER_REUSED = ("error", "timeout", "skipped")


def run(
    problems: catalog.ProblemLike | Iterable[catalog.ProblemLike],
    solvers: catalog.SolverLike | Iterable[catalog.SolverLike],
    *,
    seeds: int | Iterable[int] = 5,
    iterations: int | None = None,
    seconds: float | None = None,
    tolerance: float = 0.0,
    timeout: float | None = None,
    backend: str = "numpy",
    jobs: int = 1,
    threads: int = 1,
    out: str | os.PathLike[str] | None = None,
    save_points: bool = False,
    command: str = "",
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Run each solver on each problem. Every run ends as a row, whatever the solver does.

    Parameters
    ----------
    seeds : how many (counted from 0), or which.
    iterations, seconds, tolerance : as in `stepbench.solve`.
    timeout : wall seconds after which a run is killed; by default an hour plus 20 x `seconds`.
    jobs, threads : worker processes, and BLAS threads in each; together at most the cores.
    out : a folder that keeps the runs. Those it already holds unchanged are not run again.
    save_points : keep each run's final point, for `Results.point`.
    command : stored with the runs, as the way to reproduce them.
    progress : called with the number of finished runs and their total.
    """
    budget = Budget(iterations, seconds, tolerance)
    timeout = checked("timeout", timeout, Positive | None) or 3600 + 20 * (budget.seconds or 0)
    workers = _worker_count(checked("jobs", jobs, Count), checked("threads", threads, Count))
    backend = get_backend(backend).name
    chosen_seeds, chosen_solvers = _seeds(seeds), catalog.solvers(solvers)
    chosen_problems = catalog.problems(problems)
    if (total := len(chosen_problems) * len(chosen_solvers) * len(chosen_seeds)) > MOST_RUNS:
        raise InputError(f"this asks for {total:,} runs; the limit is {MOST_RUNS:,}")
    # Seeds before solvers, so that a slow spell of the machine falls on all solvers alike.
    plan = [
        (problem, Job(solver, seed, budget, backend, threads, save_points))
        for problem in chosen_problems
        for seed in chosen_seeds
        for solver in chosen_solvers
    ]
    identities = [job.identity(problem) for problem, job in plan]
    points: dict[str, bytes] = {}
    with ExitStack() as stack:
        writer = None if out is None else stack.enter_context(store.open_folder(Path(out)))
        stored = None if out is None else store.read_folder(Path(out))
        tables, order = _reusable(stored, identities, save_points)
        missing = sorted(set(range(total)) - set(order))
        checkout = describe_checkout() | {"command": command}
        finished = stack.enter_context(closing(_execute(plan, missing, workers, timeout)))
        if progress:
            progress(len(order), total)
        for position, record in finished:
            packed, record["point"] = record["point"], ""
            if packed:
                record["point"] = name = store.point_name(identities[position])
                (writer.add_point if writer else points.__setitem__)(name, packed)
            tables.append(store.as_table(identities[position] | record | checkout))
            order.append(position)
            if writer:
                writer.add(tables[-1])
            if progress:
                progress(len(order), total)
    table = store.stack(tables).take(sorted(range(total), key=order.__getitem__))
    return Results(table, points.__getitem__ if out is None else store.point_reader(Path(out)))


def _seeds(seeds: int | Iterable[int]) -> range | list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        return range(checked("seeds", seeds, Count))
    if chosen := list(dict.fromkeys(checked("seed", seed, Natural) for seed in seeds)):
        return chosen
    raise InputError("no seed was given")


def _worker_count(jobs: int, threads: int) -> int:
    if threads > cores():
        raise InputError(f"threads={threads} exceeds this machine's {cores()} cores")
    return min(jobs, cores() // threads)


def _reusable(
    stored: pa.Table | None, wanted: list[Record], needs_point: bool
) -> tuple[list[pa.Table], list[int]]:
    """The stored runs that are wanted again, and the position of each among the wanted."""
    if stored is None:
        return [], []
    positions = {
        tuple(run[key] for key in store.IDENTITY): index for index, run in enumerate(wanted)
    }
    rows, order = [], []
    for row, run in enumerate(stored.select([*store.IDENTITY, "status", "point"]).to_pylist()):
        position = positions.get(tuple(run[key] for key in store.IDENTITY))
        if (
            position is not None
            and run["status"] not in _NEVER_REUSED
            and (run["point"] or not needs_point)
        ):
            rows.append(row)
            order.append(position)
    return [stored.take(rows)] if rows else [], order


def _execute(
    plan: list[tuple[Problem, Job]], positions: list[int], workers: int, timeout: float
) -> Generator[tuple[int, Record], None, None]:
    """Yield each position with its run's outcome, as they finish."""
    pool = [Worker(plan[0][1].threads) for _ in range(workers)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in pool:
        idle.put(worker)

    def attempt(position: int) -> tuple[int, Record]:
        (problem, job), worker = plan[position], idle.get()
        try:
            return position, worker.call(job, problem, timeout)
        except WorkerFailed as failure:
            return position, outcome(Run(status=failure.status, message=str(failure)))
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(workers)
    try:
        for future in as_completed(threads.submit(attempt, position) for position in positions):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in pool:
            worker.close()
