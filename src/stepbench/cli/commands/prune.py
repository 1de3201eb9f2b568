from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A results folder.")],
    drop: Annotated[
        list[str] | None,
        Option(metavar="SOLVER", help="Also delete the current runs with exactly this name."),
    ] = None,
    drop_problem: Annotated[
        list[str] | None,
        Option(
            metavar="PROBLEM", help="Likewise; with --drop, only the runs that have both names."
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be deleted.")] = False,
) -> None:
    """Delete a folder's superseded runs and their points. Nothing else ever deletes a run."""
    from stepbench.results.pruning import prune, summary
    from stepbench.results.store import read_folder

    verb = "Would delete" if dry_run else "Deleted"
    deleted = {folder: prune(folder, drop or (), drop_problem or (), dry_run)}
    if read_folder(trials := folder / "tuning"):
        deleted[trials] = prune(trials, dry_run=dry_run)
    for place, runs in deleted.items():
        print(f"{verb} {len(runs):,} runs from {place}.")
        if len(runs):
            print(summary(runs))
