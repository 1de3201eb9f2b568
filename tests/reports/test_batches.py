"""Batched runs have counts and no time of their own; float32 runs are named as such."""

import math
import re

import pytest

import stepbench as sb
from stepbench.reports.comparison import Comparison
from stepbench.reports.metrics import get_metric
from stepbench.reports.profiles import instance_costs
from stepbench.reports.reproduce import reproduction
from tests.reports.fabricated import INF, results_of, runs, save

BATCH_SECONDS = 0.000777
WHY = "Runs in a batch share their time"


def batched(costs, **columns):
    records = runs(costs, memory=math.nan, shared_seconds=BATCH_SECONDS, **columns)
    for record in records:
        for part in (record, *record["trace"]):
            part["seconds"] = math.nan
    return records


BATCHED = {"p": {"slow": [50, 60], "fast": [10, 12], "stuck": [INF, INF]}, "q": {"fast": [5, 6]}}
ALONE = {"p": {"alone": [30, 31]}, "q": {"alone": [40, 41]}}


@pytest.fixture
def mixed():
    return results_of(batched(BATCHED) + runs(ALONE, shared_seconds=math.nan))


def solvers_in(table):
    return re.findall(r"^\| (slow|fast|stuck|alone) ", table, re.MULTILINE)


@pytest.mark.parametrize("metric", ["seconds", "memory"])
def test_a_batched_cell_is_shared_and_no_failure(mixed, metric):
    table = mixed.table(metric)
    assert table.count("shared (") == 4
    assert f"shared ({0 if metric == 'seconds' else 2}/2)" in table
    assert f"{WHY} and memory" in table
    assert "**" not in table
    assert "Batched: fast, slow, stuck." in table
    assert "Ranking" not in table


def test_one_batched_seed_makes_its_cell_shared():
    records = runs({"p": {"a": [10, 10, 10]}}, shared_seconds=math.nan)
    records += [run | {"seed": 3} for run in batched({"p": {"a": [10]}})]
    assert "shared (4/4)" in results_of(records).table("seconds")


def test_the_overview_goes_by_counts(mixed):
    table = mixed.table()
    assert solvers_in(table)[:4] == ["fast", "alone", "slow", "stuck"]
    assert "Ranking by iterations" in table
    only = results_of(batched(BATCHED))
    assert "seconds" not in only.table()
    assert WHY in only.table()
    assert "Ranking" not in only.table("seconds")
    assert solvers_in(only.table())[:3] == ["fast", "slow", "stuck"]


def test_a_solver_with_no_count_is_not_ranked_last_beside_a_batch():
    counted = {"measures": {"component_gradients": 7.0}}
    unknown = {"measures": {"component_gradients": math.nan}}
    table = results_of(batched(BATCHED, **counted) + runs(ALONE, **unknown)).table()
    assert solvers_in(table)[:4] == ["fast", "alone", "slow", "stuck"]
    assert "Ranking by iterations" in table


@pytest.mark.parametrize("converged", [False, True])
def test_profiles_of_time_leave_batches_out(converged):
    records = batched(BATCHED, tolerance=0.1) + runs(ALONE, tolerance=0.1)
    comparison = Comparison(results_of(records))
    assert list(instance_costs(comparison, get_metric("seconds"), converged)) == ["alone"]


@pytest.mark.parametrize(
    ("kind", "options"), [("convergence", {"x": "seconds"}), ("performance-profile", {})]
)
def test_figures_of_time_leave_batches_out_and_say_so(mixed, kind, options, tmp_path):
    options = options | {"problem": "p", "out": tmp_path / "figure.svg"}
    ax = mixed.plot(kind, **options)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["alone"]
    assert WHY in ax.caption
    with pytest.raises(sb.InputError, match="batched runs share"):
        results_of(batched(BATCHED)).plot(kind, **options)


def test_the_report_of_a_batch_has_counts_and_no_time(tmp_path):
    results_of(batched(BATCHED, command="")).report(tmp_path / "report.html", figures=4)
    page = re.sub(r"base64,[^\"]*", "", (tmp_path / "report.html").read_text())
    assert "The winner on each problem, by iterations" in page
    assert all(part in page for part in (WHY, "No run failed", "batch=True", "float64, batched"))
    assert not any(part in page for part in ("econds to target", "eak memory", "777"))


def test_a_batch_on_another_machine_does_not_bar_the_times():
    results = results_of(batched(BATCHED, machine="gpu") + runs(ALONE))
    assert list(instance_costs(Comparison(results), get_metric("seconds"))) == ["alone"]


def test_a_real_batch_is_shown_as_one(tmp_path):
    problem = "logistic-synthetic[samples=30,features=4]"
    results = sb.run(problem, ["sag", "pgd"], seeds=2, batch=True, settle=0, out=tmp_path)
    assert set(results.runs.status) == {"budget"}, list(results.runs.message)
    cells = Comparison(sb.load(tmp_path)).cells(get_metric("seconds")).set_index("solver")
    assert cells.shared.to_dict() == {"pgd": False, "sag": True}
    assert "Batched: sag." in results.table()
    assert reproduction(results.runs)[-1].count("batch=True") == 1


def test_float32_is_named_and_never_pooled(tmp_path):
    single = runs({"p": {"a": [10, 10]}}, dtype="float32", version="2", command="")
    double = runs({"p": {"a": [20, 20, 20], "b": [30]}})
    both = sb.load(save(single, tmp_path / "single"), save(double, tmp_path / "double"))
    assert "In float32, though judged in float64: a @ single." in both.table()
    assert "float32" in both.plot(out=tmp_path / "f.svg").caption
    assert sorted(both.provenance.dtype) == ["float32", "float64"]
    assert "dtype='float32'" in reproduction(both.runs)[-1]
    replaced = sb.load(save(single, tmp_path / "double"))
    assert replaced.runs.groupby("solver").dtype.agg(set).to_dict() == {
        "a": {"float32"},
        "b": {"float64"},
    }
    assert "float32" not in results_of(double).table()
