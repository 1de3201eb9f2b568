"""From an author's choices to the text of a table."""

import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from stepbench.core.errors import InputError
from stepbench.core.options import checked
from stepbench.reports.analysis import Analysis
from stepbench.reports.brief import brief_caption
from stepbench.reports.comparison import Comparison
from stepbench.reports.latex import LaTeX
from stepbench.reports.layout import Table, as_html, as_markdown, merged
from stepbench.reports.metrics import Metric, NothingToShow
from stepbench.reports.naming import HEADINGS, Naming
from stepbench.reports.overview import overview, overview_metrics
from stepbench.reports.selection import selection_tables
from stepbench.reports.spreadsheet import as_csv
from stepbench.reports.tables import grid, leading_metric, rankings
from stepbench.reports.tuning import tuning_table
from stepbench.results.targets import TargetLike

_SUFFIXES = {".tex": "latex", ".md": "markdown", ".csv": "csv", ".html": "html"}
# A page of `article` holds about so many rows.
_MOST_ROWS = 50


class TableText(str):
    """The text of a table, which a notebook displays as a table."""

    tables: list[Table]

    def _repr_html_(self) -> str:
        return as_html(self.tables)


@dataclass(frozen=True)
class Choices:
    """As in `Results.table`."""

    transpose: bool
    intervals: bool
    part: str | None
    caption: str | None
    label: str | None
    bare: bool
    longtable: bool

    def __post_init__(self) -> None:
        for name in ("transpose", "intervals", "bare", "longtable"):
            checked(name, getattr(self, name), bool)
        checked("part", self.part, Literal["main", "ranking", "tuning", "settings"] | None)
        checked("caption", self.caption, str | None)
        if self.label is not None and not re.fullmatch(r"[\w:./+-]+", str(self.label), re.ASCII):
            raise InputError(f"label is a key such as tab:times, not {self.label!r}; see labels")


def render_table(
    results: Analysis,
    metric: str | None,
    target: TargetLike,
    format: str | None,
    naming: Naming,
    choices: Choices,
    out: Path | None,
) -> str:
    """See `Results.table`."""
    if out and out.suffix.lower() not in (*_SUFFIXES, ".txt"):  # a slip must not overwrite results
        raise InputError(f"a table is text; end {out} with {', '.join(_SUFFIXES)} or .txt")
    usual = "latex" if choices.bare or choices.longtable else "markdown"
    format = format or _SUFFIXES.get(out.suffix.lower() if out else "", usual)
    checked("format", format, Literal["markdown", "latex", "csv", "html"])
    comparison = Comparison(naming.renamed(results), target)
    chosen = None if metric is None else comparison.metric(metric)
    if format == "csv":
        if choices.part not in (None, "main") or choices.transpose:
            raise InputError("CSV has a row for each cell of the main table; choose another format")
        metrics = [chosen] if chosen else overview_metrics(comparison)
        return _saved(as_csv(comparison, metrics, naming.places), out)
    tables = _tables(comparison, chosen, naming, choices, format == "latex")
    if format == "latex":  # its reader wants the source
        if not choices.longtable and (rows := max(len(it.rows) for it in tables)) > _MOST_ROWS:
            warnings.warn(f"{rows} rows will not fit a page; ask for a longtable", stacklevel=3)
        formulas = [*naming.labels.values(), choices.caption or ""]
        return _saved(LaTeX(formulas, choices.bare, choices.longtable)(tables), out)
    if choices.bare:  # several tables still need their captions, to tell them apart
        tables = [replace(it, caption=it.caption * (len(tables) > 1), note="") for it in tables]
    shown = TableText(_saved((as_html if format == "html" else as_markdown)(tables), out))
    shown.tables = tables
    return shown


def _tables(
    comparison: Comparison, metric: Metric | None, naming: Naming, choices: Choices, is_latex: bool
) -> list[Table]:
    if choices.part in (None, "main"):
        tables = _main(comparison, metric, naming, choices, is_latex)
    else:
        sectioned = is_latex and not choices.transpose
        found = _further(comparison, metric, naming, str(choices.part), sectioned)
        tables = [table.transposed() if choices.transpose else table for table in found]
    if not (choices.part or choices.bare):
        is_ranked = not is_latex and (metric or comparison.runs.problem.nunique() > 1)
        chooses = not metric or (metric.name == "holdout_error" and not is_latex)
        for part in ["ranking"] * bool(is_ranked) + ["settings"] * chooses + ["tuning"]:
            found = _further(comparison, metric, naming, part, is_latex)
            # A paper may hold several files, each with such a table.
            tables += (
                [replace(it, label=it.label and f"{tables[0].label}-{part}") for it in found]
                if is_latex
                else found
            )
    if not tables:
        raise NothingToShow(f"these results have no {choices.part} table")
    if choices.caption is not None:
        own = "brief" if is_latex else "caption"
        tables[0] = replace(tables[0], **{own: choices.caption})  # type: ignore[arg-type]
    words = {name: naming.labels[name] for name in HEADINGS if name in naming.labels}
    return [
        replace(
            table,
            header=[words.get(name, name) for name in table.header],
            label=choices.label + f"-{at + 1}" * bool(at) if choices.label else table.label,
        )
        for at, table in enumerate(tables)
    ]


def _main(
    comparison: Comparison,
    metric: Metric | None,
    naming: Naming,
    choices: Choices,
    is_latex: bool,
) -> list[Table]:
    intervals, transpose = choices.intervals, choices.transpose
    metrics = [metric] if metric else overview_metrics(comparison)
    if metric:
        table = grid(comparison, metric, naming.places, intervals)
        is_broad = is_latex and len(table.header) > len(table.rows) + 1  # a page is narrow
        tables = [table.transposed("solver") if transpose != is_broad else table]
    else:
        titles = {it.title: naming.labels[it.name] for it in metrics if it.name in naming.labels}
        each = {
            name: replace(it, header=[titles.get(title, title) for title in it.header])
            for name, it in overview(comparison, naming.places, intervals).items()
        }
        each = {name: it.transposed("") if transpose else it for name, it in each.items()}
        tables = [merged(each)] if is_latex else list(each.values())
    if not is_latex:
        return tables
    goal = "" if comparison.goal == "gap" else f"-{comparison.goal}"
    label = re.sub(
        r"[^\w:.]+", "-", f"tab:{metric.name if metric else 'overview'}{goal}", flags=re.ASCII
    )
    brief = brief_caption(comparison, metrics, intervals, naming.labels)
    return [replace(tables[0], brief=brief, label=label)]


def _further(
    comparison: Comparison, metric: Metric | None, naming: Naming, part: str, sectioned: bool
) -> list[Table]:
    if part == "settings":
        return selection_tables(comparison.results)
    if part == "tuning":
        table = tuning_table(comparison, naming.places, naming.labels)
        return [table.sectioned() if sectioned else table] if table else []
    metric = metric or leading_metric(comparison)
    return rankings(comparison, replace(metric, label=naming.labels.get(metric.name, metric.label)))


def _saved(text: str, out: Path | None) -> str:
    try:
        if out:
            out.write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
    return text
