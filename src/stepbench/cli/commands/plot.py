import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stepbench.cli.commands.table import Folders, Problems, Solvers, Superseded, Target
from stepbench.cli.view_options import Better, Labels, Order, pairs

_KINDS = (
    "convergence, complexity, performance-profile, data-profile, sensitivity, scaling, atoms "
    "or graph."
)
_Scale = Annotated[str | None, Option(help="log or linear.")]
_Limits = Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="Of that axis.")]


def command(
    kind: Annotated[str, Argument(help=_KINDS)],
    folders: Folders = None,
    out: Annotated[
        Path | None, Option(help="A .pdf, .svg or .png file.  [default: KIND.pdf]")
    ] = None,
    x: Annotated[
        list[str] | None, Option(help="A cost; for scaling, a problem option. A panel for each.")
    ] = None,
    y: Annotated[
        list[str] | None, Option(help="The measure that converges.  [default: gap]")
    ] = None,
    metric: Annotated[
        list[str] | None, Option(help="For profiles, sensitivity and scaling.")
    ] = None,
    option: Annotated[str | None, Option(help="The solver option, for sensitivity.")] = None,
    test: Annotated[str | None, Option(help="Solved, in a profile: target or converged.")] = None,
    seed: Annotated[int | None, Option(help="The run, for atoms and graph.")] = None,
    target: Target = None,
    problem: Problems = None,
    solver: Solvers = None,
    labels: Labels = None,
    order: Order = None,
    color: Annotated[
        list[str] | None, Option(metavar="SOLVER=COLOR", help="As in hals=tab:red or hals=#0072B2.")
    ] = None,
    better: Better = None,
    xscale: _Scale = None,
    yscale: _Scale = None,
    xlim: _Limits = None,
    ylim: _Limits = None,
    bands: Annotated[bool, Option(help="The intervals around the medians.")] = True,
    legend: Annotated[bool, Option(help="One for all panels.")] = True,
    title: Annotated[bool, Option(help="One above each panel.")] = True,
    figsize: Annotated[
        tuple[float, float] | None, Option(metavar="WIDTH HEIGHT", help="In inches.")
    ] = None,
    columns: Annotated[int | None, Option(help="Panels in a row.")] = None,
    superseded: Superseded = False,
) -> None:
    """Draw a figure from stored results. Fonts follow a file matplotlibrc."""
    from stepbench.reports.views import load

    given: dict[str, Any] = {"x": x, "y": y, "metric": metric, "option": option, "test": test}
    given |= {"seed": seed, "problem": problem, "solvers": solver, "target": target, "order": order}
    given |= {"labels": pairs("--name", labels), "colors": pairs("--color", color)}
    given |= {"xscale": xscale, "yscale": yscale, "xlim": xlim, "ylim": ylim, "bands": bands}
    given |= {"legend": legend, "title": title, "figsize": figsize, "columns": columns}
    options = {name: value for name, value in given.items() if value is not None}
    out, folders = out or Path(f"{kind}.pdf"), folders or [Path("results")]
    results = load(*folders, superseded=superseded, better=pairs("--better", better))
    for ax in results.plot(kind, out=out, **options).figure.axes:
        if caption := vars(ax).get("caption"):
            print(" ".join(ax.get_title().split()), caption, sep=": " * title, file=sys.stderr)
    print(out)
