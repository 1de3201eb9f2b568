from pathlib import Path
from typing import Annotated

from typer import Option

from stepbench.cli.commands.table import Folders, Problems, Solvers, Superseded


def command(
    folders: Folders = None,
    out: Annotated[
        Path | None, Option(help="The HTML file.  [default: report.html in the first folder]")
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(
            help="A gap, or as in objective=58400. Repeat it to set the reader's choices.  "
            "[default: the problem's gap, and two round ones]"
        ),
    ] = None,
    figures: Annotated[int, Option(help="The most figures to draw.")] = 32,
    problem: Problems = None,
    solver: Solvers = None,
    superseded: Superseded = False,
) -> None:
    """Write one HTML file with the tables and figures of stored results."""
    from stepbench.reports.views import load

    folders = folders or [Path("results")]
    out = out or folders[0] / "report.html"
    load(*folders, superseded=superseded).select(problem, solver).report(out, target, figures)
    print(out)
