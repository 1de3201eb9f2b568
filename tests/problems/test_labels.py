import numpy as np
import pandas as pd
import pytest

from stepbench import InputError
from stepbench.problems.labels import labels_as_classes


@pytest.mark.parametrize("pair", [(0, 1), (-1, 1), (1.0, 2.0), (False, True), ("no", "yes")])
@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.DataFrame, pd.Categorical])
def test_every_spelling_gives_the_same_codes(pair, kind):
    classes, codes = labels_as_classes(kind([pair[1], pair[0], pair[1]]), 3)
    assert (classes.tolist(), codes.tolist()) == (list(pair), [1, 0, 1])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1], "2 labels, but data has 3 rows"),
        (["a", "a", "a"], "one class only, 'a'"),
        ([0, np.nan, 1], "missing value at row 1"),
        (["a", "b", np.nan], "missing value at row 2"),
        (pd.Series([None, 0, 1], dtype="Int64"), "missing value at row 0"),
        ([0, 1, np.inf], "infinity"),
        ([0, "a", 1], "mix kinds"),
        (np.eye(3), "one label per sample"),
    ],
)
def test_bad_labels_are_refused_by_name(labels, cause):
    with pytest.raises(InputError, match=cause):
        labels_as_classes(labels, 3)
