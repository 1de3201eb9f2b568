"""Tables in LaTeX: one plain `tabular` each, which needs only booktabs."""

import re
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import zip_longest

from stepbench.reports.escaping import (
    has_markup,
    latex_fragment,
    latex_label,
    latex_text,
    line_start,
)
from stepbench.reports.layout import Number, Table
from stepbench.reports.wording import wrapped

# In points: a column of `article` with the option `twocolumn`, and its text block without it,
# less a margin for the estimate.
_COLUMN, _PAGE = 226, 340
_PADDING = 8
# In characters.
_NAME_WIDTH, _HEADING_WIDTH = 26, 18


@dataclass(frozen=True)
class LaTeX:
    """A writer of tables. The author's `labels` may hold formulas and citations.

    Each row of a table is one line of the source.
    """

    labels: Collection[str] = ()
    bare: bool = False
    longtable: bool = False

    def __call__(self, tables: list[Table]) -> str:
        return "\n\n".join(map(self._table, tables))

    def _table(self, table: Table) -> str:
        """Intervals go beside their medians, or below them if that keeps the table in a column."""
        beside, below = (self._width(table, stacked) for stacked in (False, True))
        is_wide = min(beside, below) > _COLUMN
        stacked = beside > (_PAGE if is_wide or self.longtable else _COLUMN)
        split = [
            not stacked and any(map(_detail, column)) for column in zip(*table.rows, strict=True)
        ]
        sides = "".join(
            r"r@{\enspace}l" if is_split else "r" if is_numeric else "l"
            for is_split, is_numeric in zip(split, table.numeric, strict=True)
        )
        head = [
            r"\toprule",
            _row(map(self._heading, table.header, table.numeric, split)),
            r"\midrule",
        ]
        body = []
        for at, row in enumerate(table.rows):
            if at in table.sections:
                body += [r"\midrule"] * bool(at)
                name = _stack(self._lines(table.sections[at], 2 * _NAME_WIDTH), "l")
                body.append(
                    rf"\multicolumn{{{len(split) + sum(split)}}}{{l}}{{\itshape {name}}} \\"
                )
            body.append(self._row(row, split))
        caption = re.sub(r",(?=[a-z])", r",\\allowbreak ", self._text(table.brief or table.caption))
        title = rf"\caption{{{caption}}}\label{{{table.label or _label(table.caption)}}}"
        small = r"\footnotesize\setlength{\tabcolsep}{4pt}"
        if self.longtable:
            first = [] if self.bare else [rf"{title} \\", *head, r"\endfirsthead"]
            lines = [rf"\begin{{longtable}}{{{sides}}}", *first, *head, r"\endhead", *body]
            lines += [r"\bottomrule", r"\end{longtable}"]
            around = ["{" + small], ["}"]
        else:
            lines = [rf"\begin{{tabular}}{{{sides}}}", *head, *body]
            lines += [r"\bottomrule", r"\end{tabular}"]
            kind = "table*" if is_wide else "table"
            opening = [rf"\begin{{{kind}}}[tbp]", title, rf"\smallskip\centering{small}"]
            around = opening, [rf"\end{{{kind}}}"]
        if self.bare:
            return "\n".join(lines)
        needs = rf"% Needs \usepackage{{booktabs{',longtable' * self.longtable}}}"
        facts = self._text(f"{table.caption * bool(table.brief)} {table.note}")
        comments = [f"% {line}" for line in textwrap.wrap(facts, 98, break_on_hyphens=False)]
        return "\n".join([needs, *comments, *around[0], *lines, *around[1]])

    def _row(self, row: list[str | Number], split: list[bool]) -> str:
        """Long names go on in further rows, as do intervals with no column of their own."""
        cells = []
        for cell, is_split in zip(row, split, strict=True):
            lines = self._lines(cell, _NAME_WIDTH) if isinstance(cell, str) else [_value(cell)]
            detail = list(filter(None, [_detail(cell)]))
            cells += [lines, detail] if is_split else [lines + detail]
        return "[-1.5pt] ".join(map(_row, zip_longest(*cells, fillvalue="")))

    def _heading(self, name: str, is_numeric: bool, is_split: bool) -> str:
        side = "c" if is_split else "r" if is_numeric else "l"
        text = _stack(self._lines(name, _HEADING_WIDTH), side)
        return rf"\multicolumn{{2}}{{c}}{{{text}}}" if is_split else text

    def _lines(self, name: str, width: int) -> list[str]:
        """An author's label is never broken."""
        held = [it for it in self.labels if it == name or (has_markup(it) and it in name)]
        if not held:
            return [*map(self._text, wrapped(" ".join(name.split()), width))]
        first, joint, rest = name.partition("; ")
        if joint and all(it in first for it in held):
            return [self._text(f"{first};"), *self._lines(rest, width)]
        return [self._text(name)]

    def _width(self, table: Table, stacked: bool) -> float:
        """An estimate for Computer Modern, which is wider than most fonts."""

        def of_name(name: str, most: int) -> float:
            return max(
                _points(re.sub(r"\\[a-z]+|[${}\\]", "", it)) for it in self._lines(name, most)
            )

        total = 0.0
        for heading, *column in zip(table.header, *table.rows, strict=True):
            values = (
                of_name(it, _NAME_WIDTH)
                if isinstance(it, str)
                else _points(it.text) * (1 + 0.15 * it.bold)
                for it in column
            )
            value = max(values)
            detail = 0.94 * max(_points(it.short) if isinstance(it, Number) else 0 for it in column)
            body = max(value, detail) if stacked or not detail else value + 4 + detail
            total += _PADDING + max(of_name(str(heading), _HEADING_WIDTH), body)
        return total

    def _text(self, text: str) -> str:
        formulas = sorted(filter(has_markup, self.labels), key=len, reverse=True)
        if not formulas:
            return latex_text(text)
        parts = re.split(f"({'|'.join(map(re.escape, formulas))})", text)
        escaped = ((latex_label if at % 2 else latex_fragment)(it) for at, it in enumerate(parts))
        return line_start("".join(escaped))


def as_latex(tables: list[Table]) -> str:
    return LaTeX()(tables)


def _label(caption: str) -> str:
    return "tab:" + "-".join(re.findall("[a-z0-9]+", caption.lower())[:6])


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _stack(lines: list[str], side: str) -> str:
    joined = r"\\".join(lines)
    return rf"\shortstack[{side}]{{{joined}}}" if len(lines) > 1 else joined


def _value(cell: Number) -> str:
    value = _numbers(cell.text)
    if cell.bold:
        return r"\textbf{" + r"\boldmath " * ("$" in value) + value + "}"
    return value + r"\rlap{$^\dagger$}" * cell.dagger


def _detail(cell: str | Number) -> str:
    return (
        "" if isinstance(cell, str) else cell.short and rf"{{\scriptsize {_numbers(cell.short)}}}"
    )


def _numbers(text: str) -> str:
    text = re.sub(r"(?<![^ \[])-(?![^,\]])", "--", text)
    return re.sub(r"([-<]?)(\d[\d.]*)(?:e(-?\d+))?", _number, text)


def _number(match: re.Match[str]) -> str:
    sign, digits, power = match.groups()
    if power:
        return rf"${sign}{digits}{{\cdot}}10^{{{power}}}$"
    return f"${sign}{digits}$" if sign else digits


def _points(text: str) -> float:
    narrow, wide = sum(map(text.count, ".,[]() ilt")), len(re.findall("[A-Z=<mw]", text))
    return 4.3 * len(text) - 1.8 * narrow + 2.2 * wide + 10 * len(re.findall(r"\de-?\d", text))
