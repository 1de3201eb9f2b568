from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stepbench.cli.commands.table import Folders, Problems, Solvers, Superseded, Target

_KINDS = (
    "convergence, complexity, performance-profile, data-profile, sensitivity, scaling, atoms "
    "or graph."
)


def command(
    kind: Annotated[str, Argument(help=_KINDS)],
    folders: Folders = None,
    out: Annotated[
        Path | None, Option(help="A .pdf, .svg or .png file.  [default: KIND.pdf]")
    ] = None,
    x: Annotated[str | None, Option(help="A cost; for scaling, a problem option.")] = None,
    y: Annotated[str | None, Option(help="The measure that converges.  [default: gap]")] = None,
    metric: Annotated[str | None, Option(help="For profiles, sensitivity and scaling.")] = None,
    option: Annotated[str | None, Option(help="The solver option, for sensitivity.")] = None,
    test: Annotated[str | None, Option(help="Solved, in a profile: target or converged.")] = None,
    seed: Annotated[int | None, Option(help="The run, for atoms and graph.")] = None,
    target: Target = None,
    problem: Problems = None,
    solver: Solvers = None,
    superseded: Superseded = False,
) -> None:
    """Draw a figure from stored results."""
    from stepbench.reports.views import load

    given = {"x": x, "y": y, "metric": metric, "option": option, "test": test, "seed": seed}
    options = {name: value for name, value in given.items() if value is not None}
    out = out or Path(f"{kind}.pdf")
    results = load(*folders or [Path("results")], superseded=superseded)
    results.plot(kind, problem=problem, solvers=solver, target=target, out=out, **options)
    print(out)
