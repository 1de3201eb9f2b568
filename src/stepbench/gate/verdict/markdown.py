"""The gate's report, for a pull request or a job summary."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from tabulate import tabulate

from stepbench.gate.verdict import acceptances
from stepbench.gate.verdict.findings import Finding, Report

# GitHub refuses a comment of more than 65,536 characters. The JSON report holds everything.
_MOST_ROWS = 30
_MOST_DETAILS = 5
_DETAIL_CHARACTERS = 2000

CHANGE_HEADER = ["case", "metric", "base", "head", "ratio", "interval", "note"]
ON_ACCURACY = (
    "Accuracy is the objective after the whole budget. Its ratio is 1 plus the rise, in units of "
    "how far the base gets past the target: at 2, the head gets no further than the target. "
    "A gain of a whole unit or more shows as 0."
)
_CHANGES = {
    "regression": "Regressions",
    "inconclusive": "Inconclusive",
    "accepted": "Accepted regressions",
    "traded": "More iterations, in less time",
    "changed": "Changes",
    "improvement": "Improvements",
}
_LISTS = {
    "unbuilt": "The base",
    "refused": "Refused",
    "not comparable": "Not comparable",
    "failing": "Failing on the base too",
    "fixed": "Fixed",
    "new": "New cases",
    "removed": "Removed cases",
}


def render(report: Report) -> str:
    return "\n\n".join(_sections(report)) + "\n"


def _sections(report: Report) -> Iterator[str]:
    yield f"# Performance gate: {report.verdict}"
    yield f"From `{report.base[:10]}` to `{report.head[:10]}`: {code_if_odd(report.reason)}."
    if report.detail:
        yield _block(report.detail[-_DETAIL_CHARACTERS:])
    for verdict, title in _CHANGES.items():
        if found := report.having(verdict):
            found.sort(key=lambda finding: finding.ratio, reverse=verdict != "improvement")
            yield from _table(title, CHANGE_HEADER, list(map(change_row, found)))
    if any(finding.metric == "accuracy" for finding in report.having(*_CHANGES)):
        yield ON_ACCURACY
    for verdict, title in _LISTS.items():
        if found := sorted(report.having(verdict), key=lambda finding: not finding.is_lost):
            yield from _table(title, ["case", "metric", "note"], list(map(_listed, found)))
    yield from _advice(report)
    if reasons := Counter(finding.note for finding in report.having("skipped")):
        rows = [[str(count), code_if_odd(why, in_table=True)] for why, count in reasons.items()]
        yield from _table("Skipped, and named in the JSON report", ["cases", "reason"], rows)
    if timings := [finding for finding in report.having("unchanged") if finding.metric == "time"]:
        yield from _table("Times within the noise", CHANGE_HEADER, list(map(change_row, timings)))
    if rows := [
        [cell(row.name), *map(_seconds, (row.median, row.q1, row.q3)), str(row.rounds)]
        for row in report.micro
    ]:
        header = ["test", "median", "first quartile", "third quartile", "rounds"]
        yield from _table("Micro-benchmarks, which are not judged", header, rows)
    if report.notes:
        yield "## Notes"
        yield "\n".join(f"- {code_if_odd(note)}" for note in report.notes)


def _advice(report: Report) -> Iterator[str]:
    worse = sorted(report.having("regression"), key=lambda finding: -finding.ratio)
    unsettled = report.having("inconclusive")[:_MOST_ROWS]
    lost = [finding for finding in report.findings if finding.can_be_excused]
    if not (worse or unsettled or lost):
        return
    yield "## What to do"
    if commands := dict.fromkeys(finding.command for finding in worse[:_MOST_ROWS] + unsettled):
        yield "To reproduce each:"
        yield _block("\n".join(commands), "sh")
    if unsettled:
        yield "What is inconclusive varies too much: use a quieter machine, or a wider threshold."
    for finding in [finding for finding in worse + lost if finding.detail][:_MOST_DETAILS]:
        yield f"Output of {code(finding.case)}:"
        yield _block(finding.detail[-_DETAIL_CHARACTERS:])
    if any(finding.verdict == "removed" for finding in lost):
        yield "If a case was only renamed, give it its old name with `Case(name=...)`."
    if worse or lost:
        yield f"If this is intended, commit these lines to `{acceptances.FILE}`, with a reason:"
        yield _block(acceptances.suggestion((worse + lost)[:_MOST_ROWS]), "toml")


def _listed(finding: Finding) -> list[str]:
    note = f"{finding.note}; accepted: {finding.excuse}" if finding.excuse else finding.note
    return [cell(finding.case), code_if_odd(finding.metric, True), code_if_odd(note, True)]


def _table(title: str, header: list[str], rows: list[list[str]]) -> Iterator[str]:
    yield f"## {title}"
    yield tabulate(rows[:_MOST_ROWS], header, tablefmt="github", disable_numparse=True)
    if len(rows) > _MOST_ROWS:
        yield f"The JSON report has {len(rows) - _MOST_ROWS} more."


def change_row(finding: Finding) -> list[str]:
    interval = f"n = {finding.samples}" if finding.samples else ""
    if finding.samples == 1 and finding.low == finding.high:
        interval = "exact"
    elif not math.isnan(finding.low):
        interval = f"{finding.low:z.2f} to {finding.high:z.2f} (n = {finding.samples})"
    return [
        cell(finding.case),
        code_if_odd(finding.metric, in_table=True),
        *(_amount(finding.metric, value) for value in (finding.base, finding.head)),
        f"{finding.ratio:z.2f}" if finding.samples else "fails" * (finding.verdict == "regression"),
        interval,
        code_if_odd(finding.note, in_table=True),
    ]


def _amount(metric: str, value: float) -> str:
    if math.isnan(value):
        return ""
    if metric in ("traced memory", "process memory"):
        return f"{value / 1e6:.1f} MB" if value >= 1e6 else f"{value / 1e3:.1f} kB"
    if metric == "time":
        return _seconds(value)
    if metric == "accuracy":
        return f"{value:.10g}"
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"


def _seconds(value: float) -> str:
    factor, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{value * factor:.4g} {unit}"


def code(text: str) -> str:
    """A code span, in which no markup, link or @mention is live."""
    text = " ".join(text.split())
    return f"{_ticks(text, 1)} {text} {_ticks(text, 1)}" if "`" in text else f"`{text}`"


def cell(text: str) -> str:
    return code(text).replace("|", "\\|")


def code_if_odd(text: str, in_table: bool = False) -> str:
    if re.fullmatch(r"(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ ,;:.%'-])*", text):
        return text
    text = text[:300]
    return cell(text) if in_table else code(text)


def _block(text: str, language: str = "text") -> str:
    return f"{_ticks(text, 3)}{language}\n{text.strip()}\n{_ticks(text, 3)}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
