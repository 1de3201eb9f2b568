"""Runs accumulate, and the views choose among them."""

import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import stepbench as sb
from stepbench.cli import app
from stepbench.results import store
from stepbench.results.provenance import cores, describe_machine
from stepbench.results.schema import with_columns
from tests.reports.fabricated import checkpoint, record, results_of
from tests.results.test_random_histories import Bowl

pytestmark = pytest.mark.usefixtures("one_worker")
BOWL = "box-quadratic"


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def names(results):
    return results.runs.solver.value_counts().to_dict()


def descent(step):
    def mine(problem, x, rng):
        while True:
            x = problem.project(x - step * problem.gradient(x))
            yield x

    return mine


@pytest.mark.parametrize(
    ("other", "first", "second"),
    [
        ({"iterations": 3}, "iterations=9", "iterations=3"),
        ({"dtype": "float32"}, "float64", "float32"),
        ({"tolerance": 0.5}, "tolerance=0", "tolerance=0.5"),
        ({"threads": 2}, "threads=1", "threads=2"),
        ({"jobs": 2}, "jobs=1", "jobs=2"),
    ],
)
def test_other_settings_stand_side_by_side(tmp_path, other, first, second):
    if cores() < 2 and other.keys() & {"threads", "jobs"}:
        pytest.skip("needs two cores")
    common = {"iterations": 9, "save_points": True, "out": tmp_path}
    before = sb.run(BOWL, "pgd", seeds=3, **common)
    assert names(sb.run(BOWL, "pgd", seeds=1, **common | other)) == {"pgd": 1}
    loaded = sb.load(tmp_path)
    assert names(loaded) == {f"pgd ({first})": 3, f"pgd ({second})": 1}
    assert len(loaded.select(solvers="pgd").runs) == 4
    for name, seed in [("pgd", 2), (f"pgd ({first})", 0)]:
        assert np.array_equal(loaded.point(BOWL, name, seed), before.point(BOWL, "pgd", seed))
    with pytest.raises(sb.InputError, match="several runs fit"):
        loaded.point(BOWL, "pgd", 0)


def test_another_machines_times_are_not_reused(tmp_path, monkeypatch):
    sb.run(BOWL, "pgd", seeds=1, iterations=3, out=tmp_path)
    elsewhere = describe_machine() | {"machine": "elsewhere"}
    monkeypatch.setattr("stepbench.study.records.describe_machine", lambda: elsewhere)
    sb.run(BOWL, "pgd", seeds=1, iterations=3, out=tmp_path)
    here = describe_machine()["machine"]
    assert list(sb.load(tmp_path).runs.setting) == [f"on {here}", "on elsewhere"]


def test_solvers_keep_their_names_where_only_their_budgets_tell_them_apart(tmp_path):
    sb.run(BOWL, "pgd", seeds=1, iterations=9, out=tmp_path)
    sb.run(BOWL, descent(0.01), seeds=1, iterations=3, out=tmp_path)
    runs = sb.load(tmp_path).runs
    assert list(runs.solver + " " + runs.setting) == ["pgd iterations=9", "mine iterations=3"]


def test_options_under_one_label_are_not_pooled(tmp_path):
    for step in (0.01, 0.02):
        sb.run(BOWL, f"pgd[step={step},label=a]", seeds=1, iterations=3, out=tmp_path)
    assert names(sb.load(tmp_path)) == {"a (step=0.01)": 1, "a (step=0.02)": 1}


def test_a_finite_sums_default_budget_is_not_the_same_number_given(tmp_path):
    problem = sb.problem("logistic-synthetic[samples=10]").changed(iterations=30)
    ends = [
        sb.run(problem, "pgd", seeds=1, iterations=given, out=tmp_path).runs.iterations[0]
        for given in (None, 30)
    ]
    assert ends == [3, 30]


def test_superseded_runs_can_be_listed_and_loaded_and_come_back(tmp_path, capsys):
    def study(step, seeds):
        return sb.run(BOWL, descent(step), seeds=seeds, iterations=3, out=tmp_path).runs

    good = study(0.01, 3)
    assert list(study("typo", 1).status) == list(sb.load(tmp_path).runs.status) == ["error"]
    everything = sb.load(tmp_path, superseded=True)
    assert names(everything) == {"mine (superseded 1)": 3, "mine": 1}
    assert list(everything.runs.superseded) == [True, True, True, False]
    assert "mine (superseded 1)" in cli("runs", tmp_path).stdout
    assert "superseded 1" in cli("table", tmp_path, "--superseded").stdout
    assert study(0.01, 1).seconds[0] == good.seconds[0]
    assert "Reused 1 of 1 runs" in capsys.readouterr().err
    assert set(sb.load(tmp_path).runs.seconds) == set(good.seconds)


def test_a_new_version_of_a_problem_supersedes_only_the_solvers_that_ran_on_it(tmp_path):
    old, new = (sb.problem(BOWL, data_seed=seed, label="bowl") for seed in (0, 1))
    sb.run(old, ["pgd", descent(0.01)], seeds=1, iterations=3, out=tmp_path)
    sb.run(new, "pgd", seeds=1, iterations=3, out=tmp_path)
    runs = sb.load(tmp_path).runs
    assert dict(zip(runs.solver, runs.problem, strict=True)) == {
        "mine": f"bowl (version {old.fingerprint[:6]})",
        "pgd": "bowl",
    }


def test_run_and_load_share_one_reference(small, tmp_path):
    sb.run(small, "hals", seeds=1, iterations=50, out=tmp_path)
    ran = sb.run(small, "mu", seeds=1, iterations=2, out=tmp_path)
    assert ran.runs.gap[0] > 0
    assert ran.table() == sb.load(tmp_path).select(solvers="mu").table()


def test_force_and_an_unknown_time_run_again_and_prune_alone_deletes(tmp_path):
    def study(**settings):
        sb.run(BOWL, ["pgd", "hals"], seeds=1, save_points=True, out=tmp_path, **settings)
        return len(sb.load(tmp_path, superseded=True).runs), len(list(tmp_path.glob("points/*")))

    assert study(iterations=3) == study(iterations=3) == (2, 1)
    assert study(iterations=3, force=True) == (3, 2)
    with store.open_folder(tmp_path) as writer:
        writer.add(with_columns(store.read_folder(tmp_path), why_no_seconds=["load"] * 3))
    assert study(iterations=3) == (4, 3)
    assert study(iterations=2) == (6, 4)
    table = sb.load(tmp_path).table()
    assert "Would delete 2 runs" in cli("prune", tmp_path, "--dry-run").stdout
    assert "Deleted 2 runs" in cli("prune", tmp_path).stdout
    assert sb.load(tmp_path, superseded=True).table() == table
    with pytest.raises(sb.InputError, match="unknown solver 'pgd'"):
        cli("prune", tmp_path, "--drop", "pgd")
    cli("prune", tmp_path, "--drop", "pgd (iterations=2)", "--drop", "hals (iterations=2)")
    assert study(iterations=3) == (2, 1)


def test_prune_spares_the_runs_that_only_a_typo_has_superseded(tmp_path):
    for step in (0.1, "typo"):
        sb.run(BOWL, descent(step), seeds=2, iterations=3, out=tmp_path)
    assert "Deleted 0 runs" in cli("prune", tmp_path).stdout
    cli("prune", tmp_path, "--drop", "mine")
    assert list(sb.load(tmp_path).runs.status) == ["budget"] * 2


def test_problems_without_a_name_are_told_apart_by_their_data(tmp_path):
    for height in (1.0, 2.0, 3.0):
        sb.run(Bowl(height=height, optimum=0.0), "pgd", seeds=1, iterations=0, out=tmp_path)
    runs = sb.load(tmp_path).runs
    assert (list(runs.objective), runs.problem.nunique()) == ([1, 2, 3], 3)


def test_a_folder_of_format_1_can_be_added_to(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "old")
    before = sb.load(folder)
    data = pd.DataFrame([[2.0, 4, 0], [5, 10, 0]], ["a", "b"], list("xyz"))
    sb.run(sb.problem("nmf", data=data, rank=1, label="tiny"), "mu", seeds=1, out=folder)
    after = sb.load(folder)
    kept = ["solver", "status", "seconds", "objective", "asked_iterations", "version", "date"]
    pd.testing.assert_frame_equal(after.runs[kept][:2], before.runs[kept])
    assert list(after.runs.problem) == ["tiny"] * 3
    assert after.point("tiny", "hals")[0].equals(before.point("tiny", "hals")[0])


@pytest.mark.parametrize("status", ["diverged", "error", "infeasible"])
def test_a_target_met_before_a_failure_has_its_cost(status):
    rows = [checkpoint(0, 1), checkpoint(32, 1e-3), checkpoint(282, math.nan)]
    unbounded = [checkpoint(0, 1), checkpoint(5, -math.inf)]
    runs = [record("p", "s", seed, r, status=status) for seed, r in enumerate([rows, unbounded])]
    assert list(results_of(runs).costs("iterations")) == [32, math.inf]


def test_what_comes_after_a_budget_in_seconds_does_not_count():
    rows = [checkpoint(0, 1), checkpoint(10, 1e-3)]
    runs = [record("p", f"{limit}", 0, rows, budget_seconds=limit) for limit in (0.01, 2.0)]
    assert list(results_of(runs).costs("iterations")) == [math.inf, 10]


def test_a_grid_selects_all_its_points():
    results = sb.run("rosenbrock", "pgd[step=[1e-4,2e-4,3e-4]]", seeds=1, iterations=2)
    assert len(results.select(solvers="pgd[step=[1e-4,3e-4]]").runs) == 2
    with pytest.warns(UserWarning, match="unknown name"):
        results.table(labels={"pgd[step=[1e-4,3e-4]]": "PGD"})
