from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from stepbench.cli import gate_options as shared
from stepbench.core.errors import InputError


def command(
    base: Annotated[
        str, Argument(help="The commit to compare against, or main...branch for the merge base.")
    ],
    head: Annotated[str | None, Argument(help="The commit to judge.  [default: HEAD]")] = None,
    bench: shared.Bench = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write report.md and report.json there.")
    ] = None,
    deterministic: shared.Deterministic = False,
    micro: Annotated[
        Path | None, Option(metavar="FILE", help="Add the JSON of pytest-benchmark to the report.")
    ] = None,
    allow_incomparable: Annotated[
        bool,
        Option("--allow-incomparable", help="Pass changed problems, and cases that failed before."),
    ] = False,
) -> None:
    """Judge a commit against another. Exits 1 if worse, 2 if not compared, 3 if inconclusive."""
    import msgspec

    from stepbench.gate.repository import Repository
    from stepbench.gate.run import Gate
    from stepbench.gate.verdict.findings import EXIT_STATUS
    from stepbench.gate.verdict.markdown import render
    from stepbench.gate.verdict.micro import read_micro
    from stepbench.gate.workbench import Workbench

    selection = shared.selection(bench, deterministic)
    micro_results = read_micro(micro) if micro else []
    with shared.own_failures_as_errors():
        repository = Repository(Path.cwd())
        commits = repository.ends(base, head)
        gate = Gate(Workbench(repository, selection, shared.progress), *commits, allow_incomparable)
        shared.write(out, {"report.md": "", "report.json": ""})  # an earlier one must not remain
        report = gate.run()
        report.micro = micro_results
        print(markdown := render(report), end="")
        as_json = msgspec.json.format(msgspec.json.encode(report)).decode()
        shared.write(out, {"report.md": markdown, "report.json": as_json})
    if (status := EXIT_STATUS[report.verdict]) == 2:
        raise InputError(f"{report.verdict}: {report.reason}")
    raise typer.Exit(status)
