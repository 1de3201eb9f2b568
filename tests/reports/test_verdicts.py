"""Bold, the dagger, places and what is left out: a table must not mislead."""

import math
import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

import stepbench as sb
from stepbench.reports.comparison import Comparison
from stepbench.reports.places import ranking
from tests.reports.fabricated import INF, checkpoint, record, results_of, run, runs, save
from tests.reports.test_mixed_studies import counted, drawn
from tests.reports.test_tables import as_frame, rows


def marks(records, metric="iterations"):
    """The solvers in bold, and those with a dagger."""
    cells = as_frame(results_of(records), metric)
    return set(cells.solver[cells.best]), set(cells.solver[cells.not_worse])


def places(records, metric="iterations"):
    comparison = Comparison(results_of(records))
    return ranking(comparison.cells(comparison.metric(metric))).place.dropna().to_dict()


def scored(accuracies):
    return [
        run("p", solver, seed, 5, measures={"accuracy": accuracy})
        for solver, seeds in accuracies.items()
        for seed, accuracy in enumerate(seeds)
    ]


def page_of(results, folder, **options):
    with patch("stepbench.reports.page._USUAL_TARGETS", 1):  # each more would repeat all tables
        results.report(folder / "report.html", **{"figures": 0} | options)
    return (folder / "report.html").read_text()


def test_both_marks_show_in_every_format(tmp_path):
    results = results_of(runs({"p": {"a": [10, 100, 900], "b": [8, 140, 800], "c": [999] * 3}}))
    assert [cell.split()[0] for cell in rows(results.table("iterations"))[2][1:]] == [
        "**100**",
        "140†",
        "999",
    ]
    for html in results.table("iterations", format="html"), page_of(results, tmp_path):
        assert all(part in html for part in ("<strong>100</strong>", ">140†", "†: not shown"))
    latex = results.table("iterations", format="latex")
    assert r"140\rlap{$^\dagger$}" in latex
    assert latex.isascii()
    assert "†" not in results.select(solvers=["a", "c"]).table()


def test_a_score_is_close_by_its_error_rate():
    found = marks(scored({"a": [0.93, 0.96], "b": [0.95, 0.89], "poor": [0.4, 0.76]}), "accuracy")
    assert found == ({"a"}, {"b"})
    assert marks(scored({"a": [0.98, 1.0], "b": [0.99, 0.93]}), "accuracy") == ({"a"}, set())


def test_the_dagger_skips_no_better_solver():
    steady, erratic = [0.942, 0.952], [0.96, 0.882]
    assert marks(scored({"a": [0.95, 0.96], "erratic": erratic}), "accuracy")[1] == {"erratic"}
    found = marks(scored({"a": [0.95, 0.96], "steady": steady, "erratic": erratic}), "accuracy")
    assert found == ({"a"}, set())


@pytest.mark.parametrize("shift", [0, 1e6, -1e6])
def test_an_objective_is_close_by_its_gap_wherever_zero_is(shift):
    def ending(solver, *values):
        traces = [[checkpoint(0, shift + 1), checkpoint(9, shift + end)] for end in values]
        return [record("p", solver, *seed, optimum=float(shift)) for seed in enumerate(traces)]

    records = ending("a", 0.1, 0.2) + ending("near", 0.09, 0.3) + ending("far", 0.05, 0.9)
    assert marks(records, "objective") == ({"a"}, {"near"})


seeds = st.lists(st.integers(5, 60) | st.just(INF), min_size=3, max_size=3)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.dictionaries(st.sampled_from("abcde"), seeds, min_size=1))
def test_marks_follow_the_medians(solvers):
    bold, daggers = marks(runs({"p": solvers}))
    medians = {solver: np.median(costs) for solver, costs in solvers.items()}
    least = min(medians.values())
    assert bool(bold) == (least < INF)
    assert not bold & daggers
    assert all(medians[solver] <= 1.05 * least for solver in bold)
    assert all(medians[solver] <= 2 * 1.05 * least for solver in daggers)
    for solver in daggers:
        assert {it for it in medians if 1.05 * medians[it] < medians[solver]} <= bold | daggers


@pytest.mark.parametrize("seeds", range(2, 8))
def test_only_six_seeds_claim_95_percent(seeds):
    results = results_of(runs({"p": {"a": range(10, 10 + seeds), "b": range(9, 9 + seeds)}}))
    for text in results.table(), results.table("gap"), drawn(results)[1]:
        assert ("95%" in text) == (seeds >= 6)
    assert set(as_frame(results).coverage.round(9)) == {1 - 2 / 2**seeds}


def arrives(problem, x, rng, *, at=1, fails_at=0):
    for iteration in range(1, fails_at or 10**6):
        yield x if iteration < at else np.ones_like(x)
    yield x * np.nan


@pytest.fixture(scope="module")
def arrivals():
    """One study, with the default seeds, of solvers that reach the minimum when they are told."""
    solvers = [sb.solver(arrives, at=8, fails_at=50, label="bb")]
    for at in (20, 100, 101, 120, 316, 317, 379, 1000, 1001, 1200):
        solvers.append(sb.solver(arrives, at=at, label=f"at {at}"))
    return sb.run("rosenbrock", solvers, iterations=2000)


def test_the_default_seeds_give_a_95_percent_interval(arrivals):
    assert as_frame(arrivals, "gap").coverage.min() >= 0.95


@pytest.mark.parametrize("first", [100, 316, 1000])
def test_one_iteration_more_is_level_and_a_fifth_more_is_not(arrivals, first):
    names = [f"at {at}" for at in (first, first + 1, first * 6 // 5)]
    cells = as_frame(arrivals.select(solvers=names), "iterations").set_index("solver")
    assert cells["rank"][names].tolist() == [1.5, 1.5, 3]


def test_costs_between_distant_checkpoints_are_level_and_exact_ones_are_not():
    def meeting(solver, before, at):
        return record("p", solver, 0, [checkpoint(0, 1), checkpoint(before, 1), checkpoint(at, 0)])

    assert marks([meeting("a", 89, 100), meeting("b", 100, 112)])[0] == {"a", "b"}
    assert marks([meeting("a", 89, 100), meeting("b", 111, 112)])[0] == {"a"}


def test_sampled_memory_is_level_within_a_mebibyte():
    def holding(**sizes):
        return [run("p", name, 0, 5, memory=size * 2.0**20) for name, size in sizes.items()]

    assert marks(holding(a=4, b=4.7, c=6), "memory")[0] == {"a", "b"}
    assert marks(holding(a=0.2, b=0.3, c=1.1), "memory")[0] == {"a"}


def test_a_failure_after_the_target_is_noted_and_the_cost_counts(arrivals, tmp_path):
    results = arrivals.select(solvers=["bb", "at 20"])
    assert rows(results.table("iterations"))[2][1] == "**8** [8, 8] (6/6, 6 diverged later)"
    assert all("6 diverged later" in it for it in (results.table(), page_of(results, tmp_path)))
    assert as_frame(results, "iterations").failed_later.tolist() == [0, 6]


@pytest.mark.parametrize("loss", ["error", "timeout", INF])
def test_failures_break_a_tie(loss):
    records = runs({"p": {"flaky": [10, 10, 10, loss, loss], "sound": [10] * 5}})
    assert marks(records)[0] == {"sound"}
    assert places(records) == {"sound": 1, "flaky": 2}


def test_skips_are_no_losses_and_nothing_unsolved_has_a_place():
    records = runs(
        {
            "eigen": {"lanczos": [5], "als": ["skipped"], "rgd": [50], "idle": [INF]},
            "completion": {"lanczos": ["skipped"], "als": [7], "rgd": [70], "idle": [INF]},
        }
    )
    assert places(records) == {"als": 1, "lanczos": 1, "rgd": 3}
    assert rows(results_of(records).table())[-4:] == [
        ["als", "**1**", "1/1", "1.00", "1", "0/1", "1 skipped"],
        ["lanczos", "**1**", "1/1", "1.00", "1", "0/1", "1 skipped"],
        ["rgd", "3", "2/2", "2.00", "0", "0/2", ""],
        ["idle", "-", "0/2", "", "0", "0/2", ""],
    ]
    assert (
        as_frame(results_of(records))
        .query("solver == 'idle' and metric != 'gap'")["rank"]
        .isna()
        .all()
    )


def test_a_kind_that_a_solver_never_calls_is_neither_a_loss_nor_a_win():
    records = [counted(problem, "blocks", 2) for problem in "pq"]
    records += [counted(problem, "plain", 9, gradients=1.0) for problem in "pq"]
    records += [counted("p", "blocks", 2) | {"seed": 1}, run("p", "blocks", 2, "timeout")]
    assert places(records, "gradients") == {"plain": 1}
    assert rows(results_of(records).table("gradients"))[-1] == [
        "blocks",
        *["", "", "", "", "1/4"],
        "2 unused",
    ]


def budget(iterations):
    asked = float(iterations)
    return {"budget_iterations": asked, "asked_iterations": asked, "default_budget": False}


@pytest.mark.parametrize(
    ("other", "words", "counts_compare"),
    [
        (budget(3), "with 3 iterations", False),
        ({"tolerance": 0.1}, "to tolerance 0.1", False),
        ({"budget_seconds": 2.0}, "within 2 s", False),
        ({"jobs": 2}, "with 2 jobs", True),
        ({"threads": 4}, "with 4 threads", True),
        ({"machine": "beta"}, "on beta", True),
        ({"dtype": "float32"}, "in float32", True),
    ],
)
def test_only_like_is_ranked_with_like(other, words, counts_compare, tmp_path):
    records = runs({"p": {"a": [20], "b": [30]}}) + runs({"p": {"odd": [2]}}, **other)
    assert marks(records, "seconds")[0] == {"a"}
    assert places(records, "seconds") == {"a": 1, "b": 2}
    assert marks(records)[0] == ({"odd"} if counts_compare else {"a"})
    results = results_of(records)
    assert all(f"p {words}" in results.table(metric) for metric in (None, "seconds"))
    if other.keys() & {"tolerance", "machine"}:  # a term of the budget, and one of the clock
        assert f"p {words}" in page_of(results, tmp_path, figures=3)
    with pytest.raises(sb.InputError, match=words):
        drawn(results, "performance-profile")
    assert "**2**" in results.select(solvers="odd").table("iterations")


def test_budgets_that_were_asked_for_decide_what_is_alike(tmp_path):
    problem = "logistic-synthetic[samples=20,features=3]"
    sb.run(problem, ["sag", "pgd"], seeds=1, out=tmp_path)
    assert as_frame(sb.load(tmp_path)).terms.isna().all()
    sb.run(problem, "psgd", seeds=1, iterations=3, out=tmp_path)
    assert as_frame(sb.load(tmp_path), "gap").set_index("solver").terms.to_dict() == {
        "psgd": "with 3 iterations",
        "pgd": "with the default budget",
        "sag": "with the default budget",
    }


@pytest.mark.parametrize("other", [{"dtype": "float32"}, {"backend": "cupy"}])
def test_folders_that_differ_on_purpose_are_compared(other, tmp_path):
    slow = save(runs({"p": {"a": [20]}}), tmp_path / "slow")
    fast = save(runs({"p": {"a": [10]}}, **other), tmp_path / "fast")
    assert rows(sb.load(slow, fast).table("seconds"))[2] == ["p", "**1** (1/1)", "2 (1/1)"]


def test_an_unknown_time_never_wins_and_the_table_says_why(tmp_path):
    why = "other processes took its core"
    loaded = runs({"p": {"loaded": [5]}}, measures={"seconds": math.nan}, why_no_seconds=why)
    records = runs({"p": {"a": [20], "b": [30]}}) + loaded
    assert marks(records, "seconds")[0] == {"a"}
    assert marks(records[1:], "seconds")[0] == set()
    assert places(records, "seconds") == {"a": 1, "b": 2}
    results = results_of(records)
    assert [row[0] for row in rows(results.table())[2:]] == ["loaded", "a", "b"]
    for text in results.table(), results.table("seconds"), page_of(results, tmp_path):
        assert f"Unknown seconds of loaded: {why}." in text
    assert as_frame(results).why_empty.dropna().tolist() == [why]


@pytest.mark.parametrize("metric", ["memory", "gradients"])
def test_a_solver_with_an_unknown_value_has_no_place(metric):
    hidden = {"memory": math.nan, "measures": {"gradients": math.nan}}
    records = runs({"p": {"a": [9], "b": [1]}, "q": {"a": [9]}}) + runs({"q": {"b": [1]}}, **hidden)
    assert places(records, metric) == {"a": 1}
    assert f"Unknown {Comparison(results_of(records)).metric(metric).label} of b on q: " in (
        results_of(records).table(metric)
    )


def test_a_stall_shows_and_is_no_failure(tmp_path):
    results = results_of([run("p", "a", 0, INF, status="stalled"), run("p", "b", 0, 5)])
    assert rows(results.table("gap"))[2][2] == "0.500 (1/1, 1 stalled)"
    assert as_frame(results, "gap")[["failed", "stalled"]].to_numpy().tolist() == [[0, 1], [0, 0]]
    assert all("1 stalled" in it for it in (results.table(), page_of(results, tmp_path)))
    assert "Stalled: a." in drawn(results)[1]


@pytest.fixture
def unsettled():
    def falling(solver, speed):
        trace = [checkpoint(n, 100 - speed * n, accuracy=0.5 + speed * n / 50) for n in range(11)]
        return record("open", solver, 0, trace, optimum=math.nan)

    return results_of([falling("a", 1), falling("b", 2), *runs({"p": {"a": [5], "b": [9]}})])


def test_nothing_is_reached_or_ranked_without_a_settled_reference(unsettled, tmp_path):
    cells = as_frame(unsettled, "iterations").query("problem == 'open'")
    assert not cells[["reached", "best", "rank"]].any(axis=None)
    page = page_of(unsettled, tmp_path)
    for text in unsettled.table(), unsettled.table("seconds"), page:
        assert all(it in text for it in ("nothing counts as reached", "objective=VALUE"))
    assert "unknown: the reference is not settled" in page
    header, _, first = rows(unsettled.table())[:3]
    assert dict(zip(header, first, strict=True))["final objective"] == "**80**"
    assert rows(unsettled.table())[-2][:3] == ["a", "**1**", "1/1"]
    assert "no settled reference: open" in drawn(unsettled, "data-profile")[1]
    assert "not settled" in drawn(unsettled, problem="open")[1]


@pytest.mark.parametrize(
    ("target", "words"),
    [("objective=92", "objective: 92 or less"), ("accuracy=0.65", "accuracy: 0.65 or more")],
)
def test_a_target_may_be_a_value_of_any_measure(unsettled, target, words, tmp_path):
    results = unsettled.select("open")
    table = results.table("iterations", target)
    assert rows(table)[2] == ["open", "**4** (1/1)", "8 (1/1)"]
    assert words in table
    assert "nothing counts" not in table
    assert set(as_frame(results, target=target).target) == {target}
    measure, _, value = target.partition("=")
    ax, _ = drawn(results, y=measure, target=target)
    assert list(ax.lines[0].get_ydata()) == [float(value)] * 2
    assert f"Solved: {measure} of {value}" in drawn(results, "data-profile", target=target)[1]
    page = page_of(results, tmp_path, target=target, figures=1)
    assert words in page
    assert re.search(f"stepbench plot .*--target={target}", page)


def test_a_beaten_optimum_is_named():
    table = results_of([run("p", "a", 0, 5, optimum=0.25)]).table()
    assert "A run beat the stated optimum of 0.25, so the better value is used." in table


def test_a_table_explains_an_infeasible_run_and_an_uneven_walk():
    results = results_of([run("p", "a", 0, "infeasible", details='{"uneven": true}')])
    for table in results.table(), results.table("gap"):
        assert "Infeasible: a on p: it was infeasible." in table
        assert "visits nodes unevenly" in table


def test_gaps_that_differ_by_rounding_read_alike():
    results = results_of(
        [run("p", "a", 0, INF, stalls_at=1e-28), run("p", "b", 0, INF, stalls_at=1e-15)]
    )
    assert rows(results.table("gap"))[2][1:] == ["**<1e-12** (1/1)"] * 2
    assert "$<1{\\cdot}10^{-12}$" in results.table("gap", format="latex")


def test_repeats_of_a_fold_add_no_evidence():
    behind = [0.0, 0.01, 0.02, 0.0, 0.03]
    assert ttest_1samp(behind, 0).pvalue > 0.05 > ttest_1samp(behind * 2, 0).pvalue
    records = [
        run("p", name, seed, 5, variant=seed % 5, measures={"accuracy": 0.9 - loss[seed % 5]})
        for name, loss in {"a": [0] * 5, "b": behind}.items()
        for seed in range(10)
    ]
    assert marks(records, "accuracy") == ({"a"}, {"b"})
    assert "mean [range] over folds" in results_of(records).table("accuracy")


def test_a_problem_without_the_targets_measure_is_left_out():
    scored = run("p", "a", 0, 5, measures={"accuracy": 0.9})
    results = results_of([scored, run("q", "a", 0, 5)])
    assert "| q " not in results.table("iterations", target="accuracy=0.5")
    assert "Problem q" not in results.table(target="accuracy=0.5")
