import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import stepbench as sb
from tests.reports.fabricated import INF, results_of, run, runs

# Ratios: a has 1, 1, 4, inf, inf; b has 2, 1, 1, 1, inf; c has 8, inf, 2, 3, inf.
KNOWN = {
    "p1": {"a": [10], "b": [20], "c": [80]},
    "p2": {"a": [30], "b": [30], "c": ["error"]},
    "p3": {"a": [20], "b": [5], "c": [10]},
    "p4": {"a": [INF], "b": [7], "c": [21]},
    "p5": {"a": ["timeout"], "b": [INF], "c": ["diverged"]},
}


def shares(results, at, kind="performance-profile", **options):
    """Read each solver's curve off the figure."""
    ax = results.plot(kind, ax=Figure().subplots(), **{"metric": "iterations"} | options)
    return {
        line.get_label(): pytest.approx(
            [line.get_ydata()[line.get_xdata() <= x].max(initial=0) for x in at]
        )
        for line in ax.lines
    }


def test_a_performance_profile_with_ties_and_failures():
    assert shares(results_of(runs(KNOWN)), [1, 1.99, 2, 3, 4, 8, 1e9]) == {
        "a": [0.4, 0.4, 0.4, 0.4, 0.6, 0.6, 0.6],
        "b": [0.6, 0.6, 0.8, 0.8, 0.8, 0.8, 0.8],
        "c": [0, 0, 0.2, 0.4, 0.4, 0.6, 0.6],
    }


def test_a_data_profile_with_ties_and_failures():
    assert shares(results_of(runs(KNOWN)), [4, 5, 10, 20, 30, 80], "data-profile") == {
        "a": [0, 0, 0.2, 0.4, 0.6, 0.6],
        "b": [0, 0.2, 0.4, 0.6, 0.8, 0.8],
        "c": [0, 0, 0.2, 0.2, 0.4, 0.6],
    }


def test_dropping_a_solver_computes_the_ratios_again():
    found = shares(results_of(runs(KNOWN)), [1, 2, 8], solvers=["a", "c"])
    assert found == {"a": [0.4, 0.6, 0.6], "c": [0.4, 0.4, 0.6]}


def test_a_best_cost_of_zero_keeps_the_order():
    results = results_of(runs({"p": {"a": [0], "b": [4], "c": [8]}, "q": {"a": [0], "b": [0]}}))
    assert shares(results, [1, 2, 4]) == {"a": [1, 1, 1], "b": [0.5, 1, 1], "c": [0, 0, 0.5]}


def test_a_profile_in_which_everyone_fails_is_flat():
    results = results_of(runs({"p": {"a": ["error"], "b": ["skipped"]}}))
    assert shares(results, [1e9]) == {"a": [0], "b": [0]}


def test_problems_weigh_the_same_and_only_shared_seeds_count():
    results = results_of(
        runs({"p": {"a": [1, 1, 1, 9], "b": [2, 2, 2]}, "q": {"a": [2], "b": [1]}})
    )
    assert shares(results, [1, 2]) == {"a": [0.5, 1], "b": [0.5, 1]}


def test_the_converged_test_goes_by_status():
    records = [
        run("p", "stopped", 0, INF, status="converged", tolerance=1e-3),
        run("p", "ran out", 0, 5, tolerance=1e-3),
    ]
    assert shares(results_of(records), [1], test="converged") == {"stopped": [1], "ran out": [0]}


def test_times_from_two_machines_make_no_profile():
    results = results_of([run("p", "a", 0, 1), run("p", "b", 0, 2, machine="beta")])
    with pytest.raises(sb.InputError, match="several machines"):
        shares(results, [1], metric="seconds")


cost = st.integers(1, 6) | st.sampled_from([INF, "error"])


@given(st.lists(st.tuples(cost, cost), min_size=1, max_size=4))
def test_a_profile_agrees_with_its_definition(rows):
    results = results_of(runs({f"p{at}": {"a": [a], "b": [b]} for at, (a, b) in enumerate(rows)}))
    table = np.array([[INF if entry == "error" else entry for entry in row] for row in rows])
    factors = [1, 1.5, 2, 6]
    expected = {
        name: [np.mean((own < INF) & (own <= factor * table.min(axis=1))) for factor in factors]
        for name, own in zip("ab", table.T, strict=True)
    }
    assert shares(results, factors) == expected
