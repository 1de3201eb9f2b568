"""Users' DataFrames, handled without importing pandas."""

from typing import Any


def is_frame(data: Any) -> bool:
    """Whether it is a pandas DataFrame."""
    return hasattr(data, "iloc") and hasattr(data, "columns")


def as_frame(data: Any) -> Any:
    """A table of Arrow, Polars or the like as a DataFrame, so that its names count."""
    if is_frame(data) or not (hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns")):
        return data
    import pyarrow as pa

    return pa.table(data).to_pandas()


def in_order_of(frame: Any, values: Any) -> Any:
    """Labels or covariates that name the frame's rows in another order, put in its order."""
    is_indexed = hasattr(values, "loc") and values.index.is_unique and len(values) == len(frame)
    return (
        values.loc[frame.index] if is_indexed and set(values.index) == set(frame.index) else values
    )
