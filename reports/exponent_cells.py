"""Exponents as the cells of a table. They are fitted to all seeds at once, so have no median."""

import math

import pandas as pd

from stepbench.reports.places import is_first, not_worse, ranks

RULES = (
    "The fitted q in N ~ eps^-q, where N is the iterations until the root mean square of "
    "stationarity over seeds (not its square) is eps, with a 95% jackknife interval if seeds "
    "differ. Linear: stationarity falls by that factor per iteration, which ranks as q = 0. "
    "Bold: the lowest. †: not shown to be worse (within a factor of two, and the intervals meet). "
    "A dash: a run failed."
)


def with_exponents(cells: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """`cells` with each pairing's exponent in place of its median."""
    fits = fits.astype(dict.fromkeys(["exponent", "low", "high", "rate"], float))  # even if empty
    cells = cells.drop(columns=["low", "high"]).merge(fits, "left", on=["problem", "solver"])
    exponent = cells.exponent.mask(cells.fit == "linear", 0.0)
    cells["median"] = exponent.mask((cells.failed > 0) | cells.fit.isna(), math.inf)
    # Digits that the table does not show decide nothing.
    value = cells["median"].round(2).mask(cells.void)
    cells["rank"] = ranks(cells, value, value)
    cells["best"] = is_first(cells)
    highest = cells.high.round(2).fillna(value).where(cells.best).groupby(cells.contest)
    meets = cells.low.round(2).fillna(value) <= highest.transform("max")
    return cells.assign(loss=value, not_worse=not_worse(cells, value, meets))
