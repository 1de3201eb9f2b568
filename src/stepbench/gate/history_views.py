"""A history as Markdown, and as a page that needs no network."""

import base64
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from tabulate import tabulate

from stepbench.gate.history import History, Step
from stepbench.gate.rendering import render
from stepbench.gate.verdict.findings import COMPARED, Finding
from stepbench.gate.verdict.markdown import (
    CHANGE_HEADER,
    ON_ACCURACY,
    change_row,
    code,
    code_if_odd,
)

_UNITS = {"time": "seconds", "accuracy": "objective", "traced memory": "bytes"}
_UNITS["process memory"] = "bytes"
_COLORS = {"regression": "#c0392b", "improvement": "#1e8449", "inconclusive": "#b9770e"}


def markdown(history: History) -> str:
    return "\n\n".join(_sections(history)) + "\n"


def _sections(history: History) -> Iterator[str]:
    commits = {commit.hash: commit for commit in history.commits}
    places = {commit: place for place, commit in enumerate(commits)}
    changed = [step for step in history.steps if step.changes]
    yield "# History"
    yield f"Commits after the first: {len(commits) - 1}. With a change: {len(changed)}."
    for step in changed:
        commit = commits[step.head]
        yield f"## {commit.short}, {commit.date}: {code(commit.subject)}"
        if (between := places[step.head] - places[step.base] - 1) > 0:
            yield f"The change may also be in the {between} before it, which were not measured."
        yield _table(step.changes)
    blamed = {(finding.case, finding.metric) for step in changed for finding in step.changes}
    whole = history.overall.changes if history.overall else []
    if drifts := [f for f in whole if f.verdict in COMPARED and (f.case, f.metric) not in blamed]:
        yield "## Over the whole range, and at no single commit"
        yield _table(drifts)
    if any(f.metric == "accuracy" for f in [*drifts, *(f for s in changed for f in s.changes)]):
        yield ON_ACCURACY
    findings = [finding for step in history.steps for finding in step.findings]
    judged = {finding.case for finding in findings if finding.verdict in COMPARED}
    if never := {f.case: f.note for f in findings if f.case not in judged}:
        yield "## Never compared"
        yield "\n".join(f"- {code(case)}: {code_if_odd(note)}" for case, note in never.items())
    if history.left_out:
        yield "## Not measured"
        yield "\n".join(
            f"- {commits[commit].short}: {code_if_odd(reason)}"
            for commit, reason in history.left_out.items()
        )


def _table(findings: list[Finding]) -> str:
    rows = [[*change_row(finding), finding.verdict] for finding in findings]
    header = [{"base": "before", "head": "after"}.get(word, word) for word in CHANGE_HEADER]
    return tabulate(rows, [*header, "verdict"], tablefmt="github", disable_numparse=True)


@dataclass
class Series:
    """One metric of one case: its level at each commit, and the findings that led there."""

    levels: dict[str, float] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)

    def add(self, step: Step, finding: Finding) -> None:
        """A level moves only by a change that was shown, so that noise does not add up."""
        before = self.levels.setdefault(step.base, finding.base)
        if finding.metric != "time":
            self.levels[step.head] = finding.head
        else:
            is_shown = finding.verdict in ("regression", "improvement")
            self.levels[step.head] = before * finding.ratio if is_shown else before
        self.findings[step.head] = finding


def series_of(history: History) -> dict[str, dict[str, Series]]:
    """By case, then by metric."""
    found: dict[str, dict[str, Series]] = {}
    for step in history.steps:
        for finding in step.findings:
            if finding.verdict in COMPARED and math.isfinite(finding.base):
                metrics = found.setdefault(finding.case, {})
                metrics.setdefault(finding.metric, Series()).add(step, finding)
    return found


def page(history: History) -> str:
    charts = {
        case: [(metric, _chart(history, metric, series)) for metric, series in metrics.items()]
        for case, metrics in series_of(history).items()
    }
    text = MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown(history))
    return render("history.html", text=text, charts=charts)


def _chart(history: History, metric: str, series: Series) -> str:
    """An SVG image, in base 64."""
    from matplotlib.figure import Figure

    hashes = [commit.hash for commit in history.commits]
    figure = Figure(figsize=(4.4, 2.6))
    figure.subplots_adjust(left=0.2, right=0.97, bottom=0.3, top=0.9)
    axes = figure.add_subplot(ylabel=_UNITS.get(metric, "count"))
    places = list(map(hashes.index, series.levels))
    axes.plot(places, list(series.levels.values()), ".-", drawstyle="steps-post", color="#34495e")
    named = {0, len(hashes) - 1}
    for commit, finding in series.findings.items():
        if finding.verdict != "unchanged":
            named.add(place := hashes.index(commit))
            axes.plot(place, series.levels[commit], "o", color=_COLORS.get(finding.verdict, "gray"))
    labels = [history.commits[place].short for place in sorted(named)]
    axes.set_xticks(sorted(named), labels, rotation=60, ha="right", fontsize=8)
    if metric != "accuracy" and min(series.levels.values()) >= 0:
        axes.set_ylim(0, 1.1 * max(series.levels.values()) or 1)
    axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()
