"""Check the user's class labels."""

from typing import Any

import numpy as np

from stepbench.core.errors import InputError
from stepbench.core.points import Array


def labels_as_classes(labels: Any, samples: int) -> tuple[Array, Array]:
    """The distinct labels in sorted order, and each sample's index among them.

    So "no"/"yes", -1/1, 1/2 and False/True all give the codes of 0/1.
    """
    # NumPy would turn a NaN among words into the word "nan".
    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"labels must be one label per sample, not of shape {values.shape}")
    if len(values) != samples:
        raise InputError(f"there are {len(values):,} labels, but data has {samples:,} rows")
    masked = labels.mask.ravel() if np.ma.is_masked(labels) else False
    if (missing := _are_missing(values) | masked).any():
        raise InputError(f"labels has a missing value at row {missing.argmax()} (counting from 0)")
    try:
        classes, codes = np.unique(values, return_inverse=True)
    except TypeError:
        raise InputError("labels mix kinds of values, such as numbers and words") from None
    classes = np.array(classes.tolist())
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise InputError("labels hold infinity")
    if len(classes) < 2:
        raise InputError(f"labels hold one class only, {classes.tolist()[0]!r}; two are needed")
    return classes, codes.astype(np.int64)


def _are_missing(values: Array) -> Array:
    if values.dtype != object:
        return values != values
    import pandas as pd  # slow to import, and only it knows its own markers

    return pd.isna(values)
