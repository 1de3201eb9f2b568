"""The ways in which stepbench says no."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A wrong call or bad input. The command line prints the message and exits with 2.

    Parameters
    ----------
    message : str
        What is wrong, in terms of what the user gave.

    Examples
    --------
    >>> import stepbench as sb
    >>> try:
    ...     sb.solver("halz")
    ... except sb.InputError as error:
    ...     print(error)
    unknown solver 'halz'; did you mean 'hals'?
    """


class Absent(InputError):
    """What was asked for is not here at all, as opposed to being here and broken."""


class Unsupported(Exception):
    """The solver does not apply to the problem. Raising it ends the run as `skipped`.

    Parameters
    ----------
    message : str
        Why, as it reads after the solver's name.

    Examples
    --------
    >>> import stepbench as sb
    >>> def picky(problem, x, rng):
    ...     raise sb.Unsupported("needs a convex problem")
    >>> run = sb.solve("rosenbrock", picky)
    >>> run.status, run.message
    ('skipped', 'picky needs a convex problem')
    """


class MissingOperation(Unsupported, AttributeError):
    """The problem lacks a capability. It is an AttributeError so that `hasattr` can probe."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> Absent:
    """The error for a misspelt name, with the nearest known one."""
    choices = sorted(known)
    if nearest := get_close_matches(str(name).lower(), choices, n=1):
        return Absent(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    listing = f"choose from {', '.join(choices)}" if choices else "there are none"
    return Absent(f"unknown {what} {name!r}; {listing}")


def explain(error: BaseException) -> str:
    """An exception from the user's code on one line, with the place where it was raised."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames[1:] if "site-packages" not in frame.filename]
    frame = (own or frames)[-1]
    place = "" if frame.filename.startswith("<") else f" ({frame.filename}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"
