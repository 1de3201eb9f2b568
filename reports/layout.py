"""A table as plain data, and as Markdown and HTML."""

import math
from dataclasses import dataclass, field, replace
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
    #: The `detail` less what a paper leaves out, where that differs.
    brief: str | None = None

    @property
    def short(self) -> str:
        return self.detail if self.brief is None else self.brief


@dataclass(frozen=True)
class Table:
    """`note` continues the caption. Neighbours that share one may show it once.

    In LaTeX, `brief` stands for both, and `label` is the key to refer to it by. `sections` has
    headings, each by the index of the row below it.
    """

    caption: str
    header: list[str]
    rows: list[list[str | Number]]
    note: str = ""
    brief: str = ""
    label: str = ""
    sections: dict[int, str] = field(default_factory=dict)

    @property
    def numeric(self) -> list[bool]:
        return [
            any(isinstance(it, Number) for it in column) for column in zip(*self.rows, strict=True)
        ]

    def transposed(self, corner: str = "") -> "Table":
        """The first column as the header, in which `corner` names what the rows now are."""
        first, *rows = map(list, zip(self.header, *self.rows, strict=True))
        return replace(self, header=[corner, *map(str, first[1:])], rows=rows)

    def sectioned(self) -> "Table":
        """The first column as the headings of sections."""
        names = [str(row[0]) for row in self.rows]
        sections = {at: it for at, it in enumerate(names) if not at or it != names[at - 1]}
        rows = [row[1:] for row in self.rows]
        return replace(self, header=self.header[1:], rows=rows, sections=sections)


def merged(tables: dict[str, Table]) -> Table:
    """One table with a section for each of these, and all their columns."""
    parts = list(tables.values())
    header = list(dict.fromkeys(name for table in parts for name in table.header))
    rows: list[list[str | Number]] = []
    sections = {}
    for name, table in tables.items():
        sections[len(rows)] = name
        cells = (dict(zip(table.header, row, strict=True)) for row in table.rows)
        rows += [[own.get(column, "") for column in header] for own in cells]
    caption = " ".join(table.caption for table in parts)
    return Table(caption, header, rows, parts[0].note, sections=sections)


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
    return "\n\n".join(filter(None, parts))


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
