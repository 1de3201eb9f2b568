"""Tables as LaTeX floats that need only booktabs, and fit the text block of `article`."""

import re
from collections.abc import Iterable, Iterator, Sequence

from stepbench.reports.escaping import latex_text
from stepbench.reports.layout import Number, Table

# In characters and lines of \footnotesize.
_PAGE_WIDTH, _PAGE_LINES = 78, 40
_NAME_WIDTH, _HEADING_WIDTH, _PADDING = 26, 13, 2
# LaTeX holds back only so many floats.
_FLOATS_PER_FLUSH = 10


def as_latex(tables: list[Table]) -> str:
    floats = [text for table in tables for text in _floats(table)]
    for at in range(_FLOATS_PER_FLUSH, len(floats), _FLOATS_PER_FLUSH):
        floats[at] = f"\\clearpage\n{floats[at]}"
    return "% Needs \\usepackage{booktabs}\n" + "\n\n".join(floats)


def _floats(table: Table) -> Iterator[str]:
    """Panels share a float while they fit a page, and then continue in the next."""
    caption = latex_text(f"{table.caption} {table.note}")
    room = max(_PAGE_LINES - len(caption) // 60, 10)
    caption = re.sub(r",(?=[a-z])", r",\\allowbreak ", caption)  # within long specs
    panels, heights = zip(*_panels(table, room), strict=True)
    for span in _runs_within(heights, room):
        yield "\n".join(
            [
                r"\begin{table}[htbp]",
                rf"\caption[]{{{caption}}}\smallskip",
                r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
                "\\par\\medskip\n".join(panels[at] for at in span),
                r"\end{table}",
            ]
        )
        caption = "Continued."


def _panels(table: Table, room: int) -> Iterator[tuple[str, int]]:
    """Parts of the table that each repeat its first column, with their heights in lines."""
    sides = ["r" if numeric else "l" for numeric in table.numeric]
    header = [_wrap(name, _HEADING_WIDTH) for name in table.header]
    body = [[_lines(cell) for cell in row] for row in table.rows]
    widths = [
        _PADDING + max(_width(line) for cell in column for line in cell)
        for column in zip(header, *body, strict=True)
    ]
    above = max(map(len, header)) + 2
    for span in _runs_within(widths[1:], _PAGE_WIDTH - widths[0]):
        columns = [0, *(1 + at for at in span)]
        head = [_stack(map(latex_text, header[at]), sides[at], "b") for at in columns]
        heights = [max(len(row[at]) for at in columns) for row in body]
        for rows in _runs_within(heights, room - above):
            cells = [[_cell(table.rows[row][at], body[row][at]) for at in columns] for row in rows]
            lines = [
                rf"\begin{{tabular}}{{{''.join(sides[at] for at in columns)}}}",
                r"\toprule",
                " & ".join(head) + r" \\",
                r"\midrule",
                *(" & ".join(row) + r" \\" for row in cells),
                r"\bottomrule",
                r"\end{tabular}",
            ]
            yield "\n".join(lines), above + sum(heights[row] for row in rows)


def _width(line: str) -> int:
    """In characters. Punctuation is narrow, and a power of ten is wider than its source."""
    return len(line) - sum(map(line.count, ".,[]() ")) // 2 + 2 * line.count("e-")


def _runs_within(sizes: Sequence[int], room: int) -> Iterator[range]:
    """Consecutive items that fit the room together, and at least one at a time."""
    start, used = 0, 0
    for at, size in enumerate(sizes):
        if used and used + size > room:
            yield range(start, at)
            start, used = at, 0
        used += size
    yield range(start, len(sizes))


def _wrap(text: str, width: int) -> list[str]:
    """Lines that end at a space or at a spec's punctuation, if they can."""
    lines = [""]
    for word in re.findall(r"[^ ,\[-]{1,24}[ ,-]?|\[[^ ,]{0,24},?|.", " ".join(text.split())):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return lines


def _lines(cell: str | Number) -> list[str]:
    if isinstance(cell, str):
        return _wrap(cell, _NAME_WIDTH)
    return [cell.text, *filter(None, re.split(r" (?=\()", cell.detail))]


def _cell(cell: str | Number, lines: list[str]) -> str:
    if isinstance(cell, str):
        return _stack(map(latex_text, lines), "l", "t")
    value, *details = map(_numbers, lines)
    value = rf"\textbf{{\boldmath {value}}}" if cell.bold else value
    value += r"\rlap{$^\dagger$}" * cell.dagger
    return _stack([value, *(rf"{{\scriptsize {detail}}}" for detail in details)], "r", "t")


def _stack(lines: Iterable[str], side: str, anchor: str) -> str:
    first, *others = lines
    if not others:
        return first
    joined = r"\\".join([first, *others])
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{joined}\end{{tabular}}"


def _numbers(text: str) -> str:
    return "--" if text == "-" else re.sub(r"([-<]?)(inf\b|\d[\d.]*)(?:e(-?\d+))?", _number, text)


def _number(match: re.Match[str]) -> str:
    sign, digits, power = match.groups()
    if digits == "inf":
        return rf"${sign}\infty$"
    if power:
        return rf"${sign}{digits}{{\cdot}}10^{{{power}}}$"
    return f"${sign}{digits}$" if sign else digits
