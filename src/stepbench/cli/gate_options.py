"""What the commands that measure commits share."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stepbench.core.errors import InputError

if TYPE_CHECKING:
    from stepbench.gate.comparison import Selection

Bench = Annotated[
    list[str] | None,
    Option(metavar="REGEX", help="Only the cases or asv benchmarks that match; times them all."),
]
Deterministic = Annotated[
    bool, Option("--deterministic", help="Leave out time and the process's memory.")
]


def selection(bench: list[str] | None, deterministic: bool) -> "Selection":
    from stepbench.gate.comparison import Selection

    try:
        return Selection([re.compile(pattern) for pattern in bench or []], deterministic)
    except re.error as error:
        raise InputError(f"--bench {error.pattern!r} is no regular expression: {error}") from None


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def own_failures_as_errors() -> Iterator[None]:
    """Python's own exit status of 1 would read as a regression."""
    try:
        yield
    except InputError:
        raise
    except Exception:
        traceback.print_exc()
        raise InputError("nothing was measured: the gate itself failed") from None


def write(out: Path | None, files: dict[str, str]) -> None:
    if out is None:
        return
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (out / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write the report to {out}: {error.strerror}") from None
