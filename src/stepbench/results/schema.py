"""The Arrow schema of stored runs, and tables that follow it."""

import math
from collections.abc import Iterable
from typing import Any, get_type_hints

import numpy as np
import pyarrow as pa

from stepbench.core.status import KINDS, MEASURES
from stepbench.results.packed_trace import PackedTrace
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
        (
            "trace",
            pa.list_(pa.struct([("iteration", pa.int64()), *_MEASURED, ("on_grid", _FLOAT)])),
        ),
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
    checkpoint = pa.struct([*_CHECKPOINT, *extras.items()])
    own = [(name, _FLOAT) for name in extras if SCHEMA.get_field_index(name) < 0]
    table = pa.Table.from_pylist(rows, pa.schema([*list(SCHEMA)[:-1], *own]))
    return table.append_column("trace", _traces([row["trace"] for row in rows], checkpoint))


def _traces(traces: list[Any], checkpoint: pa.StructType) -> pa.Array:
    """Those of one batch have the same names, and go in a column at a time."""
    if not traces or not all(isinstance(trace, PackedTrace) for trace in traces):
        return pa.array(map(list, traces), pa.list_(checkpoint))
    ends = np.cumsum([0, *map(len, traces)])
    values = np.empty((len(traces[0].names), ends[-1]))
    np.concatenate([trace.values.T for trace in traces], axis=1, out=values)
    found = dict(zip(traces[0].names, values, strict=True))
    nulls = pa.nulls(values.shape[1])
    columns = [pa.array(found.get(field.name, nulls)).cast(field.type) for field in checkpoint]
    return pa.ListArray.from_arrays(ends, pa.StructArray.from_arrays(columns, type=checkpoint))


def stack(tables: list[pa.Table]) -> pa.Table:
    """Rows in order, with null where one lacks a column."""
    return pa.concat_tables([_NO_RUNS, *tables], promote_options="permissive")


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """The table with these columns replaced or added."""
    given = {name: pa.array(values, _type_of(name)) for name, values in columns.items()}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | given)


def _type_of(name: str) -> Any:
    return SCHEMA.field(name).type if name in SCHEMA.names else None


_NO_RUNS = pa.Table.from_batches([], SCHEMA)  # `empty_table` would import pandas
