"""The figures of a report: which to draw, and the axes that each offers."""

import base64
import io
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure

from stepbench.reports import figures
from stepbench.reports.charts import LINES, chart
from stepbench.reports.charts.model import Chart
from stepbench.reports.comparison import Comparison
from stepbench.reports.figures.style import THEME
from stepbench.reports.metrics import NothingToShow, counted_kinds, default_cost, scores_of
from stepbench.reports.tables import leading_metric
from stepbench.reports.wording import natural_order

# A report's time and size go by its curves, so crowded figures use up the allowance sooner.
_CURVES_PER_FIGURE = 50


class Drawn(NamedTuple):
    """A chart, or why there is none, and the `stepbench plot` command that draws the same."""

    chart: Chart | str
    command: str


@dataclass
class Card:
    """One figure. Each of its `choices` is the options of a view, the most telling first.

    Attributes
    ----------
    views : for each choice that was drawn, a chart for each target, or one for all.
    picture : an SVG image, for a kind that is no chart.
    """

    kind: str
    problems: tuple[str, ...]
    choices: list[dict[str, str]]
    views: list[list[Drawn]] = field(default_factory=list)
    picture: str = ""

    @property
    def problem(self) -> str | None:
        return self.problems[0] if self.kind in figures.PER_PROBLEM else None

    @property
    def labels(self) -> list[str]:
        shown = (next(it for it, _ in view if isinstance(it, Chart)) for view in self.views)
        return [f"{it.y.label} against {it.x.label}" for it in shown]

    def command(self, options: dict[str, str], comparison: Comparison | None = None) -> str:
        given = options | (
            {"target": str(comparison.target)} if comparison and comparison.target else {}
        )
        flags = [f"--{key}={value}" for key, value in given.items()]
        flags += [f"--problem={name}" for name in self.problems]
        return f"stepbench plot {shlex.join([self.kind, *flags])} DIR"


def gallery(comparisons: list[Comparison], most: int) -> tuple[list[Card], bool]:
    """Up to `most` figures at each of these targets, and whether that leaves any out."""
    whole = comparisons[0].results

    @cache
    def parts(problems: tuple[str, ...]) -> list[Comparison]:
        chosen = whole.select(problems or None)
        return (
            comparisons
            if chosen is whole
            else [Comparison(chosen, it.target) for it in comparisons]
        )

    cards: list[Card] = []
    curves, is_cut = most * _CURVES_PER_FIGURE, False
    for card in _wanted(comparisons[0]):
        if is_cut := len(cards) >= most or curves <= 0:
            break
        if card.kind not in LINES:
            card.picture = _picture(card.kind, parts(card.problems)[0])
        while card.choices and len(card.views) < 2:
            curves -= _add_view(card, parts(card.problems))
        cards += [card] * bool(card.views or card.picture)
    # Each figure gets its third view before any gets its fourth.
    while curves > 0 and any(card.choices for card in cards):
        for card in cards:
            curves -= _add_view(card, parts(card.problems)) if card.choices and curves > 0 else 0
    return cards, is_cut


def _add_view(card: Card, comparisons: list[Comparison]) -> int:
    """Draw the next choice, if there is anything to see. Returns the number of curves."""
    options, view = card.choices.pop(0), []
    if card.kind == "convergence":
        follows_target = any(it.goal == options["y"] for it in comparisons)
    else:
        is_cost = comparisons[0].metric(options["metric"]).is_cost
        follows_target = is_cost and card.kind != "complexity"
    for comparison in comparisons if follows_target else comparisons[:1]:
        found: Chart | str
        try:
            found = chart(card.kind, comparison, **dict[str, Any](options))
        except NothingToShow as refusal:
            found = str(refusal)
        view.append(Drawn(found, card.command(options, comparison)))
    curves = sum(len(it.series) for it, _ in view if isinstance(it, Chart))
    card.views += [view] * bool(curves)
    return curves


def _picture(kind: str, comparison: Comparison) -> str:
    """A data URL, kept small: text stays text, and paths keep two of their six decimals."""
    with mpl.rc_context(THEME | {"svg.fonttype": "none"}):
        try:
            figures.draw(figure := Figure(), kind, [comparison], {})
        except NothingToShow:
            return ""
        figures.save(figure, svg := io.BytesIO(), format="svg", metadata={"Date": None})
    brief = re.sub(
        rb'<path d="[^"]*"',
        lambda path: re.sub(rb"(\.\d\d)\d+", rb"\1", path[0]).replace(b" \n", b""),
        re.sub(rb">\n *<", b"><", svg.getvalue()),
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(brief).decode()}"


def _wanted(comparison: Comparison) -> Iterator[Card]:
    """Each problem gets its first figure before any gets its second."""
    results, runs = comparison.results, comparison.runs
    scores = [score.name for score in scores_of(results)]

    def costs(own: Any, *first: str) -> list[str]:
        kinds = counted_kinds(own, results.kinds)[:2]
        return list(dict.fromkeys([*first, default_cost(own), "seconds", "iterations", *kinds]))

    def by_metric(*names: str) -> list[dict[str, str]]:
        return [{"metric": name} for name in names]

    if runs.solver.nunique() > 1:
        yield Card(
            "performance-profile", (), by_metric(*costs(runs, leading_metric(comparison).name))
        )
        yield Card("data-profile", (), by_metric(*costs(runs)))
    groups, problems = runs.groupby("problem"), natural_order(runs.problem.unique())
    up = ["gap", *scores, "stationarity", "objective"]
    up += ["relative_error"] * (comparison.goal == "relative_error")
    up.sort(key=lambda name: name != comparison.goal)
    for name in problems:
        across = costs(groups.get_group(name))
        pairs = [(x, up[0]) for x in across[:2]] + [(x, y) for y in up[1:] for x in across[:2]]
        pairs[3:3] = [(x, up[0]) for x in across[2:]]
        yield Card("convergence", (name,), [{"x": x, "y": y} for x, y in pairs])
    for name in natural_order(results.exponents().query("fit == 'power'").problem):
        yield Card("complexity", (name,), by_metric("iterations", "seconds"))
    for _, family in runs.groupby("family").problem:
        if len(members := tuple(natural_order(family.unique()))) > 1:
            yield Card("scaling", members, by_metric("seconds", "memory", "iterations"))
    for name in problems:
        yield Card("sensitivity", (name,), by_metric("gap", "iterations", *scores[:1]))
    for kind in ("atoms", "graph"):
        for name in problems:
            yield Card(kind, (name,), [])
