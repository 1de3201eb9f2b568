"""The claims' page: a summary table, then each study with its checks and its figure."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from stepbench.claims.claim import Check, Claim, verdicts
from stepbench.results.provenance import describe_machine

_INTRODUCTION = """
Each claim is a short study, with a criterion that was fixed before the study first ran. A claim
**holds** if every case meets the criterion, and **does not show** if none does. Otherwise it
**holds only when** one of the passing cases applies. A claim that says two things gets a verdict
for each. Verdicts speak of the cases that were tried, with this package's solvers, and not of the
theorems. The claims are in our words, after the talks, the authors' code and the papers' abstracts.
"""
_USAGE = """
| Command | Does |
| --- | --- |
| `stepbench claims` | Runs all studies, prints the summary, and writes this page into `--out`, by default `results/claims` |
| `stepbench claims radius rlqn` | The same for some claims |
| `stepbench claims --set 1` | Uses another set of seeds. Set k starts at seed 1000 k, for data, starts and walks. Tuning has three seeds of its own, the same for all sets. |
| `stepbench claims --set 0 --set 1 --set 2 --page docs/claims.md` | Writes the page of the manual, and its figures into `images` beside it |

The same command resumes after an interruption, and measures again once the code or the machine has
changed. It exits with 0 whatever the verdicts, with 1 if a run broke, and with 2 for a wrong call.
`smf-timing`, `inexact-rgd` and `rlqn` measure time, so run them on an idle machine.
"""  # noqa: E501
_MARKS = {True: "✓ ", False: "✗ ", None: ""}


@dataclass(frozen=True)
class Outcome:
    """A claim, with its evidence from each set of seeds."""

    name: str
    claim: Claim
    evidence: Mapping[int, pd.DataFrame]

    @cached_property
    def checks(self) -> dict[int, list[Check]]:
        return {number: list(self.claim.judge(own)) for number, own in self.evidence.items()}

    @cached_property
    def _by_part(self) -> dict[str, dict[str, list[int]]]:
        """Per part, each verdict with the sets that gave it."""
        parts: dict[str, dict[str, list[int]]] = {}
        for number, checks in self.checks.items():
            for part, verdict in verdicts(checks).items():
                parts.setdefault(part, {}).setdefault(verdict, []).append(number)
        return parts

    @property
    def agrees(self) -> bool:
        return all(len(given) == 1 for given in self._by_part.values())

    @property
    def verdict(self) -> str:
        """A sentence per part. Where the sets differ, it gives each one's verdict."""
        sentences = []
        for part, given in self._by_part.items():
            text = "; ".join(
                verdict + (f" (set {', '.join(map(str, sets))})" if len(given) > 1 else "")
                for verdict, sets in given.items()
            )
            sentences.append(f"{part}: {text}." if part else f"{text[0].upper()}{text[1:]}.")
        return " ".join(sentences)


def summary(outcomes: list[Outcome], linked: bool = False) -> str:
    several = len(outcomes[0].evidence) > 1
    rows = [
        [f"[{o.name}](#{o.name})" if linked else o.name, _line(o.claim.statement), o.verdict]
        + ["yes" if o.agrees else "**no**"] * several
        for o in outcomes
    ]
    return _table(["Name", "Claim", "Verdict"] + ["Same on all sets"] * several, rows)


def write_page(outcomes: list[Outcome], page: Path, command: str) -> None:
    """Write the page, and the figures into the folder `images` beside it."""
    import matplotlib

    from stepbench.reports.figures.style import THEME

    (images := page.parent / "images").mkdir(parents=True, exist_ok=True)
    first = next(iter(outcomes[0].evidence))
    with matplotlib.rc_context(THEME):
        for outcome in outcomes:
            figure = outcome.claim.draw(outcome.evidence[first])
            figure.savefig(images / f"claims-{outcome.name}.png", dpi=90)
    made = f"""`{command}` wrote this page, on one thread of: {describe_machine()["processor"]}. In
    the tables, ✓ meets the criterion, ✗ does not, and a row with neither is not judged. Figures
    show set {first}: a dot is a seed, a cross at the edge never got there, and a line with a band
    is the median and the range."""
    blocks = ["# Claims", summary(outcomes, linked=True), _wrap(_INTRODUCTION), _wrap(made)]
    blocks += [block for outcome in outcomes for block in _section(outcome)]
    page.write_text("\n\n".join([*blocks, "## Running the studies", _USAGE.lstrip()]), "utf-8")


def _section(outcome: Outcome) -> list[str]:
    claim, cells = outcome.claim, dict[tuple[str, str], list[str]]()
    for checks in outcome.checks.values():
        for check in checks:
            cell = _MARKS[check.passed] + check.measured
            cells.setdefault((check.part, check.case), []).append(cell)
    parts = list(dict.fromkeys(part for part, _ in cells))
    rows = [[*key, *cells[key]] for key in sorted(cells, key=lambda key: parts.index(key[0]))]
    header = ["Part", "Case", *(f"Set {number}" for number in outcome.checks)]
    skip = parts == [""]
    return [
        f"## {outcome.name}",
        _wrap(f"**Claim.** {claim.statement} Source: {claim.source}."),
        _wrap(f"**Study.** {claim.study}"),
        _wrap(f"**Criterion.** {claim.criterion}"),
        _wrap(f"**Verdict.** {outcome.verdict}"),
        _table(header[skip:], [row[skip:] for row in rows]),
        f"![The measurements behind {outcome.name}](images/claims-{outcome.name}.png)",
        *([_wrap(claim.remark)] if claim.remark else []),
    ]


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _line(text: str) -> str:
    return " ".join(text.split())


def _wrap(text: str) -> str:
    return textwrap.fill(_line(text), 104, break_long_words=False, break_on_hyphens=False)
