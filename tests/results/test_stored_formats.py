"""Results that a released stepbench stored must open whole. Never rewrite these folders."""

from pathlib import Path

import numpy as np
import pytest

import stepbench as sb
from stepbench.results.store import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_opens_whole(version):
    results = sb.load(Path(__file__).parents[1] / "stored" / f"format-{version}")
    assert list(results.runs.status) == ["budget", "skipped"]
    assert list(results.traces.iteration) == [0, 1, 2, 3]
    W, H = results.point("tiny", "hals", 0)
    assert np.allclose((W @ H).loc[["a", "b"], ["x", "y", "z"]], [[2, 4, 0], [5, 10, 0]])
    assert "hals" in results.table()
