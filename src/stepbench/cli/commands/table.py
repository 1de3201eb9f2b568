from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stepbench.cli.view_options import Better, Labels, Order, pairs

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
    "stationarity, relative_error, exponent, accuracy, f_score, or a number of your own.  "
    "[default: an overview]"
)


def command(
    folders: Folders = None,
    metric: Annotated[str | None, Option(help=_METRICS)] = None,
    target: Target = None,
    format: Annotated[
        str | None, Option(help="markdown, latex, csv or html.  [default: markdown, or by --out]")
    ] = None,
    problem: Problems = None,
    solver: Solvers = None,
    labels: Labels = None,
    order: Order = None,
    better: Better = None,
    transpose: Annotated[bool, Option("--transpose", help="Swap rows and columns.")] = False,
    intervals: Annotated[bool, Option(help="Or medians alone.")] = True,
    part: Annotated[str | None, Option(help="Only main, ranking, tuning or settings.")] = None,
    caption: Annotated[str | None, Option(help="Your own caption.")] = None,
    label: Annotated[str | None, Option(help="The key of LaTeX's label.")] = None,
    bare: Annotated[bool, Option("--bare", help="The tabular alone.")] = False,
    longtable: Annotated[bool, Option("--longtable", help="LaTeX that runs over pages.")] = False,
    out: Annotated[Path | None, Option(help="A file to write, in place of printing.")] = None,
    superseded: Superseded = False,
) -> None:
    """Print a comparison table from stored results."""
    from stepbench.reports.views import load

    folders = folders or [Path("results")]
    text = load(*folders, superseded=superseded, better=pairs("--better", better)).table(
        metric,
        target,
        format,
        problem=problem,
        solvers=solver,
        labels=pairs("--name", labels),
        order=order or (),
        transpose=transpose,
        intervals=intervals,
        part=part,
        caption=caption,
        label=label,
        bare=bare,
        longtable=longtable,
        out=out,
    )
    print(out or text)
