import re
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from stepbench.core.errors import InputError


def command(
    base: Annotated[str, Argument(help="The commit to compare against, such as main.")],
    head: Annotated[str, Argument(help="The commit to judge.")] = "HEAD",
    bench: Annotated[
        list[str] | None,
        Option(
            metavar="REGEX", help="Only the cases or asv benchmarks that match; times them all."
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write report.md and report.json there.")
    ] = None,
    deterministic: Annotated[
        bool, Option("--deterministic", help="Leave out time and the process's memory.")
    ] = False,
    micro: Annotated[
        Path | None, Option(metavar="FILE", help="Add the JSON of pytest-benchmark to the report.")
    ] = None,
    allow_incomparable: Annotated[
        bool,
        Option("--allow-incomparable", help="Exit 0 if HEAD runs but BASE has nothing like it."),
    ] = False,
) -> None:
    """Judge a commit against another. Exits 1 for a regression, 2 if nothing was compared."""
    import msgspec

    from stepbench.gate.comparison import Selection
    from stepbench.gate.run import Gate
    from stepbench.gate.verdict.markdown import render
    from stepbench.gate.verdict.micro import read_micro

    try:
        selection = Selection([re.compile(pattern) for pattern in bench or []], deterministic)
    except re.error as error:
        raise InputError(f"--bench {error.pattern!r} is no regular expression: {error}") from None
    micro_results = read_micro(micro) if micro else []
    try:
        gate = Gate(base, head, selection, progress=lambda text: print(text, file=sys.stderr))
        if out:
            _clear(out)
        report = gate.run()
    except InputError:
        raise
    except Exception:  # Python's own exit status of 1 would read as a regression
        traceback.print_exc()
        raise InputError("nothing was measured: the gate itself failed") from None
    report.micro = micro_results
    print(markdown := render(report), end="")
    if out:
        (out / "report.md").write_text(markdown, encoding="utf-8")
        (out / "report.json").write_bytes(msgspec.json.format(msgspec.json.encode(report)))
    if report.verdict == "regression":
        raise typer.Exit(1)
    excused = allow_incomparable and report.verdict == "nothing was compared"
    if report.verdict != "no regression" and not excused:
        raise InputError(f"{report.verdict}: {report.reason}")


def _clear(out: Path) -> None:
    """An earlier report must not pass for this one, if this run is cut short."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in ("report.md", "report.json"):
            (out / name).write_text("")
    except OSError as error:
        raise InputError(f"cannot write the report to {out}: {error.strerror}") from None
