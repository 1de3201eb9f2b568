"""One schema, whatever the runs did, and the documentation of what reads it."""

import doctest
import inspect
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stepbench as sb
from stepbench.results.runs import Runs
from stepbench.results.schema import SCHEMA


@dataclass(frozen=True)
class Bowl(sb.Problem):
    def start(self, rng):
        return np.ones(2)

    def objective(self, x):
        return x @ x

    def gradient(self, x):
        return 2 * x

    def measure(self, x):
        return super().measure(x) | {"positive": int(x[0] > 0), "target": 7.0}


def test_own_measures_are_further_floats_and_displace_no_column(tmp_path):
    results = sb.run(Bowl(), ["hals", "pgd"], seeds=1, iterations=2, out=tmp_path)
    assert list(results.runs.status) == ["skipped", "budget"]
    assert list(results.runs.target) == [Bowl().target] * 2
    (file,) = tmp_path.glob("*.parquet")
    stored = pq.read_schema(file)
    assert set(stored.names) == {*SCHEMA.names, "positive"}
    assert stored.field("positive").type == pa.float64()
    assert all(stored.field(field.name) == field for field in SCHEMA if field.name != "trace")


_run_once = cache(
    lambda problem, solvers, run=sb.run, **settings: run(problem, solvers, **settings)
)


@pytest.mark.parametrize("name", [name for name in vars(Runs) if not name.startswith("_")])
def test_each_member_is_documented_and_its_example_runs(name, monkeypatch):
    def run(problem, solvers, **settings):
        return _run_once(problem, tuple(np.atleast_1d(solvers).tolist()), **settings)

    monkeypatch.setattr(sb, "run", run, raising=False)
    text = inspect.getdoc(getattr(Runs, name))
    assert "Returns\n-------" in text
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert (failed, tried > 0) == (0, True)
