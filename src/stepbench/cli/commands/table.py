from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Folders = Annotated[
    list[Path] | None,
    Argument(metavar="DIR...", help="Results folders, set side by side.  [default: results]"),
]
Target = Annotated[
    str | None,
    Option(help="A gap, or as in objective=58400 or accuracy=0.9.  [default: the problem's gap]"),
]
Superseded = Annotated[bool, Option("--superseded", help="Also show superseded runs.")]
Problems = Annotated[
    list[str] | None, Option("--problem", "-p", metavar="NAME", help="Show only these problems.")
]
Solvers = Annotated[
    list[str] | None, Option("--solver", "-s", metavar="NAME", help="Show only these solvers.")
]
_METRICS = (
    "seconds, iterations, a kind of oracle call such as gradients, memory, gap, objective, "
    "stationarity, relative_error, exponent, accuracy or f_score.  [default: an overview]"
)


def command(
    folders: Folders = None,
    metric: Annotated[str | None, Option(help=_METRICS)] = None,
    target: Target = None,
    format: Annotated[str, Option(help="markdown, latex, csv or html.")] = "markdown",
    problem: Problems = None,
    solver: Solvers = None,
    superseded: Superseded = False,
) -> None:
    """Print a comparison table from stored results."""
    from stepbench.reports.views import load

    results = load(*folders or [Path("results")], superseded=superseded).select(problem, solver)
    print(results.table(metric, target, format))
