"""Exponents as the cells of a table. They are fitted to all seeds at once, so have no median."""

import math

import pandas as pd

RULES = (
    "The fitted q in N ~ eps^-q, where N is the iterations until the root mean square of "
    "stationarity over seeds (not its square) is eps, with a 95% bootstrap interval if seeds "
    "differ. Linear: stationarity falls by that factor per iteration, which ranks as q = 0. "
    "Bold: the lowest, and those whose interval meets its own. A dash: a run failed."
)


def with_exponents(cells: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """`cells` with each pairing's exponent in place of its median."""
    fits = fits.astype(dict.fromkeys(["exponent", "low", "high", "rate"], float))  # even if empty
    cells = cells.drop(columns=["low", "high"]).merge(fits, "left", on=["problem", "solver"])
    exponent = cells.exponent.mask(cells.fit == "linear", 0.0)
    cells["median"] = exponent.mask((cells.failed > 0) | cells.fit.isna(), math.inf)
    # Digits that the table does not show decide nothing.
    value = cells["median"].round(2)
    cells["rank"] = value.groupby(cells.contest).rank()
    lowest = value == value.groupby(cells.contest).transform("min")
    reach = cells.high.round(2).fillna(value).where(lowest).groupby(cells.contest).transform("max")
    cells["best"] = (lowest | (cells.low.round(2).fillna(value) <= reach)) & (value < math.inf)
    return cells
