from pathlib import Path
from typing import Annotated

from typer import Argument


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A results folder.")] = Path("results"),
) -> None:
    """List all that a folder holds, superseded runs included."""
    from stepbench.results.pruning import all_runs, summary

    print(summary(all_runs(folder)))
