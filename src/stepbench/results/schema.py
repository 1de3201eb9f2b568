"""The Arrow schema of stored runs, and tables that follow it."""

import json
import math
from collections.abc import Iterable
from typing import Any, get_type_hints

import pyarrow as pa

from stepbench.core.specs import parse_spec
from stepbench.core.status import KINDS, MEASURES
from stepbench.results.record import Record

_FLOAT = pa.float64()
_TYPES: dict[Any, Any] = {
    int: pa.int64(),
    float: _FLOAT,
    bool: pa.bool_(),
    list[str]: pa.list_(pa.string()),
}
_MEASURED = [(name, _FLOAT) for name in ("seconds", *MEASURES, *KINDS)]
#: A problem's own measures and kinds of call are further floats, here and in `trace`.
SCHEMA = pa.schema(
    [
        *(
            (name, _TYPES.get(kind, pa.string()))
            for name, kind in get_type_hints(Record).items()
            if name != "trace"
        ),
        ("iterations", _FLOAT),
        *_MEASURED,
        ("trace", pa.list_(pa.struct([("iteration", pa.int64()), *_MEASURED]))),
    ]
)
_CHECKPOINT = SCHEMA.field("trace").type.value_type


def to_table(records: Iterable[Record]) -> pa.Table:
    """A row for each record. One that left no trace has NaN for every measure and count."""
    rows, extras = [], dict[str, Any]()
    for record in records:
        last = record["trace"][-1] if record["trace"] else {}
        extras |= {name: _FLOAT for name in last if _CHECKPOINT.get_field_index(name) < 0}
        rows.append(last | {"iterations": last.get("iteration", math.nan)} | record)
    trace = pa.field("trace", pa.list_(pa.struct([*_CHECKPOINT, *extras.items()])))
    own = [(name, _FLOAT) for name in extras if SCHEMA.get_field_index(name) < 0]
    return pa.Table.from_pylist(rows, pa.schema([*list(SCHEMA)[:-1], *own, trace]))


def stack(tables: list[pa.Table]) -> pa.Table:
    """Rows in order, with null where one lacks a column."""
    return pa.concat_tables([_NO_RUNS, *tables], promote_options="permissive")


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """The table with these columns replaced or added."""
    given = {name: pa.array(values, _type_of(name)) for name, values in columns.items()}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | given)


def _type_of(name: str) -> Any:
    return SCHEMA.field(name).type if name in SCHEMA.names else None


def completed(table: pa.Table) -> pa.Table:
    """Runs of an earlier format, with what their other columns tell of those that they lack."""
    if "family" in table.column_names and not table["family"].null_count:
        return table
    kinds = [kind for kind in KINDS if kind in table.column_names]
    rows = stack([table]).select(["problem", "problem_options", "family", "kinds"]).to_pylist()
    for row in (row for row in rows if row["family"] is None):
        row["family"], named = _read_name(row["problem"])
        options = named | json.loads(row["problem_options"])
        row["problem_options"] = json.dumps(options, sort_keys=True)
        row["kinds"] = row["kinds"] or kinds
    return with_columns(table, **{name: [row[name] for row in rows] for name in rows[0]})


def _read_name(name: str) -> tuple[str, dict[str, str]]:
    """Format 1 kept a problem's family, and its options that are arrays, only in its name."""
    try:
        family, (options, *_) = parse_spec(name)
    except ValueError:  # a label may be any text
        return name, {}
    return family, {key: value for key, value in options.items() if isinstance(value, str)}


_NO_RUNS = SCHEMA.empty_table()
