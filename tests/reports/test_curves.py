import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from tests.reports.fabricated import INF, checkpoint, record, results_of


def medians(results, metric, target=None):
    table = pd.read_csv(io.StringIO(results.table(metric, target, "csv")))
    return table.set_index("solver")["median"]


@pytest.fixture(scope="module")
def noisy():
    """Solvers on 1 to 8 seeds, whose runs go up and down, at their own pace, and may fail."""
    rng, records = np.random.default_rng(0), []
    for solver in range(24):
        for seed in range(1 + solver % 8):
            steps = rng.integers(5, 200)
            falls = rng.normal(-rng.uniform(0.03, 0.3), 0.5 * (solver % 3), steps)
            clock = np.cumsum(rng.exponential(10 ** rng.uniform(-3, 0), steps))
            rows = [checkpoint(0, 1)] + [
                checkpoint(
                    n + 1, value, seconds=clock[n], gradients=float((n + 2) // 2 * (seed + 1))
                )
                for n, value in enumerate(np.exp(np.cumsum(falls)))
            ]
            status = "error" if rng.random() < 0.1 else "budget"
            records.append(record("p", f"s{solver}", seed, rows, status=status))
    return results_of(records)


@pytest.mark.parametrize("x", ["seconds", "iterations", "gradients"])
@pytest.mark.parametrize("target", [0.3, 1e-4])
def test_a_curve_meets_the_target_at_the_cost_in_the_table(noisy, x, target):
    curves, table = noisy.curves(x, target=target), medians(noisy, x, target)
    met = curves[curves["median"] <= target].groupby("solver").cost.first()
    np.testing.assert_allclose(met.reindex(table.index, fill_value=INF), table)
    assert np.isfinite(table).sum() > 10


def test_a_curve_ends_at_the_final_value_in_the_table(noisy):
    sound = noisy.runs.groupby("solver").status.agg(lambda it: (it == "budget").all())
    ends = noisy.curves("seconds", "objective").groupby("solver")["median"].last()
    np.testing.assert_allclose(ends[sound], medians(noisy, "objective")[sound])


@pytest.mark.parametrize(("status", "low", "high"), [("budget", 0.1, 0.6), ("error", 0.6, INF)])
def test_a_failed_run_stays_in_the_median_and_a_stopped_one_keeps_its_value(status, low, high):
    whole = [checkpoint(n, value) for n, value in enumerate([1, 0.8, 0.7, 0.6])]
    brief = record("p", "a", 2, [checkpoint(0, 1), checkpoint(1, 0.1)], status=status)
    curve = results_of([record("p", "a", 0, whole), record("p", "a", 1, whole), brief]).curves()
    assert list(curve["median"]) == [1, 0.8, 0.7, 0.6]
    assert (curve.low.iloc[-1], curve.high.iloc[-1]) == (low, high)


def test_a_curve_shows_a_run_that_leaves_the_target_again():
    values = [1, 0.5, 0.001, 0.7, 0.9]
    results = results_of([record("p", "a", 0, [*map(checkpoint, range(5), values)])])
    assert list(results.curves()["median"]) == values


def test_times_that_are_unknown_leave_a_hole_and_a_missing_solver_is_announced():
    def timed(name, seed, seconds):
        rows = [checkpoint(n, 0.1**n, seconds=time) for n, time in enumerate(seconds)]
        return record("p", name, seed, rows)

    whole, holed = [0, 1, 2, 3, 4], [0, np.nan, 2, 3, np.nan]
    results = results_of([timed("a", 0, whole), timed("a", 1, holed), timed("b", 0, [np.nan] * 5)])
    curve = results.curves("seconds", target=0.002)
    assert (set(curve.solver), set(curve.cost) <= {0, 2, 3}) == ({"a"}, True)
    assert curve.iloc[-1][["cost", "median"]].tolist() == pytest.approx([3, 0.001])
    with pytest.warns(UserWarning, match="No count of seconds: b"):
        results.plot(ax=Figure().subplots(), x="seconds")
