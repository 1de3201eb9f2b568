"""Tables with a form of their own: workbooks, GCT, tensors' coordinates and graphs' edges."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from msgspec.structs import replace
from pandas.api.types import is_number

from stepbench.catalog.data_files.cells import NUMBER, decimal_mark, find_name, plain
from stepbench.catalog.data_files.doubts import is_whole
from stepbench.catalog.data_files.head import COMMENT, Head, find_head, framed, trimmed
from stepbench.catalog.data_files.layout import Layout
from stepbench.catalog.data_files.paths import open_text
from stepbench.catalog.data_files.table import Table
from stepbench.catalog.data_files.text import first_lines, read_text, separator_of, split
from stepbench.core.errors import InputError

# Not a spreadsheet's error, such as #N/A.
_EDGE_COMMENT = re.compile(r"\s*(%|#(?!N/A|[A-Z/0]+[!?]))")


def _sheet(file: Path, layout: Layout) -> Any:
    """The cells of the sheet that `sheet` names, or of the only one with numbers."""
    import python_calamine  # noqa: F401 (so that its absence is named)

    with pd.ExcelFile(file, engine="calamine") as book:
        names = book.sheet_names
        if wanted := layout.sheet or layout.variable:
            names = [names[find_name(str(wanted), dict(enumerate(names)), "sheet")]]
        sheets = pd.read_excel(
            book, names, header=None, dtype=object, keep_default_na=False, na_values=[""]
        )
    filled = [name for name in names if not sheets[name].empty]
    numeric = [n for n in filled if any(map(is_number, sheets[n].head(200).stack().dropna()))]
    if len(choices := numeric or filled or names[:1]) > 1:
        raise InputError(f"choose the data with sheet=NAME, among {', '.join(choices)}")
    return sheets[choices[0]]


def read_workbook(file: Path, layout: Layout, named: set[str]) -> Table:
    sheet = _sheet(file, layout)
    top = sheet.iloc[:200].to_numpy(object, na_value="")
    head = find_head([trimmed(map(str, row)) for row in top], layout, named)
    body = sheet.iloc[head.skip :].reset_index(drop=True).infer_objects()
    typed = body.iloc[:200].select_dtypes(exclude="number").to_numpy()
    texts = ([cell for cell in row if isinstance(cell, str)] for row in typed)
    return framed(body, head, layout.decimal or decimal_mark(texts, ";"), layout)


def read_gct(file: Path, layout: Layout, missing: bool | None) -> Table:
    """Versions 1.2 and 1.3. The second line counts the data, and then the annotations."""
    with open_text(file, layout.encoding) as text:
        separator = separator_of(list(islice(text, 2, 4)), layout)
        text.seek(0)
        rows = split(text, separator)
        version, counts, header = (next(rows, []) for _ in range(3))
        if version not in (["#1.2"], ["#1.3"]) or not "".join(counts).isdigit() or len(counts) < 2:
            raise InputError("a GCT file begins with #1.2 or #1.3, and then with its size")
        genes, samples, described, annotated = [*map(int, counts), 1, 0][:4]
        above, body = list(islice(rows, annotated)), list(filter(None, islice(rows, 12)))
    head = Head(header, 3 + annotated, body or [header], [], above)
    table = read_text(file, layout, set(), missing, head)
    table.name_rows(0)
    table.kept[1] = table.kept[1][table.kept[1] > described]
    if (found := tuple(map(len, table.kept))) != (genes, samples):
        raise InputError(
            f"it announces {genes} x {samples} values, but has {found[0]} x {found[1]}"
        )
    return table


def annotation(table: Table, name: str) -> list[str] | None:
    """Each column's entry in the annotation of that name, or in GEO's `name: entry`."""
    wanted, found = plain(name).lstrip("!"), []
    for row in table.annotations:
        cells = [row[place] if place < len(row) else "" for place in table.kept[1]]
        if plain(row[0]).lstrip("!") == wanted:
            found.append(cells)
        elif all(plain(cell).startswith(f"{wanted}:") for cell in cells):
            found.append([cell.partition(":")[2] for cell in cells])
    if len(found) > 1:
        raise InputError(f"{len(found)} lines are named {name!r}; name what precedes the colon")
    return found[0] if found else None


def read_tns(file: Path, layout: Layout) -> Any:
    """FROSTT's lines of indices and a value. Indices count from 1, or from 0 if one is 0."""
    with open_text(file, layout.encoding) as text:
        lines = [line for line in first_lines(text) if not COMMENT.match(line)]
    has_header = any(re.search("[a-df-zA-DF-Z]", line) for line in lines[:-1])
    has_commas = separator_of(lines, layout) != "," and any("," in line for line in lines[-10:])
    layout = replace(
        layout,
        header=layout.header if has_header or layout.header else False,
        decimal=layout.decimal or (None if has_commas else "point"),
    )
    table = read_text(file, layout, set(), None)
    numbers = table.matrix(1, table.kept[1], None)
    indices = numbers[:, :-1].T
    if len(indices) < 2 or not is_whole(indices) or indices.min() < 0 or indices.max() > 2**53:
        raise InputError("each line must hold two or more whole indices, from 1, and then a value")
    coordinates = indices.astype(np.int64) - int(indices.min() > 0)
    return scipy.sparse.coo_array((numbers[:, -1].copy(), tuple(coordinates)))


def read_edges(file: Path, layout: Layout) -> Any:
    """An undirected graph, from lines of two nodes. What follows them, as a weight, is ignored."""
    import networkx as nx

    with open_text(file, layout.encoding) as text:
        lines = [line.partition("{")[0] for line in text if not _EDGE_COMMENT.match(line)]
    separator = separator_of(first_lines(lines), layout, phrases=False)
    rows = [row for row in split(lines, separator) if row]
    # Words that never recur are a title or a header: as an edge, they would be cut off.
    counts = Counter(node for row in rows for node in row[:2])
    while rows and all(counts[n] == 1 and not NUMBER.fullmatch(n) for n in rows[0][:2]):
        del rows[0]
    numbers = {n: float(n.replace(",", ".")) for n in counts if NUMBER.fullmatch(n)}
    nodes: dict[str, Any] = {n: n for n in counts if n}
    if len(numbers) > len(counts) / 2:
        nodes = {n: int(n if n.isdigit() else v) for n, v in numbers.items() if v.is_integer()}
    for row in rows:
        if not (2 <= len(row) <= 4 and row[0] in nodes and row[1] in nodes):
            raise InputError(
                f"{separator.join(row[:5])!r} is no edge; write two nodes on each line, all whole "
                "numbers or all names, or save a transition matrix as .npy or .mtx"
            )
    if not rows:
        raise InputError("it has no edges")
    return nx.Graph([(nodes[row[0]], nodes[row[1]]) for row in rows])
