import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from stepbench.reports.comparison import Comparison
from stepbench.reports.metrics import get_metric
from stepbench.reports.places import ranking
from stepbench.reports.statistics import interval_depth, is_not_worse, median_intervals
from tests.reports.fabricated import INF, results_of, run, runs

costs = st.floats(1, 1e3) | st.just(INF)


def cells_of(records, metric="iterations"):
    return Comparison(results_of(records)).cells(get_metric(metric)).set_index("solver")


def bold(solvers):
    cells = cells_of(runs({"p": solvers}))
    return set(cells.index[cells.best])


def test_the_interval_is_the_narrowest_that_covers_95_percent():
    sizes = np.arange(6, 400)
    depth = interval_depth(sizes)
    assert (1 - 2 * stats.binom.cdf(depth, sizes, 0.5) >= 0.95).all()
    assert (1 - 2 * stats.binom.cdf(depth + 1, sizes, 0.5) < 0.95).all()
    assert list(interval_depth(np.arange(1, 6))) == [0] * 5


@given(st.lists(st.lists(costs, min_size=1, max_size=12), min_size=1, max_size=4))
def test_medians_agree_with_numpy(groups):
    labels = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    found = median_intervals(pd.Series(np.concatenate(groups))[::-1], labels[::-1])
    for values, (median, low, high) in zip(groups, found.to_numpy(), strict=True):
        assert median == pytest.approx(np.median(values))
        assert np.isnan([low, high]).all() if len(values) == 1 else low <= median <= high


def test_an_unknown_value_makes_the_median_unknown():
    assert median_intervals(pd.Series([1, 2, np.nan]), np.zeros(3, int)).isna().all(axis=None)


@pytest.mark.parametrize("floor", [None, 1e-300])
def test_the_paired_test_agrees_with_scipy(floor):
    rng = np.random.default_rng(0)
    best = rng.uniform(10, 20, (300, 5))
    other = best * rng.lognormal(0.1, 0.1, best.shape)
    group = np.repeat(np.arange(300), 5)
    found = is_not_worse(*map(pd.Series, (other.ravel(), best.ravel(), group)), floor)
    test = stats.ttest_rel(*(np.log([other, best]) if floor else (other, best)), axis=1)
    assert list(found) == list((test.pvalue >= 0.05) | (test.statistic < 0))
    assert 50 < found.sum() < 250


def test_pairing_tells_apart_solvers_whose_ranges_overlap():
    solvers = {"a": [10, 100, 900], "slower": [15, 151, 1400], "noisy": [8, 140, 800]}
    cells = cells_of(runs({"p": solvers}))
    assert list(cells.index[cells.not_worse]) == ["noisy"]


def test_a_failure_does_not_buy_a_tie():
    assert bold({"a": [10, 10, 10], "b": [13, 13, "error"], "c": [900, 50, INF]}) == {"a"}


def test_with_one_seed_only_the_best_and_its_equals_are_bold():
    assert bold({"a": [10], "b": [10], "c": [11]}) == {"a", "b"}


def test_nobody_is_bold_where_nobody_reaches_the_target():
    assert bold({"a": [INF, INF, 5], "b": ["error"] * 3}) == set()


def test_failures_stay_in_the_median():
    cells = cells_of(runs({"p": {"a": [1, 2, 3, "error", "timeout"], "b": [1, "diverged"]}}))
    assert cells.loc["a", ["median", "low", "high", "reached", "failed"]].tolist() == [
        3,
        1,
        INF,
        3,
        2,
    ]
    assert cells["median"]["b"] == INF


def test_no_progress_ranks_behind_progress_and_a_failure_behind_both():
    records = [
        run("p", "idle", 0, INF, stalls_at=1.0),
        run("p", "cheat", 0, "infeasible"),
        run("p", "slow", 0, INF, stalls_at=0.9),
        run("p", "good", 0, 500),
    ]
    assert list(ranking(cells_of(records).reset_index()).index) == ["good", "slow", "idle", "cheat"]


def test_solving_more_problems_outranks_speed_and_ties_share_a_place():
    records = runs(
        {
            "p": {"fast": [1], "sure": [9], "twin": [9]},
            "q": {"fast": [1], "sure": [9], "twin": [9]},
            "r": {"fast": [INF], "sure": [9], "twin": [9]},
        }
    )
    found = ranking(cells_of(records).reset_index())
    assert found.place.to_dict() == {"sure": 1, "twin": 1, "fast": 3}
    assert found["rank"].tolist() == pytest.approx([6.5 / 3, 6.5 / 3, 1])


def test_a_higher_score_wins_whatever_the_objective():
    records = [
        run("p", solver, seed, cost, measures={"accuracy": score + seed / 100})
        for solver, cost, score in [("fits", 5, 0.6), ("predicts", INF, 0.9)]
        for seed in range(3)
    ]
    cells = cells_of(records, "accuracy")
    assert cells.best.to_dict() == {"fits": False, "predicts": True}
    assert cells.loc["predicts", ["low", "median", "high"]].tolist() == pytest.approx(
        [0.9, 0.91, 0.92]
    )


def test_an_unknown_or_unused_kind_of_work_wins_nothing():
    records = [
        run("p", name, 0, 5, measures={"gradients": count})
        for name, count in [("raw", np.nan), ("blocks", 0.0), ("plain", 7.0)]
    ]
    assert cells_of(records, "gradients").best.to_dict() == {
        "blocks": False,
        "plain": True,
        "raw": False,
    }
    table = results_of(records).table("gradients")
    assert "unknown (1/1)" in table
    assert "unused (1/1)" in table


def test_a_negative_optimum_keeps_the_order():
    records = [
        run("p", name, 0, INF, stalls_at=end, optimum=-10.0) for name, end in [("a", -2), ("b", -8)]
    ]
    assert cells_of(records, "gap")["median"].tolist() == pytest.approx([8 / 11, 2 / 11])
    assert cells_of(records, "objective")["rank"].to_dict() == {"a": 2, "b": 1}
