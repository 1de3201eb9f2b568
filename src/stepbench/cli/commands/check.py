from typing import Annotated

import typer


def command(
    spec: Annotated[str, typer.Argument(help="A solver or a problem, as in my.py:method.")],
    problem: Annotated[
        list[str] | None,
        typer.Option("--problem", "-p", metavar="SPEC", help="Check the solver on this problem."),
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds allowed for each problem.")] = 60,
) -> None:
    """Run the contract test on a solver or a problem, and explain each failure."""
    from stepbench.study.contracts.checking import check

    report, passed = check(spec, problem or [], timeout)
    print(report)
    raise typer.Exit(0 if passed else 1)
