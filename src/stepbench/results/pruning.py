"""List a folder's runs, and delete those that are no longer wanted."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from stepbench.core.errors import unknown_name
from stepbench.core.status import BROKEN
from stepbench.results import store
from stepbench.results.history import view
from stepbench.results.runs import Runs
from stepbench.results.studies import drop_studies_without


def all_runs(folder: Path) -> pd.DataFrame:
    """Current and superseded runs. The current ones have the names that they have in tables."""
    table = view(store.stored_runs(folder), superseded=True)
    return Runs(table, store.point_reader(folder)).runs


def prune(
    folder: Path, solvers: Sequence[str] = (), problems: Sequence[str] = (), dry_run: bool = False
) -> pd.DataFrame:
    """Delete the superseded runs, and the current ones with these exact names. Returns them.

    Code that has only ever broken, as by a typo, replaces nothing for good.
    """
    store.stored_runs(folder)  # before a lock makes the folder
    with store.open_folder(folder, merges=False) as writer:
        runs = all_runs(folder)
        is_named = pd.Series(bool(solvers or problems), runs.index)
        for column, names in {"solver": solvers, "problem": problems}.items():
            for name in set(names) - set(runs[column]):
                raise unknown_name(column, name, runs[column].unique())
            is_named &= runs[column].isin(names) if names else True
        is_sound = ~runs.superseded & ~runs.status.isin(BROKEN)
        is_replaced = is_sound.groupby([runs.problem_label, runs.solver_label]).transform("any")
        is_deleted = (runs.superseded & (is_replaced | runs.status.isin(BROKEN))) | is_named
        if not dry_run:
            writer.keep_only(kept := store.stored_runs(folder).filter(~is_deleted.to_numpy()))
            drop_studies_without(folder, set(kept["id"].to_pylist()))
    return runs[is_deleted]


def summary(runs: pd.DataFrame) -> str:
    """A line for each problem and solver."""
    from tabulate import tabulate

    groups = runs.groupby(["problem", "solver", "setting", "superseded"], sort=False)
    rows = [
        [*names, len(own), ", ".join(own.status.unique()), own.date.max()]
        for (*names, _), own in groups
    ]
    header = ["problem", "solver", "setting", "runs", "status", "date"]
    return tabulate(sorted(rows), header, disable_numparse=True)
