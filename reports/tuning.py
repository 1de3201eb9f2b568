"""What tuning chose, as a table of its own and in a few words for a caption."""

import json
from collections.abc import Iterable, Mapping

from stepbench.reports.comparison import Comparison
from stepbench.reports.layout import Number, Table
from stepbench.reports.wording import in_order, listing, natural_order

_FIXED_START = "on the reported start"
#: The entries of a run's `tuned` that are no options.
_REMARKS = ("for", "not tuned", "at the edge of its grid", "doubt")


def tuning_table(
    comparison: Comparison, places: Mapping[str, int] = {}, labels: Mapping[str, str] = {}
) -> Table | None:
    """For each problem and solver: the chosen options, the trials, and what to doubt."""
    runs = comparison.runs
    choices = runs[runs.tuned != ""].drop_duplicates(["problem", "solver", "tuned"])
    rows: list[list[str | Number]] = []
    for problem in in_order(natural_order(choices.problem), places):
        own = choices[choices.problem == problem].sort_values("solver").itertuples()
        for run in sorted(own, key=lambda run: places.get(run.solver, len(places))):
            facts = json.loads(run.tuned)
            if facts.get("for") in labels:
                facts["for"] = labels[facts["for"]]
            trials = int(facts.pop("trials", 0))
            remarks = [f"{key}: {facts.pop(key)}" for key in _REMARKS if key in facts]
            remarks += [_FIXED_START] * bool(facts.pop(_FIXED_START, None))
            options = ", ".join(f"{key}={value}" for key, value in facts.items())
            rows.append(
                [problem, run.solver, options, Number(str(trials), trials), "; ".join(remarks)]
            )
    if not rows:
        return None
    width = 5 if any(row[-1] for row in rows) else 4
    header = ["problem", "solver", "chosen", "trials", "remarks"][:width]
    caption = "The options that tuning chose, on seeds that no other table reports."
    return Table(caption, header, [row[:width] for row in rows], label="tab:tuning")


def tuning_in_brief(choices: Iterable[tuple[str, str]]) -> str:
    """From solvers and their `tuned`: sentences to append to a caption."""
    facts = [(solver, json.loads(text)) for solver, text in choices]
    tuned = [solver for solver, own in facts if list(own) != ["not tuned"]]
    untuned = [solver for solver, _ in facts if solver not in tuned]
    said = {"Tuned": tuned, "Not tuned": untuned}
    text = "".join(f" {what}: {listing(names)}." for what, names in said.items() if names)
    if flattered := [solver for solver, own in facts if _FIXED_START in own]:
        text += f" The start is fixed, so {listing(flattered)} had tuning on the reported start."
    for aim in natural_order(own["for"] for _, own in facts if "for" in own):
        text += f" Tuned for {aim}: {listing(it for it, own in facts if own.get('for') == aim)}."
    return text
