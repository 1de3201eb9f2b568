"""Runs with their iteration complexity, which tables and figures share."""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd

from stepbench.reports.complexity import first_hits
from stepbench.reports.exponents import exponents
from stepbench.reports.likeness import require_alike
from stepbench.results.runs import Runs


class Analysis(Runs):
    def exponents(self) -> pd.DataFrame:
        """Fit the exponent q in N ~ eps^-q, where N is the iterations to a stationarity of eps.

        Returns
        -------
        pandas.DataFrame
            A row per `problem` and `solver`. `fit` is "power", "linear" or "no fit". A power law
            has its `exponent`, with a 95% interval from `low` to `high` if the seeds differ.
            A linear fit has the `rate` by which stationarity falls per iteration. No fit says
            `why`, such as "too short" or "slowing". `slope` is the local one of log stationarity
            against log N, over the last factor of 3 in N; a power law has q = -1 / slope.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("tail[b=0]", "pgd", seeds=1, iterations=2000)
        >>> results.exponents().exponent.round(1).tolist()
        [2.0]
        """
        return self._exponents.copy()

    def complexity(
        self, cost: str = "iteration", eps: Iterable[float] | None = None
    ) -> pd.DataFrame:
        """Find N(eps), the cost at which the root mean square of stationarity falls to eps.

        Parameters
        ----------
        cost : str
            "iterations", "seconds" or a kind of call.
        eps : iterable of float, optional
            The levels. By default, four per decade of the range that the solvers cover.

        Returns
        -------
        pandas.DataFrame
            The `cost` per `problem`, `solver` and `eps`. It is infinite where the level is not
            met or a seed failed, and NaN where it is unknown.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("tail", "pgd", seeds=1, iterations=100)
        >>> results.complexity("iterations", eps=[0.1, 1e-6]).cost.tolist()
        [20.0, inf]
        """
        if cost == "seconds":
            require_alike(self._runs, timed=True)
        return first_hits(self, cost, eps)

    @cached_property
    def _exponents(self) -> pd.DataFrame:
        return exponents(self)
