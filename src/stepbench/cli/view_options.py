"""Options that several commands share."""

from typing import Annotated, Any

from typer import Option

from stepbench.core.errors import InputError

Better = Annotated[
    list[str] | None,
    Option(metavar="NAME=higher", help="For a number of your own.  [default: lower]"),
]
Labels = Annotated[
    list[str] | None,
    Option("--name", metavar="OLD=NEW", help="What to call a solver, a problem or a metric."),
]
Order = Annotated[
    list[str] | None, Option(metavar="NAME", help="A solver or problem that goes first; repeat it.")
]


def pairs(option: str, given: list[str] | None) -> dict[str, Any]:
    """From texts `KEY=VALUE`. A key may be a spec, so an `=` within its brackets is its own."""
    found = {}
    for text in given or ():
        signs = (at for at, sign in enumerate(text) if sign == "=")
        outside = (
            at for at in signs if sum(map(text[:at].count, "[(")) == sum(map(text[:at].count, "])"))
        )
        if not (at := next(outside, 0)):
            raise InputError(f"write {option} as NAME=VALUE, and not as {text!r}")
        found[text[:at]] = text[at + 1 :]
    return found
