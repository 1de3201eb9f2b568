"""What a problem measures, a solver logs and a user asks for is a metric like any other."""

import io
import json
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import stepbench as sb
from tests.reports.fabricated import results_of, run, save


@dataclass(frozen=True)
class Bowl(sb.Problem):
    better: ClassVar = {"closeness": "higher"}

    def start(self, rng):
        return np.ones(2)

    def objective(self, x):
        return x @ x / 2

    def gradient(self, x):
        return x

    def measure(self, x):
        return super().measure(x) | {"closeness": 1 - abs(x[0]), "height": x[1]}


def descend(problem, x, rng, step=0.5):
    for count in range(1, 10**6):
        x = x - step * problem.gradient(x)
        problem.log(sweeps=3 * count)
        yield x


def first(problem, x):
    return x[0]


FAST, SLOW = sb.solver(descend, label="fast"), sb.solver(descend, step=0.25, label="slow")
BOWL, SMALL = Bowl(optimum=0.0), {"seeds": 1, "iterations": 4}


def cells(results, metric, target=None):
    return pd.read_csv(io.StringIO(results.table(metric, target, "csv"))).set_index("solver")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("own")
    sb.run(BOWL, [FAST, SLOW], metrics={"first": first}, out=out, **SMALL)
    return out


@pytest.mark.parametrize(
    ("metric", "values", "best"),
    [
        ("first", [0.5**4, 0.75**4], [True, False]),
        ("height", [0.5**4, 0.75**4], [True, False]),
        ("closeness", [1 - 0.5**4, 1 - 0.75**4], [True, False]),
        ("sweeps", [12, 12], [True, True]),
    ],
)
def test_each_kind_makes_a_table_and_a_curve(folder, metric, values, best):
    results = sb.load(folder)
    found = cells(results, metric)
    assert (list(found["median"]), list(found.best)) == (values, best)
    assert list(results.curves(y=metric).groupby("solver")["median"].last()) == values


def test_a_target_follows_the_direction_and_a_rising_log_is_a_cost(folder):
    results = sb.load(folder)
    for target in ("closeness=0.5", "first=0.5"):
        assert list(cells(results, "iterations", target)["median"]) == [1, 3]
    assert list(results.curves(x="sweeps").cost[:3]) == [0, 3, 6]
    with pytest.raises(sb.InputError, match="x must be a cost"):
        results.curves(x="height")


def test_the_overview_shows_what_was_asked_for_or_has_a_direction(folder):
    table = sb.load(folder).table()
    assert [f"final {it}" in table for it in ("first", "closeness", "height")] == [1, 1, 0]


def test_a_direction_reuses_the_runs_and_an_edited_metric_does_not(tmp_path, capsys):
    sb.run(BOWL, [FAST, SLOW], metrics={"m": first}, out=tmp_path, **SMALL)
    sb.run(BOWL, FAST, metrics={"m": first}, better={"m": "higher"}, out=tmp_path, **SMALL)
    assert "Reused 1 of 1" in capsys.readouterr().err
    assert list(cells(sb.load(tmp_path), "m").best) == [False, True]
    sb.run(BOWL, FAST, metrics={"m": lambda problem, x: 7}, out=tmp_path, **SMALL)
    results = sb.load(tmp_path)
    np.testing.assert_array_equal(cells(results, "m")["median"], [7, math.nan])
    assert results.select(solvers="slow").traces.m.isna().all()


@pytest.mark.parametrize(("way", "step"), [("lower", "0.5"), ("higher", "0.125")])
def test_tuning_follows_the_metric(way, step):
    grid = f"{__file__}:descend[step=[0.125,0.5]]"
    tuned = sb.run(BOWL, grid, metrics={"m": first}, better={"m": way}, tune="m", **SMALL)
    assert json.loads(tuned.runs.tuned[0]).items() >= {"step": step, "for": "m"}.items()


def test_a_metric_is_not_counted_and_cannot_harm_the_run():
    def rude(problem, x):
        problem.gradient(x)
        x[:] = 1 / (x[0].item() - 0.25)
        return x[0]

    run = sb.solve(BOWL, descend, iterations=3, metrics={"rude": rude})
    assert (run.status, list(run.point), run.trace.gradients[3]) == ("budget", [0.125] * 2, 3)
    np.testing.assert_array_equal(run.trace.rude, [1 / 0.75, 4, math.nan, -8])
    assert "the metric rude failed: ZeroDivisionError" in run.message


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ({"gap": first}, "try own_gap"),
        ({"height": first}, "try own_height"),
        ({"a b": first}, "letters, digits"),
        ({"m": lambda x: 1}, "must give a number"),
        ({"m": lambda problem, x: x}, "must give a number"),
        ([first], "maps names to functions"),
    ],
)
def test_a_wrong_metric_is_refused_at_once(metrics, message):
    with pytest.raises(sb.InputError, match=message):
        sb.solve(BOWL, descend, metrics=metrics)


def test_a_score_ranks_by_its_values_and_problems_may_not_disagree_on_it(tmp_path):
    records = [
        run(problem, solver, 0, cost, measures={"m": score}, better=json.dumps({"m": way}))
        for problem, way in [("p", "higher"), ("q", "lower")]
        for solver, cost, score in [("quick", 1, 20.0), ("good", 99, 30.0)]
    ]
    results = results_of(records)
    assert "| good   | **1**" in results.select("p").table("m")
    with pytest.raises(sb.InputError, match="better on some of these problems"):
        results.table("m")
    assert (
        list(cells(sb.load(save(records, tmp_path), better={"m": "lower"}), "m").best) == [0, 1] * 2
    )


def test_a_run_without_the_number_has_not_missed_a_level_of_it(tmp_path):
    results = results_of([run("p", "new", 0, 9, measures={"m": 1.0}), run("p", "old", 0, 2)])
    np.testing.assert_array_equal(results.costs("iterations", "m=2"), [0, math.nan])
    for table in (results.table(it, "m=2", part="main") for it in (None, "iterations")):
        assert ("0/1" in table, "of old: it has no m to hold" in table) == (False, True)
    with pytest.warns(UserWarning, match=r"No m: old\.$"):
        results.plot(y="m", out=tmp_path / "f.svg")


def test_a_caption_says_who_was_tuned_for_a_metric():
    tuned = {"a": {"step": "1", "for": "m"}, "b": {"step": "2"}}
    results = results_of([run("p", it, 0, 9, tuned=json.dumps(tuned[it])) for it in tuned])
    assert "Tuned: a, b. Tuned for m: a." in results.table()
