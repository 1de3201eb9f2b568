"""N(eps): the cost of reaching each level of stationarity, with the fitted power law."""

import numpy as np

from stepbench.core.errors import InputError
from stepbench.reports.figures.axes import log_axis
from stepbench.reports.figures.style import Panel
from stepbench.reports.metrics import NothingToShow
from stepbench.reports.notes import work_rules
from stepbench.reports.wording import listing


def complexity(panel: Panel, metric: str = "iterations") -> None:
    """Exponents are those of iterations, so only that metric shows the fits."""
    results, cost = panel.comparison.results, panel.comparison.cost(metric)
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
    log_axis(panel.ax, "x", 1 / hits.eps.max(), 1 / finest)
    log_axis(panel.ax, "y", hits.cost.min(), hits.cost.max())
    for solver, own in hits.groupby("solver"):
        panel.line(1 / own.eps.to_numpy(), own.cost, solver, panel.style(solver))
    notes = ["ε bounds the root mean square of stationarity over seeds."]
    notes += work_rules(results.runs, cost)
    if cost.name == "iterations" and len(fits):
        for fit in fits.itertuples():
            x = 1 / np.array([fit.eps_high, fit.eps_low])
            wide = {"color": panel.style(fit.solver)["color"], "linewidth": 6, "alpha": 0.25}
            panel.ax.plot(x, np.exp(fit.intercept + fit.exponent * np.log(x)), gid="fit", **wide)
        slopes = listing(f"{fit.solver} {fit.exponent:.2f}" for fit in fits.itertuples())
        notes.append(f"Wide lines: fits, with exponents {slopes}.")
    if absent := set(results.runs.solver) - set(hits.solver):
        notes.append(f"No level at a known cost: {listing(absent)}.")
    panel.finish(problem, "1 / ε", f"{cost.label} to reach ε", notes)
