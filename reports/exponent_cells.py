"""Exponents as the cells of a table. They are fitted to all seeds at once, so have no median."""

import math
from typing import Any

import pandas as pd

from stepbench.reports.places import is_first, not_worse, ranks
from stepbench.reports.rates import Why

RULES = (
    "The fitted q in N ~ eps^-q, where N is the iterations until the root mean square of "
    "stationarity over seeds (not its square) is eps, with a 95% jackknife interval if seeds "
    "differ. Linear: stationarity falls by that factor per iteration, which ranks as q = 0. "
    "Bold: the lowest. †: not shown to be worse (within a factor of two, and the intervals meet). "
    "A dash: a run failed."
)
EXPLANATIONS = {
    Why.NOT_FINITE: "a checkpoint is infeasible, or has no finite stationarity",
    Why.TOO_SHORT: "a power law needs over 316 iterations that all seeds share, and a linear rate "
    "a steady tenfold fall; give more iterations and no tolerance",
    Why.AT_ROUNDING: "stationarity fell to rounding before a rate could show",
    Why.RISING: "stationarity grows over the fitted range as a whole, whatever its last slope",
    Why.FLAT: "stationarity falls more slowly than N^-0.05, if at all",
    Why.ERRATIC: "jumps or scatter hide the slope; more seeds may help",
    Why.SLOWING: "the curve flattens on log axes",
    Why.SPEEDING_UP: "the curve steepens on log axes, but is not yet linear",
}


def why_no_fit(fit: Any) -> str:
    """A row's reason in brief, with its local slope."""
    slope = "" if math.isnan(fit.slope) else f"; slope {fit.slope:z.2f}"
    return f"[{fit.why}{slope}]"


def no_fit_rules(fits: pd.DataFrame) -> str:
    """What the reasons mean that these rows give."""
    given = set(fits.why)
    said = [f"{why.capitalize()}: {text}." for why, text in EXPLANATIONS.items() if why in given]
    slope = (
        "No fit comes with its reason, and with the local slope of log stationarity against log N "
        "over the last factor of 3 in N; a power law would have q = -1 / slope."
    )
    return " ".join([slope, *said]) if said else ""


def with_exponents(cells: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """`cells` with each pairing's exponent in place of its median."""
    fits = fits.astype(
        dict.fromkeys(["exponent", "low", "high", "rate", "slope"], float)
    )  # even if empty
    cells = cells.drop(columns=["low", "high"]).merge(fits, "left", on=["problem", "solver"])
    exponent = cells.exponent.mask(cells.fit == "linear", 0.0)
    cells["median"] = exponent.mask((cells.failed > 0) | cells.fit.isna(), math.inf)
    # Digits that the table does not show decide nothing.
    value = cells["median"].round(2).mask(cells.void)
    cells["rank"] = ranks(cells, value, value)
    cells["best"] = is_first(cells)
    highest = cells.high.round(2).fillna(value).where(cells.best).groupby(cells.contest)
    meets = cells.low.round(2).fillna(value) <= highest.transform("max")
    return cells.assign(loss=value, not_worse=not_worse(cells, value, lambda close: close & meets))
