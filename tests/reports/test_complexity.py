import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stepbench as sb
from benchmarks.scripts.exponent_coverage import NOISES, coverage
from stepbench.measure.budget import checkpoints
from stepbench.reports.complexity import first_hits
from stepbench.reports.exponents import exponents
from stepbench.reports.rates import fit_rates
from tests.reports.fabricated import checkpoint, record, results_of

N = np.array([0, *checkpoints(10**5)], float)


def fit_rate(iterations, squares):
    return fit_rates(iterations, squares[None]).view(np.recarray)[0]


def fit(*curves):
    return fit_rate(N, np.array(curves) ** 2)


@given(st.floats(0.5, 8))
def test_an_exact_power_law_has_its_exponent_and_no_interval(exponent):
    rate = fit(*[3 * np.maximum(N, 0.5) ** (-1 / exponent)] * 2)
    assert (rate.exponent, rate.intercept) == pytest.approx((exponent, exponent * np.log(3)))
    assert np.isnan(rate.low)


@given(st.floats(0.3, 0.9995))
def test_geometric_decay_is_linear_even_down_to_rounding(factor):
    rate = fit(factor**N + 1e-16)
    assert rate.fit == "linear"
    assert np.log(rate.rate) == pytest.approx(np.log(factor), rel=1e-4)
    assert np.isnan(rate.exponent)


@pytest.mark.parametrize(
    ("curve", "why", "slope"),
    [
        (np.ones_like(N), "flat", 0),
        (1 + N, "rising", 1),
        (1 / (1 + N) + 1e-4, "slowing", -1 / (1 + 1e-4 * 5e4)),
        (1 / np.log(N + 3) ** 0.2, "flat", -0.2 / np.log(5e4)),
        (np.where(N < 2e4, 1, 1e-3), "erratic", 0),
        (np.exp(-N / 1e5), "speeding up", -0.55),
        (np.where(N == 10, np.inf, 1 / (1 + N)), "not finite", np.nan),
        (np.where(N < 5, np.maximum(N, 1) ** -3, 0), "at rounding", -3),
        (np.zeros_like(N), "at rounding", np.nan),
    ],
)
def test_other_curves_get_a_reason_and_their_local_slope(curve, why, slope):
    found = fit(curve)
    assert (found.fit, found.why) == ("no fit", why)
    assert found.slope == pytest.approx(slope, abs=0.03, nan_ok=True)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seeds", [2, 5, 10])
def test_the_interval_covers_the_truth_on_noisy_seeds(noise, seeds):
    assert 0.93 <= coverage(noise, seeds, exponent=2, studies=3000) < 0.99


def test_many_seeds_give_a_narrow_interval():
    rng = np.random.default_rng(0)
    rates = [fit(*(1 + N) ** -0.25 * rng.chisquare(10, (20, len(N))) ** 0.5) for _ in range(20)]
    assert np.median([rate.high - rate.low for rate in rates]) < 0.8


def test_the_tail_is_calibrated():
    results = sb.run("tail[b=[0,0.05,1]]", "sag", seeds=2, iterations=10**6)
    assert list(exponents(results).exponent) == pytest.approx([2, 2.05 / 1.05, 1.5], abs=0.02)
    counts = []
    for b in (0, 0.05, 1):
        t, n = 1.0, 0
        while (slope := t ** (-b - 1)) > 1e-3:
            t, n = t + slope / (b + 1), n + 1
        counts.append(n)
    assert list(first_hits(results, eps=[1e-3]).cost) == counts
    assert list(first_hits(results, "component_gradients", [1e-9]).cost) == [np.inf] * 3


def test_the_tail_and_bowl_give_four_three_and_two():
    results = sb.run("tail-bowl[sampler=[iid,reshuffle]]", ["psgd", "miso"], seeds=12)
    assert list(exponents(results).exponent) == pytest.approx([4, 2, 3, 2], abs=0.2)


def test_a_failed_seed_is_censored_not_dropped():
    def unlucky(problem, x, rng):
        factor = np.nan if rng.random() < 0.3 else 1
        while True:
            x = factor * (x - problem.gradient(x) / 2)
            yield x

    results = sb.run("tail", unlucky, seeds=8, iterations=2000)
    assert set(results.runs.status) == {"budget", "diverged"}
    assert list(exponents(results).loc[0, ["fit", "why"]]) == ["no fit", "failed"]
    assert first_hits(results, eps=[0.1]).cost[0] == np.inf


def test_pairings_are_fitted_together_as_they_are_alone():
    rng, records = np.random.default_rng(0), []
    for number in range(24):
        for seed in range(1 + number % 3):
            n = np.array([0, *checkpoints(3000 - 700 * seed * (number % 2))])
            curve = 0.99**n if number % 4 == 3 else (1.0 + n) ** -(0.2 + number / 20)
            curve = curve * rng.lognormal(0, 0.02, len(n))
            rows = list(map(checkpoint, n.tolist(), curve))
            records.append(record("p", f"s{number}", seed, rows))
    results = results_of(sorted(records, key=lambda run: run["seed"]))
    together = results.exponents()
    alone = [results.select(solvers=name).exponents() for name in together.solver]
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True))
    truth = [np.nan if number % 4 == 3 else 1 / (0.2 + number / 20) for number in range(24)]
    assert list(together.exponent) == pytest.approx(truth, rel=0.1, nan_ok=True)


def test_a_short_run_of_a_linear_method_gets_no_exponent():
    results = sb.run("nmf-synthetic[samples=40,features=30,rank=3]", "adaptive-bcd", seeds=3)
    assert results.exponents().fit.item() != "power"


@given(st.floats(0.2, 8), st.integers(20, 400))
def test_a_short_power_law_is_never_called_linear(exponent, last):
    steps = np.array([0, *checkpoints(last)], float)
    rate = fit_rate(steps, np.maximum(steps, 0.5)[None] ** (-2 / exponent))
    assert (rate.fit, rate.why) == (("power", "") if last > 316 else ("no fit", "too short"))
    assert rate.slope == pytest.approx(-1 / exponent)
