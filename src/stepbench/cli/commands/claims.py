import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from stepbench.claims import NAMES, get_claims
from stepbench.core.errors import InputError


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help=f"By default all: {', '.join(NAMES)}."),
    ] = None,
    sets: Annotated[
        list[int] | None,
        Option("--set", min=0, max=999, help="A set of seeds; repeat it to compare.  [default: 0]"),
    ] = None,
    out: Annotated[Path, Option(help="Keeps the runs, to resume.")] = Path("results/claims"),
    page: Annotated[
        Path | None,
        Option(help="The page; figures go to images/ beside it.  [default: claims.md in --out]"),
    ] = None,
) -> None:
    """Test the methods' published claims, print the verdicts and write a page."""
    claims = get_claims(names or NAMES)
    if page and (page.suffix != ".md" or page.is_dir()):
        raise InputError(f"--page must name a Markdown file, such as claims.md, and not {page}")
    page = page or out / "claims.md"

    from stepbench.claims.lab import Lab, StudyFailed
    from stepbench.claims.page import Outcome, summary, write_page

    outcomes = []
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        for name, claim in claims.items():
            evidence = {}
            for number in sorted(set(sets or [0])):
                print(f"{name}, set {number}", file=sys.stderr)
                evidence[number] = Lab(out / f"set-{number}" / name, number).evidence(claim.measure)
            outcomes.append(Outcome(name, claim, evidence))
        print(summary(outcomes))
        write_page(outcomes, page, shlex.join(["stepbench", *sys.argv[1:]]))
    except StudyFailed as failure:
        print(f"stepbench: {name} gets no verdict, since a run ended as {failure}", file=sys.stderr)
        raise typer.Exit(1) from None
    except OSError as error:
        raise InputError(f"cannot use {error.filename or out}: {error.strerror or error}") from None
    print(f"The page is {page}", file=sys.stderr)
