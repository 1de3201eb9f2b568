"""Results as users get them: runs that can be tabled, drawn and reported."""

import os
from pathlib import Path
from typing import Any

from stepbench.reports.analysis import Analysis
from stepbench.results.side_by_side import read_side_by_side


class Results(Analysis):
    """What `stepbench.run` and `stepbench.load` return."""

    def table(
        self, metric: str | None = None, target: float | None = None, format: str = "markdown"
    ) -> str:
        """One metric as problems by solvers, or with no metric, an overview of each problem.

        `format` is markdown, latex, csv or html.
        """
        from stepbench.reports.tables import render_table

        return render_table(self, metric, target, format)

    def plot(self, kind: str = "convergence", ax: Any = None, **options: Any) -> Any:
        """Draw a figure on matplotlib axes, by default new ones, and return them.

        See `stepbench.reports.figures.plot` for the kinds and their options.
        """
        from stepbench.reports.figures import plot

        return plot(self, kind, ax, **options)

    def report(
        self, out: str | os.PathLike[str], target: float | None = None, figures: int = 32
    ) -> None:
        """Write one HTML file with all tables, and up to that many figures."""
        from stepbench.reports.page import write_report

        write_report(self, Path(out), target, figures)

    def _repr_html_(self) -> str:
        return self.table(format="html")


def load(folder: str | os.PathLike[str], *others: str | os.PathLike[str]) -> Results:
    """The runs that a results folder holds, or those of several folders side by side."""
    return Results(*read_side_by_side([Path(path) for path in (folder, *others)]))
