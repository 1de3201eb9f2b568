from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    folder: Annotated[Path, Argument(help="A results folder.")] = Path("results"),
    metric: Annotated[str | None, Option(help="seconds, iterations, gap, ...")] = None,
    target: Annotated[float | None, Option(help="The gap to reach.")] = None,
    format: Annotated[str, Option(help="markdown or csv.")] = "markdown",
) -> None:
    """Print a comparison table from stored results."""
    from stepbench.results import load

    print(load(folder).table(metric, target, format))
