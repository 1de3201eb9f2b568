"""The columns that name a table's rows."""

import re

import numpy as np

from stepbench.catalog.data_files.cells import MISSING, plain
from stepbench.catalog.data_files.doubts import are_ids, is_whole
from stepbench.catalog.data_files.table import Table
from stepbench.core.errors import InputError

_THING = "(sample|patient|subject|gene|row|record)"
_ID = re.compile(rf"(?i:(.*[ _.-]|{_THING})?id|unnamed: 0.*)|.*[a-z]I[Dd]")
_NAME = re.compile(rf"(?i)#|index|name|n[or]\.?|identifier|{_THING}[ _.]?(name|no\.?|number)?")
# An amount with a unit or with grouped digits is a number written wrongly, not a name.
_AMOUNT = re.compile(r"['(<>]?[-+\N{MINUS SIGN}]?[$€£]? ?\d[\d.,'\s]*([ %$€£)]*| \w{1,3})")


def take_names(table: Table, given: str | int | None, reserved: set[str], *, ask: bool) -> None:
    """Name the rows by the `given` column or the best one, and leave out other such columns."""
    if given is not None:
        table.name_rows(table.find(1, str(int(given) if given is True else given)))
    header, rows = table.titles[1], table.kept[0]
    free = [p for p in table.kept[1].tolist() if not reserved & {str(p + 1), plain(header[p])}]
    is_text = np.isnan(table.numbers[rows[:1000]]).mean(axis=0) > 0.5
    is_named = given is not None or not (table.titles[0][rows[0]] or "0").isdigit()
    words: list[int] = []
    counters: list[int] = []
    for index, place in enumerate(free):
        is_id, is_first = bool(_ID.fullmatch(header[place])), index == len(words + counters)
        is_corner = index == 0 and not header[place] and header.any()
        is_headed = is_id or is_corner or _NAME.fullmatch(header[place])
        if is_text[place] and (is_headed or not (is_named or words)):
            texts = table.texts(1, place, rows[:1000])
            words += [place] * _are_names(list(set(texts)) if is_headed else texts)
        elif (is_headed or is_first) and is_whole(values := table.numbers[rows, place]):
            is_distinct = len(np.unique(values)) == len(values) > 1
            if is_distinct and (is_corner or (is_headed and (np.diff(values) == 1).all())):
                counters.append(place)
            elif not ask:  # the features are known by name, so this column is not data
                is_odd = place == 0 and is_distinct and are_ids(values, np.empty((0, 0)))
                counters += [place] * bool(header.any() and (is_headed or is_odd))
            elif given is None:
                others = table.numbers[np.ix_(rows[:1000], free[index + 1 :][:200])]
                is_odd = is_first and is_distinct and are_ids(values, others)
                if is_odd or (is_id and (is_distinct or plain(header[place]) != "id")):
                    title = table.title(1, place)
                    raise InputError(
                        f"column {title} may hold ids, not data; if so, set names={title} or "
                        f"ignore={title}, and if it is data, set names=COLUMN or names=none"
                    )
    for rank, place in enumerate(words + counters[::-1]):
        if rank or is_named:
            table.take(1, place, "ignored the ids in")
        else:
            table.name_rows(place)


def _are_names(texts: list[str]) -> bool:
    """Mostly words, and nearly all different."""
    words = [text for text in texts if plain(text) not in MISSING and not _AMOUNT.fullmatch(text)]
    return len(words) > len(texts) / 2 and len(set(words)) > 0.9 * len(words)
