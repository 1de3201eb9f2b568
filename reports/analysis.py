"""Runs with their iteration complexity, which tables and figures share."""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd

from stepbench.reports.complexity import first_hits
from stepbench.reports.exponents import exponents
from stepbench.reports.machines import require_one_machine
from stepbench.results.runs import Runs


class Analysis(Runs):
    def exponents(self) -> pd.DataFrame:
        """Per problem and solver, the `exponent` q in N ~ eps^-q, its interval and its `fit`."""
        return self._exponents.copy()

    def complexity(
        self, cost: str = "iteration", eps: Iterable[float] | None = None
    ) -> pd.DataFrame:
        """N(eps): per problem, solver and `eps`, the `cost` at which stationarity falls to eps."""
        if cost == "seconds":
            require_one_machine(self._runs)
        return first_hits(self, cost, eps)

    @cached_property
    def _exponents(self) -> pd.DataFrame:
        return exponents(self)
