"""The figures of a report: which to draw, and each as an SVG image."""

import base64
import io
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from stepbench.reports import figures
from stepbench.reports.comparison import Comparison
from stepbench.reports.figures.style import slots
from stepbench.reports.metrics import NothingToShow, counted_kinds, default_cost, is_batched, scores
from stepbench.reports.tables import leading_metric
from stepbench.reports.wording import natural_order

# A report's time and size go by its curves, so crowded figures use up the allowance sooner.
_CURVES_PER_FIGURE = 10


@dataclass(frozen=True)
class Image:
    """`problem` is None for a figure of several. `arguments` are those of `stepbench plot`."""

    problem: str | None
    name: str
    arguments: str
    source: str


def gallery(comparison: Comparison, most: int) -> tuple[list[Image], bool]:
    """Up to `most` figures, the most telling first, and whether that leaves any out."""
    styles = slots(comparison.runs.solver.unique())

    @cache
    def part(problems: tuple[str, ...]) -> Comparison:
        chosen = comparison.results.select(problems or None)
        return comparison if chosen is comparison.results else Comparison(chosen, comparison.target)

    images: list[Image] = []
    curves = 0
    for kind, problems, options in _wanted(comparison):
        if len(images) >= most or curves >= most * _CURVES_PER_FIGURE:
            return images, True
        figure = Figure()
        try:
            ax = figures.draw(figure, kind, [part(problems)], styles, **options)
        except NothingToShow:
            continue
        curves += len(ax.lines)
        given = options | ({"target": str(comparison.target)} if comparison.target else {})
        flags = [f"--{key}={value}" for key, value in given.items()]
        images.append(
            Image(
                problem=problems[0] if kind in figures.PER_PROBLEM else None,
                name="-".join([kind, *options.values()]),
                arguments=shlex.join([kind, *flags, *(f"--problem={name}" for name in problems)]),
                source=_embedded(figure),
            )
        )
    return images, False


def _embedded(figure: Figure) -> str:
    """A data URL, kept small: text stays text, and paths keep two of their six decimals."""
    with mpl.rc_context({"svg.fonttype": "none"}):
        figures.save(figure, svg := io.BytesIO(), format="svg", metadata={"Date": None})
    brief = re.sub(
        rb'<path d="[^"]*"',
        lambda path: re.sub(rb"(\.\d\d)\d+", rb"\1", path[0]).replace(b" \n", b""),
        re.sub(rb">\n *<", b"><", svg.getvalue()),
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(brief).decode()}"


def _wanted(comparison: Comparison) -> Iterator[tuple[str, tuple[str, ...], dict[str, Any]]]:
    """Each problem gets its first figure before any gets its second."""
    runs, kinds = comparison.runs, comparison.results.kinds
    if runs.solver.nunique() > 1:
        yield "performance-profile", (), {"metric": leading_metric(comparison).name}
        yield "data-profile", (), {"metric": default_cost(runs)}
    groups = runs.groupby("problem")
    problems = natural_order(runs.problem.unique())
    for name in problems:
        yield "convergence", (name,), {"x": default_cost(groups.get_group(name))}
    for name in problems:
        yield "convergence", (name,), {"x": "seconds"}
    for name in natural_order(comparison.results.exponents().query("fit == 'power'").problem):
        yield "complexity", (name,), {}
    for _, family in runs.groupby("family").problem:
        if len(members := tuple(natural_order(family.unique()))) > 1:
            yield "scaling", members, {"metric": "seconds"}
            yield "scaling", members, {"metric": "memory"}
    for kind in ("sensitivity", "atoms", "graph"):
        for name in problems:
            yield kind, (name,), {}
    for name in problems:
        own = groups.get_group(name)
        for score in scores(own)[:1]:
            cost = default_cost(own) if is_batched(own).any() else "seconds"
            yield "convergence", (name,), {"x": cost, "y": score}
        finite_sum = default_cost(own) != "iterations"
        for cost in ["iterations"] if finite_sum else counted_kinds(own, kinds)[:1]:
            yield "convergence", (name,), {"x": cost}
