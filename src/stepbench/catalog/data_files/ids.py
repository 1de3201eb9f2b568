"""The columns that name a table's rows."""

import re

import numpy as np

from stepbench.catalog.data_files.rules import MISSING, counts_up, is_whole, plain
from stepbench.catalog.data_files.table import Table, find_name
from stepbench.core.errors import InputError
from stepbench.core.points import Array

_THINGS = "(sample|patient|subject|gene|row|record)"
_ID = re.compile(rf"unnamed: 0(\.\d)?|(.*[ _.-]|{_THINGS})?id")
_COUNTER = re.compile(rf"#|index|name|n[or]\.?|identifier|{_THINGS}[ _.]?(name|no\.?|number)?")
# An amount with a unit or with grouped digits is a number written wrongly, not a name.
_AMOUNT = re.compile(r"['(<>]?[-+\N{MINUS SIGN}]?[$€£]? ?\d[\d.,'\s]*([ %$€£)]*| \w{1,3})")


def take_names(table: Table, given: str | int | None, reserved: set[str], *, ask: bool) -> None:
    """Name the rows by the `given` column or the first of names, and drop any other such."""
    columns, has_header = table.kept[1], bool(table.names(1))
    if given is not None:
        table.kept[0] = dict.fromkeys(table.kept[0], "")  # in place of an index
        table.name_rows(find_name(str(int(given) if given is True else given), columns, "column"))
    free = [p for p, name in columns.items() if not reserved & {str(p + 1), plain(name)}]
    rows, numeric, is_first = np.fromiter(table.kept[0], int), [], True
    for index, place in enumerate(free):
        name = plain(columns[place])
        is_id = bool(_ID.fullmatch(name) if name else has_header and index == 0)
        is_counter = bool(_COUNTER.fullmatch(name))
        if not (place in table.words or is_first or is_counter or name.endswith("id")):
            continue
        values = table.numbers[rows, place]
        is_distinct = is_whole(values) and len(np.unique(values)) == len(values) > 1
        if place in table.words and np.isnan(values).mean() > 0.5:
            texts = table.texts(1, place, rows[:1000].tolist())
            if is_id or is_counter:
                texts = list(set(texts))  # so headed, names may repeat
            if _are_names(texts) and (is_id or is_counter or not table.names(0)):
                if given is None and table.kept[0][rows[0]].isdigit():  # a frame's row numbers
                    table.kept[0] = dict.fromkeys(table.kept[0], "")
                table.name_rows(place)
        elif is_distinct and (is_id or (is_counter and (np.diff(values) == 1).all())):
            numeric.append(place)
        else:
            is_worded = is_id and name != "id" and is_whole(values)
            is_worded |= is_distinct and columns[place].endswith(("Id", "ID"))
            is_odd = is_first and is_distinct and _is_odd(values, table, free[index + 1 :][:200])
            if ask and given is None and (is_worded or is_odd):
                title = table.title(1, place)
                raise InputError(
                    f"column {title} may hold ids, not data; if so, set names={title} or "
                    f"ignore={title}, and if it is data, set names=COLUMN or names=none"
                )
            is_first = False
    for place in reversed(numeric):  # words name better, and an id better than a counter before it
        table.name_rows(place)


def _are_names(texts: list[str]) -> bool:
    """Mostly words, and nearly all different."""
    words = [text for text in texts if plain(text) not in MISSING and not _AMOUNT.fullmatch(text)]
    return len(words) > len(texts) / 2 and len(set(words)) > 0.9 * len(words)


def _is_odd(values: Array, table: Table, others: list[int]) -> bool:
    """Of distinct whole numbers: whether they count up, or no other column is of their kind."""
    size = np.median(abs(values))
    has_peer = any(
        is_whole(other)
        and len(np.unique(other)) > 0.7 * len(other)
        and size / 10 <= np.median(abs(other)) <= size * 10
        for other in table.numbers[np.ix_(list(table.kept[0])[:1000], others)].T
    )
    return counts_up(values) or (len(values) >= (5 if values.min() >= 100 else 10) and not has_peer)
