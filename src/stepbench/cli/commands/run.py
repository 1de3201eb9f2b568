from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from stepbench.cli.view_options import Better, pairs
from stepbench.core.errors import InputError
from stepbench.core.status import Status

if TYPE_CHECKING:
    from stepbench.reports.views import Results


def command(
    suite: Annotated[
        str | None, typer.Argument(help="A suite or a TOML file; -p and -s replace its parts.")
    ] = None,
    problem: Annotated[
        list[str] | None,
        Option("--problem", "-p", metavar="SPEC", help="As in nmf-mnist[rank=10]."),
    ] = None,
    solver: Annotated[
        list[str] | None,
        Option(
            "--solver", "-s", metavar="SPEC", help="As in pgd[step=[0.1,0.01]] or my.py:method."
        ),
    ] = None,
    seeds: Annotated[int | None, Option(help="Runs per pairing.  [default: 6]")] = None,
    iterations: Annotated[int | None, Option(help="Budget.  [default: the problem's]")] = None,
    seconds: Annotated[float | None, Option(help="Budget on the solver's clock.")] = None,
    tolerance: Annotated[
        float | None, Option(help="Stop at this share of the start's stationarity.")
    ] = None,
    timeout: Annotated[float | None, Option(help="Kill a run after this many seconds.")] = None,
    memory_limit: Annotated[str | None, Option(help="Kill a run at this size, as in 2GB.")] = None,
    settle: Annotated[
        float | None, Option(metavar="SECONDS", help="Time for settling each reference value.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE.py:FUNCTION", help="Your own f(problem, x), at each checkpoint."),
    ] = None,
    better: Better = None,
    tune: Annotated[bool, Option("--tune", help="First choose options, on other seeds.")] = False,
    tune_by: Annotated[
        str | None, Option(metavar="METRIC", help="Tune for this, not for the cost to the target.")
    ] = None,
    trials: Annotated[
        int | None, Option(help="Settings that --tune tries for each solver.  [default: 16]")
    ] = None,
    save_points: Annotated[bool, Option("--save-points", help="Keep each final point.")] = False,
    batch: Annotated[
        bool, Option("--batch", help="Run a sampling solver's seeds and steps together, untimed.")
    ] = False,
    backend: Annotated[str, Option(help="numpy or cupy.")] = "numpy",
    dtype: Annotated[str, Option(help="The solvers' precision: float64 or float32.")] = "float64",
    jobs: Annotated[int, Option(help="Worker processes.")] = 1,
    threads: Annotated[int, Option(help="Threads of BLAS and sparse products, per worker.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    out: Annotated[Path, Option(help="The results folder.")] = Path("results"),
    keep_data: Annotated[
        bool, Option("--keep-data", help="Put data in memory in the folder, for `reproduce`.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Reuse no stored run.")] = False,
) -> None:
    """Run solvers on problems, keep the results and print a table."""
    from stepbench.catalog.suites import Suite, get_suite
    from stepbench.study import runner

    study = get_suite(suite) if suite else Suite()
    if not (problem or study.problems) or not (solver or study.solvers):
        raise InputError("name a suite, as in `stepbench run quick`, or give both -p and -s")
    if iterations is seconds is None:
        iterations, seconds = study.iterations, study.seconds
    with _progress_bar() as progress:
        results = runner.run(
            problem or study.problems,
            solver or study.solvers,
            seeds=study.seeds if seeds is None else seeds,
            iterations=iterations,
            seconds=seconds,
            tolerance=study.tolerance if tolerance is None else tolerance,
            save_points=save_points or study.save_points,
            batch=batch or study.batch,
            command=shlex.join(["stepbench", *sys.argv[1:]]),
            timeout=timeout if timeout is not None else study.timeout,
            memory_limit=memory_limit or study.memory_limit,
            settle=study.settle if settle is None else settle,
            metrics=study.metrics | pairs("--metric", metric),
            better=study.better | pairs("--better", better),
            tune=tune_by or study.tune or tune,
            trials=study.trials if trials is None else trials,
            scheduler=scheduler,
            backend=backend,
            dtype=dtype,
            jobs=jobs,
            threads=threads,
            out=out,
            keep_data=keep_data,
            force=force,
            progress=progress,
        )
    if study.view == "complexity" and not (problem or solver):
        from stepbench.reports.bounds import bounds_table

        print(bounds_table(results))
    else:
        print(results.table())
    _show_messages(results)
    _suggest_folds(results)
    if results.runs.status.isin([Status.ERROR, Status.TIMEOUT]).any():
        raise typer.Exit(1)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    # Drawn only between runs: a thread that repaints would disturb their timing.
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), auto_refresh=False)
    task = bar.add_task("runs")

    def advance(finished: int, total: int) -> None:
        before, stride = bar.tasks[0].completed, total // 200 + 1
        bar.update(task, completed=finished, total=total)
        bar.start()
        if finished // stride > before // stride:
            bar.refresh()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


def _show_messages(results: Results) -> None:
    noted = results.runs[results.runs.message != ""]
    for run in noted.drop_duplicates(["problem", "solver", "status"]).itertuples():
        kind = "note" if run.status == "budget" else run.status  # the usual end is no news
        print(f"{kind}: {run.solver} on {run.problem}: {run.message}", file=sys.stderr)
        print(run.traceback, end="", file=sys.stderr)


def _suggest_folds(results: Results) -> None:
    ran = results.runs.dropna(subset="iterations").drop_duplicates("problem")
    if sum(json.loads(details).get("folds", 0) is None for details in ran.details) > 1:
        print(
            "Objectives cannot be compared across xi or rank. To rank them by cross-validated "
            "score, add the option folds=5.",
            file=sys.stderr,
        )
