"""N(eps): the cost of reaching each level of stationarity, with the fitted power law."""

import numpy as np

from stepbench.core.errors import InputError
from stepbench.reports.charts.model import Chart, Series, log_axis
from stepbench.reports.comparison import Comparison
from stepbench.reports.metrics import NothingToShow
from stepbench.reports.notes import work_rules
from stepbench.reports.wording import listing


def complexity(comparison: Comparison, metric: str = "iterations") -> Chart:
    """Exponents are those of iterations, so only that metric shows the fits."""
    results, cost = comparison.results, comparison.cost(metric)
    problem = results.runs.problem.iloc[0]
    if not cost.is_cost:
        raise InputError(f"N must be a cost, such as iterations, and not {cost.name}")
    hits = results.complexity(cost.column).sort_values("eps", ascending=False)
    hits = hits[hits.cost.between(0, np.inf, inclusive="neither")]
    if hits.empty:
        raise NothingToShow(f"no solver on {problem} lowers stationarity at a known cost")
    fits = results.exponents().query("fit == 'power'")
    fits = fits[fits.solver.isin(hits.solver)]
    # A solver with a linear rate goes so far that it would squeeze the fits into a corner.
    finest = np.fmax(hits.eps.min(), min(fits.eps_low.min() / 100, hits.eps.max()))
    across = log_axis("1 / ε", 1 / hits.eps.max(), 1 / finest)
    up = log_axis(f"{cost.label} to reach ε", hits.cost.min(), hits.cost.max(), cost.name)
    series = [
        Series(solver, solver, 1 / own.eps.to_numpy(), own.cost.to_numpy())
        for solver, own in hits.groupby("solver")
    ]
    laws = []
    notes = ["ε bounds the root mean square of stationarity over seeds."]
    notes += work_rules(results.runs, cost)
    if cost.name == "iterations" and len(fits):
        for fit in fits.itertuples():
            x = 1 / np.array([fit.eps_high, fit.eps_low])
            y = np.exp(fit.intercept + fit.exponent * np.log(x))
            laws.append(Series(fit.solver, fit.solver, x, y))
        slopes = listing(f"{fit.solver} {fit.exponent:.2f}" for fit in fits.itertuples())
        notes.append(f"Wide lines: fits, with exponents {slopes}.")
    if absent := set(results.runs.solver) - set(hits.solver):
        notes.append(f"No level at a known cost: {listing(absent)}.")
    return Chart(problem, across, up, series, notes, fits=laws)
