from typing import Annotated

import typer

from stepbench.core.errors import unknown_name

_KINDS = ("problems", "solvers", "suites")


def command(
    kind: Annotated[str | None, typer.Argument(help="problems, solvers or suites")] = None,
) -> None:
    """List the problems, solvers and suites, with their options."""
    if kind not in (*_KINDS, None):
        raise unknown_name("listing", str(kind), _KINDS)
    for shown in [kind] if kind else _KINDS:
        print(f"{shown.capitalize()}:")
        for name, summary in _entries(shown).items():
            print(f"  {name}\n      {summary}")


def _entries(kind: str) -> dict[str, str]:
    if kind == "suites":
        from stepbench.catalog.suites import BUILT_IN, get_suite

        return {name: get_suite(name).summary for name in BUILT_IN}
    from stepbench.catalog import names as catalog

    singular = kind.removesuffix("s")
    return dict(catalog.describe(singular, name) for name in catalog.registry(singular))
