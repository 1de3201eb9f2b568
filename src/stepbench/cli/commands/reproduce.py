from __future__ import annotations

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from stepbench.core.errors import InputError

if TYPE_CHECKING:
    from stepbench.study.reproducing.reproduction import Pairing, Reproduction


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A results folder.")],
    yes: Annotated[bool, Option("--yes", help="Run the folder's code without asking.")] = False,
    out: Annotated[
        Path | None, Option(help="The folder for the new runs.  [default: DIR-reproduced]")
    ] = None,
) -> None:
    """Run a folder's stored studies again, and compare. This runs the code that it holds.

    The exit status is 0 if every run agrees, and 1 if some differ or cannot be made again.
    """
    from stepbench.reports.wording import counted
    from stepbench.study.reproducing.reproduction import Reproduction

    reproduction = Reproduction(folder)
    out = out or Path(f"{folder.resolve()}-reproduced")
    if out.resolve() == folder.resolve():
        raise InputError("the new runs would supersede the stored ones; choose another --out")
    _announce(reproduction, folder)
    if not (yes or _is_confirmed()):
        raise InputError("nothing was run. To run the stored code, answer y, or give --yes")
    pairings = reproduction.run(out)
    if pairings:
        _show(pairings)
        print(f"The new runs are in {out}.")
    for number, why in reproduction.unchecked:
        print(f"Not checked, {counted(number, 'run')}: {why}.")
    for change in dict.fromkeys(text for stage in reproduction.stages for text in stage.changes):
        print(change)
    agreeing = sum(pairing.agreeing for pairing in pairings)
    if agreeing < reproduction.total:
        print(f"Not reproduced: {agreeing:,} of {counted(reproduction.total, 'run')} agree.")
        raise typer.Exit(1)
    print(f"Reproduced: {agreeing:,} of {counted(agreeing, 'run')} agree.")


def _announce(reproduction: Reproduction, folder: Path) -> None:
    from stepbench.results.studies import CODE, OBJECTS

    lines = [f"This runs code that is stored in {folder}, with your rights. Trust it, or stop."]
    for stage in reproduction.stages:
        study = stage.study
        lines.append(f"Study of {study.date[:10]}: {study.command or 'run from Python'}")
        files = sorted(file for file in (stage.kept / CODE).rglob("*") if file.is_file())
        files += [stage.kept / OBJECTS] * (stage.kept / OBJECTS).exists()
        lines += [f"  {line}" for line in [*files, *stage.changes]]
    # What the folder says must not be able to repaint this warning.
    shown = ("".join(c if c.isprintable() else "?" for c in line) for line in lines)
    print(*shown, sep="\n", file=sys.stderr)


def _is_confirmed() -> bool:
    try:
        return typer.confirm("Run it?", err=True)
    except typer.Abort:  # nobody is there to answer
        return False


def _show(pairings: list[Pairing]) -> None:
    from tabulate import tabulate

    rows, details, agreeing, differing = [], [], dict[str, None](), set[str]()
    for pairing in pairings:
        first: dict[str, str] = {}
        for seed, found in pairing.seeds.items():
            agreeing |= dict.fromkeys(found.agreeing)
            for name, text in found.differing.items():
                first.setdefault(name, f"{name} {text} (seed {seed})")
        differing |= first.keys()
        ratios = (pairing.ratio(name) for name in ("seconds", "memory"))
        rows.append(
            [
                pairing.problem,
                pairing.solver,
                f"{pairing.agreeing}/{len(pairing.seeds)}",
                *("unknown" if math.isnan(ratio) else f"x {ratio:.2f}" for ratio in ratios),
            ]
        )
        if first:
            details += [f"{pairing.solver} on {pairing.problem} differs:"]
            details += [f"  {text}" for text in first.values()]
    header = ["problem", "solver", "runs that agree", "seconds", "memory"]
    print(tabulate(rows, header, disable_numparse=True), end="\n\n")
    same = ", ".join(name for name in agreeing if name not in differing)
    print(*details, f"The same in every run: {same or 'nothing'}.", sep="\n")
    print("Seconds and memory are new over stored. They vary, and are not judged.")
