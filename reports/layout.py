"""A table as plain data, and as Markdown and HTML."""

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from stepbench.reports.escaping import markdown_text

if TYPE_CHECKING:
    from jinja2 import Environment


class Number(NamedTuple):
    """A cell that stepbench wrote, unlike a name, so it needs no escaping.

    `order` is its place when the column is sorted, best first. `bold` marks the best, and
    `dagger` one that is not shown to be worse.
    """

    text: str
    order: float = math.inf
    detail: str = ""
    bold: bool = False
    dagger: bool = False


@dataclass(frozen=True)
class Table:
    """`note` continues the caption. Neighbours that share one may show it once."""

    caption: str
    header: list[str]
    rows: list[list[str | Number]]
    note: str = ""

    @property
    def numeric(self) -> list[bool]:
        return [isinstance(cell, Number) for cell in self.rows[0]]


def figures(value: float, digits: int = 3) -> str:
    """A number to three significant figures, though counts below a million stay exact."""
    if math.isnan(value):
        return "unknown"
    if math.isinf(value):
        return "-"
    if 10 ** (digits - 1) <= abs(value) < 1e6 or (value == round(value) and abs(value) < 1e6):
        return f"{value:.0f}"
    text = f"{value:#.{digits}g}".removesuffix(".")
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def as_markdown(tables: list[Table]) -> str:
    parts = []
    for table, following in zip(tables, [*tables[1:], None], strict=True):
        parts += [markdown_text(table.caption), _pipe_table(table)]
        if table.note and (following is None or following.note != table.note):
            parts.append(markdown_text(table.note))
    return "\n\n".join(parts)


def _pipe_table(table: Table) -> str:
    # Padded here, since tabulate is too slow for a hundred thousand rows.
    lines = [[*map(markdown_text, table.header)], *([*map(_markdown_cell, r)] for r in table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _markdown_cell(cell: str | Number) -> str:
    if isinstance(cell, str):
        return markdown_text(cell)
    value = f"**{cell.text}**" if cell.bold else cell.text + "†" * cell.dagger
    return f"{value} {cell.detail}".rstrip()


@cache
def templates() -> "Environment":
    from jinja2 import Environment, PackageLoader

    loader = PackageLoader("stepbench.reports")
    return Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def as_html(tables: list[Table]) -> str:
    return templates().get_template("tables.html").render(tables=tables).strip()
