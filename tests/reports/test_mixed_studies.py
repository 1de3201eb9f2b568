"""Studies whose solvers count their work differently, stop early, or cannot all run."""

import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from stepbench.core.errors import InputError
from stepbench.reports.comparison import Comparison
from stepbench.reports.findings import winners
from stepbench.reports.metrics import get_metric
from tests.reports.fabricated import checkpoint, record, results_of, run, runs


def counted(problem, solver, iterations, **per_iteration):
    rates = dict.fromkeys(["gradients", "component_gradients", "visits", "hessians"], 0.0)
    rows = [
        checkpoint(n, value, **{kind: n * rate for kind, rate in (rates | per_iteration).items()})
        for n, value in [(0, 1), (iterations, 1e-3)]
    ]
    return record(problem, solver, 0, rows)


@pytest.fixture
def mixed():
    return results_of(
        [
            counted("sum", "full", 40, gradients=1.0, component_gradients=50.0),
            counted("sum", "curved", 9, gradients=1.0, component_gradients=50.0, hessians=1.0),
            counted("sum", "sampling", 300, visits=1.0, component_gradients=1.0),
            counted("plain", "full", 10, gradients=1.0),
            counted("plain", "curved", 2, gradients=1.0, hessians=1.0),
            run("plain", "sampling", 0, "skipped"),
        ]
    )


def drawn(results, kind="convergence", **options):
    ax = results.plot(kind, ax=Figure().add_subplot(), **options)
    return ax, ax.caption


def test_visits_are_not_ranked_against_full_passes(mixed):
    comparison, iterations = Comparison(mixed), get_metric("iterations")
    cells = comparison.cells(iterations).set_index(["problem", "solver"])
    assert cells.best[cells.best].index.tolist() == [("plain", "curved")]
    assert cells.loc["sum", "rank"].tolist() == [2, 2, 2]
    assert cells.loc["sum", "median"].tolist() == [9, 40, 300]
    assert "do not compare" in winners(comparison, iterations).rows[1][1]
    for text in mixed.table(), mixed.table("iterations"), drawn(mixed, "data-profile")[1]:
        assert "a full pass for curved, full, and a visit for the others" in text
    alike = mixed.select(solvers=["full", "curved"]).table("iterations")
    assert "**9**" in alike
    assert "do not compare" not in alike


def test_component_gradients_say_what_they_leave_out(mixed):
    table = mixed.table("component_gradients")
    for text in table, mixed.table(), drawn(mixed, problem="sum")[1]:
        assert "A full gradient counts as one for each component." in text
        assert "Not counted: the Hessian calls of curved." in text
    assert "plain" not in table
    assert "Hessian" not in mixed.table("seconds")


def test_csv_gives_no_count_of_zero_for_an_unused_kind(mixed):
    cells = pd.read_csv(io.StringIO(mixed.table("gradients", format="csv")))
    medians = cells[cells.problem == "sum"].set_index("solver")["median"]
    assert medians.dropna().to_dict() == {"curved": 9, "full": 40}


def test_a_figure_names_the_skipped_and_keeps_its_scale_when_one_blows_up(mixed):
    assert "Skipped: sampling." in drawn(mixed, problem="plain")[1]
    wild = record("p", "wild", 0, [checkpoint(0, 1), checkpoint(1, 1e9)], status="diverged")
    ax, _ = drawn(results_of([wild, run("p", "calm", 0, 10)]))
    assert 1 < ax.get_ylim()[1] < 10


def test_the_first_seed_to_converge_does_not_end_the_count():
    def falling(last, factor):
        return [checkpoint(n, factor**n) for n in range(last + 1)]

    early = record("p", "s", 0, falling(3, 1e-3), status="converged")
    late = record("p", "s", 1, falling(8, 0.1), status="converged")
    other = [record("p", "other", seed, falling(9, 0.1)) for seed in (0, 1)]
    hits = results_of([early, late, *other]).complexity().query("solver == 's'")
    assert hits.cost[np.isclose(hits.eps, 1e-6, atol=0)].item() == 6
    assert set(hits.cost[hits.eps < 5e-9]) == {np.inf}


@pytest.mark.parametrize("seeds", [3, 5, 6])
def test_a_caption_says_if_some_folds_did_not_run(seeds):
    details = json.dumps({"folds": 5})
    records = [run("p", "s", seed, 10, variant=seed % 5, details=details) for seed in range(seeds)]
    assert ("Only 3 of the 5 folds ran." in results_of(records).table()) == (seeds == 3)
    assert ("Some folds ran on more seeds" in results_of(records).table()) == (seeds == 6)


def test_costs_take_the_names_of_the_tables_and_refuse_others():
    results = results_of(runs({"p": {"s": [10]}}))
    assert results.costs("iterations").tolist() == [10]
    with pytest.raises(InputError, match="seconds"):
        results.costs("secnds")


def test_characters_that_the_font_lacks_cost_one_warning(tmp_path):
    results = results_of(runs({"行列分解": {"勾配法": [10], "naïve β": [20]}}))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results.report(tmp_path / "report.html")
        assert not caught
        results.plot(out=tmp_path / "figure.pdf")
    assert [str(warning.message) for warning in caught] == [
        "the figure's font lacks characters of 勾配法, 行列分解; they show as boxes"
    ]


def test_relative_error_is_a_metric():
    results = results_of([run("p", "s", 0, 10, measures={"relative_error": 0.25})])
    assert "**0.250**" in results.table("relative_error")
    assert drawn(results, y="relative_error")[0].get_ylabel() == "relative error"


def test_a_selection_keeps_the_newest_target_of_the_whole():
    older = runs({"p": {"a": [10]}}, target=1e-9)
    results = results_of(older + runs({"p": {"b": [20]}}))
    assert results.select(solvers="a").costs("iterations").item() == 10
