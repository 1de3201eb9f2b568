"""Results as users get them: runs that can be tabled, drawn and reported."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from stepbench.reports.analysis import Analysis
from stepbench.reports.naming import Naming
from stepbench.results.declared import redirected
from stepbench.results.side_by_side import read_side_by_side


class Results(Analysis):
    """Measured runs, with their tables, figures and report.

    `stepbench.run` and `stepbench.load` return one. A notebook shows it as a table.

    Attributes
    ----------
    runs : pandas.DataFrame
        A row per run: its status, last measures, counts, settings and provenance.
    traces : pandas.DataFrame
        A row per checkpoint of each run.
    references : pandas.DataFrame
        The value from which each problem's gaps are measured.
    provenance : pandas.DataFrame
        Each distinct machine and setting in which the runs were measured.
    kinds : tuple of str
        The kinds of call that were counted. Each is a metric.

    Examples
    --------
    >>> import stepbench as sb
    >>> results = sb.run("box-quadratic", ["pgd", "pgd-momentum"], seeds=2)
    >>> results
    <4 runs of 2 solvers on 1 problems>
    >>> sorted(set(results.runs.solver))
    ['pgd', 'pgd-momentum']
    """

    def table(
        self,
        metric: str | None = None,
        target: float | str | None = None,
        format: str | None = None,
        *,
        problem: Any = None,
        solvers: Any = None,
        labels: Mapping[Any, str] | None = None,
        order: Iterable[Any] = (),
        colors: Mapping[Any, Any] | None = None,
        transpose: bool = False,
        intervals: bool = True,
        part: str | None = None,
        caption: str | None = None,
        label: str | None = None,
        bare: bool = False,
        longtable: bool = False,
        out: str | os.PathLike[str] | None = None,
    ) -> str:
        """Compare the solvers in a table.

        Parameters
        ----------
        metric : str, optional
            "seconds", "iterations" or one of `kinds`, each as the cost to the target; "memory";
            "exponent"; or a final measure, such as "gap", "objective", "accuracy" or one of your
            own. It gives problems by solvers, and a ranking. By default, an overview.
        target : float or str, optional
            The gap to reach, or a value that needs no reference, such as "objective=58400" or
            "accuracy=0.9". By default, each problem's own gap.
        format : {"markdown", "latex", "csv", "html"}, optional
            By default that of `out`; LaTeX with `bare` or `longtable`; and else Markdown.
        problem, solvers : name or list, optional
            Show only these.
        labels : dict, optional
            What to call solvers, problems and metrics. Between dollar signs, a formula.
        order : list, optional
            The solvers and problems that go first.
        colors : dict, optional
            Has no effect here, so that a table can take the same keywords as a figure.
        transpose : bool
            Swap rows and columns.
        intervals : bool
            False gives the medians alone, with a count only where seeds missed or failed.
        part : {"main", "ranking", "tuning", "settings"}, optional
            Only that table. By default all that apply, but in LaTeX no ranking.
        caption, label : str, optional
            Your own caption, and the key of its `\\label`.
        bare : bool
            The `tabular` alone.
        longtable : bool
            A `longtable`, which runs over pages.
        out : path, optional
            A file to write it to.

        Returns
        -------
        str
            The table with its caption. A notebook displays Markdown and HTML as a table.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("box-quadratic", "pgd", seeds=1)
        >>> results.table("gradients", format="csv").split(",")[:4]
        ['problem', 'solver', 'metric', 'median']
        """
        from stepbench.reports.table_output import Choices, render_table

        choices = Choices(transpose, intervals, part, caption, label, bare, longtable)
        chosen, file = self.select(problem, solvers), None if out is None else Path(out)
        return render_table(
            chosen, metric, target, format, Naming(chosen, labels, order), choices, file
        )

    def curves(
        self, x: str | None = None, y: str = "gap", target: float | str | None = None
    ) -> pd.DataFrame:
        """Find the curves that `plot("convergence")` draws.

        At each cost, a run counts with the value of its last checkpoint until then. A curve first
        meets the target at the median cost that `table` gives, and ends at the median final value.

        Parameters
        ----------
        x : str, optional
            A cost. By default iterations, or component gradients on finite sums.
        y : str
            A measure.
        target : float or str, optional
            As in `table`.

        Returns
        -------
        pandas.DataFrame
            Per `problem`, `solver` and `cost`: the `median` over seeds, and its interval from `low`
            to `high`, where infinity stands for failed runs. `label` tells machines apart.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("box-quadratic", "pgd", seeds=1, iterations=2)
        >>> results.curves("gradients").cost.tolist()
        [0.0, 1.0, 2.0]
        """
        from stepbench.reports.comparison import Comparison
        from stepbench.reports.curves import curves

        return curves(Comparison(self, target), x, y)

    def plot(self, kind: str = "convergence", ax: Any = None, **options: Any) -> Any:
        """Draw a figure.

        Parameters
        ----------
        kind : str
            "convergence", "complexity", "sensitivity", "atoms" or "graph", with a panel for each
            problem; or "performance-profile", "data-profile" or "scaling", over all problems.
        ax : matplotlib.axes.Axes or a list of them, optional
            Where to draw. By default, in a new figure. Either way it follows `rcParams`.
        problem, solvers : name or list, optional
            Draw only these.
        target, labels, order
            As in `table`. Solvers in `order` also take the first styles.
        colors : dict, optional
            A matplotlib colour for a solver.
        xscale, yscale : {"log", "linear"}, optional
        xlim, ylim : pair of float, optional
        bands, legend, title : bool
            False leaves that out. All panels of a figure share one legend.
        figsize : pair of float, optional
            Of a new figure, in inches.
        columns : int, optional
            The panels in a row.
        out : path, optional
            A PDF, SVG or PNG file to save.
        **options
            Those of the kind, such as `x` and `y`, or `metric`. A list gives a panel for each.

        Returns
        -------
        matplotlib.axes.Axes
            The first panel. The `caption` of each says what its lines are, and who failed.

        Examples
        --------
        >>> import stepbench as sb
        >>> results = sb.run("box-quadratic", "pgd", seeds=1)
        >>> results.plot("convergence", x="gradients", out="convergence.pdf").get_xlabel()
        'gradients'
        """
        from stepbench.reports.figures import plot

        return plot(self, kind, ax, **options)

    def report(
        self,
        out: str | os.PathLike[str],
        target: float | str | Sequence[float | str] | None = None,
        figures: int = 32,
    ) -> None:
        """Write one HTML file, which needs no network, with all tables and charts to explore.

        Parameters
        ----------
        out : path
            The file. It must end with ".html".
        target : float, str or list of these, optional
            As in `table`. The reader can choose among those of a list, or else between this one
            and two round gaps.
        figures : int
            The most figures to draw.

        Returns
        -------
        None

        Examples
        --------
        >>> import stepbench as sb
        >>> sb.run("box-quadratic", "pgd", seeds=1).report("report.html", figures=0)
        """
        from stepbench.reports.page import write_report

        write_report(self, Path(out), target, figures)

    def _repr_html_(self) -> str:
        return self.table(format="html")


def load(
    folder: str | os.PathLike[str],
    *others: str | os.PathLike[str],
    superseded: bool = False,
    better: Mapping[str, str] | None = None,
) -> Results:
    """Open stored results.

    Parameters
    ----------
    folder : path
        The `out` of a study.
    *others : path
        More folders, to set side by side. A solver that several hold is named `solver @ folder`.
    superseded : bool
        Also the runs that newer code or a repeat has superseded, as in `hals (superseded 1)`.
    better : dict, optional
        For numbers of your own, as in `{"overlap": "higher"}`, in place of what the runs say.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        If a folder is missing, holds no runs, or was written by a newer stepbench.

    Examples
    --------
    >>> import stepbench as sb
    >>> _ = sb.run("box-quadratic", "pgd", seeds=2, out="study")
    >>> sb.load("study").runs.seed.tolist()
    [0, 1]
    """
    table, read_point = read_side_by_side([Path(path) for path in (folder, *others)], superseded)
    return Results(redirected(table, better) if better else table, read_point)
