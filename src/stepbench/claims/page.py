"""The claims' page: a summary table, then each study with its checks and its figure."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim, verdicts
from stepbench.results.provenance import describe_machine

_INTRODUCTION = f"""
Each section of this page states one published claim about a method in this package, runs a study of
it, and gives a verdict.

The claims come from two talks by Hanbaek Lyu: "{sources.FIRST_ORDER_TITLE}" (May 2024), whose
slides are named by their headings or content, and "{sources.SMF_TITLE}" (SIAM MDS 2024), whose
slides are numbered as in its PDF. Each is put in our words. We read the talks, the authors' public
code and abstracts of their papers, and not the papers' full texts.

The studies run this package's solvers, with the authors' instances and settings where those are
public. **Our criteria and instances were chosen after pilot runs**, so a study illustrates a claim
and is no blind test of it. The authors have not reviewed this page.

A part of a claim **holds** if every judged case meets the criterion, and **does not show** if none
does; in between, the verdict names the cases. It is **not tested** if a fair test needs data, code
or definitions that we lack, which says nothing against it. No verdict is about a proof: for a bound
O(...), "holds" means that these runs kept to its order, and a finite run could not refute it.

Several studies report an **exponent**: the q in N ~ eps^-q, where N is the iterations to
stationarity eps. Unless a study says otherwise, it is fitted to the least stationarity so far, over
the last nine tenths of the run, which ends at 1e-10 of the start. A linear rate gives a q near 0.
"""
_USAGE = """
| Command | Does |
| --- | --- |
| `stepbench claims` | Runs all studies, prints the summary, and writes this page into `--out`, by default `results/claims` |
| `stepbench claims radius rlqn` | The same for some claims |
| `stepbench claims --set 1` | Uses another set of seeds. Set k starts at seed 1000 k, for data, starts and walks. |
| `stepbench claims --set 0 --set 1 --set 2 --page docs/claims.md` | Writes the page of the manual, and its figures into `images` beside it |

The same command resumes after an interruption, and measures again once the code or the machine has
changed. It exits with 0 whatever the verdicts, with 1 if a run broke, and with 2 for a wrong call.
`rlqn` measures time, so run it on an idle machine.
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
        return " ".join(sentences + [f"{part}: not tested." for part in self.claim.untested])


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
    the tables, ✓ meets the criterion, ✗ does not, and a set is a batch of seeds. Figures show set
    {first}: a dot is a seed, a cross at the edge never got there, and a line with a band is the
    median and the range."""
    blocks = ["# Published claims, tested", *map(_wrap, [*_INTRODUCTION.split("\n\n"), made])]
    blocks += ["## Verdicts", summary(outcomes, linked=True)]
    blocks += [block for outcome in outcomes for block in _section(outcome)]
    page.write_text("\n\n".join([*blocks, "## Running the studies", _USAGE.lstrip()]), "utf-8")


def _section(outcome: Outcome) -> list[str]:
    claim, asides = outcome.claim, _checks_table(outcome, judged=False)
    return [
        f"## {outcome.name}",
        _wrap(f"**Claim.** {claim.statement}"),
        _wrap(f"**Source.** {claim.source}"),
        _wrap(f"**Study.** {claim.study}"),
        _wrap(f"**Criterion.** {claim.criterion}"),
        _wrap(f"**Verdict.** {outcome.verdict}"),
        *_checks_table(outcome, judged=True),
        *(_wrap(f"**Not tested.** {part}: {reason}") for part, reason in claim.untested.items()),
        *(["**Shown, and not judged.**", *asides] if asides else []),
        f"![The measurements behind {outcome.name}](images/claims-{outcome.name}.png)",
        *([_wrap(claim.remark)] if claim.remark else []),
    ]


def _checks_table(outcome: Outcome, judged: bool) -> list[str]:
    """The table of the judged checks or of the others, if there are any."""
    cells: dict[tuple[str, str], list[str]] = {}
    for checks in outcome.checks.values():
        for check in checks:
            if judged == (check.passed is not None):
                cell = _MARKS[check.passed] + check.measured
                cells.setdefault((check.part, check.case), []).append(cell)
    parts = list(dict.fromkeys(part for part, _ in cells))
    rows = [[*key, *cells[key]] for key in sorted(cells, key=lambda key: parts.index(key[0]))]
    header = ["Part", "Case", *(f"Set {number}" for number in outcome.checks)]
    skip = parts == [""]
    return [_table(header[skip:], [row[skip:] for row in rows])] if rows else []


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _line(text: str) -> str:
    return " ".join(text.split())


def _wrap(text: str) -> str:
    return textwrap.fill(_line(text), 104, break_long_words=False, break_on_hyphens=False)
