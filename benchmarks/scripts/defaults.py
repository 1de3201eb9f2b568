"""Each reference solver's iterations at its defaults, over its iterations when tuned.

`python -m benchmarks.scripts.defaults [PART ...]` measures those parts, or all, and prints the
table of all that its folder holds.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

import stepbench as sb
from benchmarks.scripts import defaults_inputs as inputs
from stepbench.catalog.names import registry
from stepbench.core.status import SUCCESSES, Status
from stepbench.results.gaps import attained
from stepbench.study.tuning.axes import ranges_of

SEEDS, TRIALS = 3, 10
AIM = 3
#: The default runs this many times as long as the tuned solver.
PATIENCE = 10
#: Of the fresh inputs. Raise it once a default has been changed with these in view.
DRAW = 1


def tunable(part: str) -> list[str]:
    """The part's solvers that have something to tune."""
    package = inputs.PACKAGES.get(part, part)
    names = [name for name, place in registry("solver").items() if place.split(".")[2] == package]
    return [name for name in names if ranges_of(sb.solver(name))]


def compare(
    problems: list[sb.Problem], solvers: list[str], budget: int, out: Path
) -> Iterator[Any]:
    """For each pairing that fits, the median ratio over seeds, and whether that is a lower bound.

    Both runs must come within the problem's target gap of where the tuned one ends.
    """
    study: dict[str, Any] = {"seeds": SEEDS, "settle": 0, "batch": True, "out": out}
    tuned = sb.run(problems, solvers, iterations=budget, tune=True, trials=TRIALS, **study)
    default = sb.run(problems, solvers, iterations=PATIENCE * budget, **study)
    fitting = tuned.runs[tuned.runs.status != Status.SKIPPED]
    for (solver, problem), runs in fitting.groupby(["solver", "problem"], sort=False):
        ratios = []
        for run in runs.index:
            own, other = _values(tuned, run), _values(default, run)
            if runs.status[run] not in SUCCESSES or not own.iloc[-1] < own.iloc[0]:
                ratios.append((0.0, False))  # tuning lost to any default
                continue
            goal = own.iloc[-1] + runs.target[run] * (own.iloc[0] - own.iloc[-1])
            cost = min(other.index[other <= goal], default=math.inf)
            ratios.append((min(cost, PATIENCE * budget) / own.le(goal).idxmax(), cost == math.inf))
        ratio, is_bound = sorted(ratios)[len(ratios) // 2]
        yield solver, problem, ratio, is_bound, runs.tuned.iloc[0]


def _values(results: sb.Results, run: int) -> pd.Series:
    trace = results.checkpoints
    return attained(results.runs, trace).set_axis(trace.iteration)[np.array(trace.run == run)]


def measure(part: str, draw: int, out: Path) -> pd.DataFrame:
    zoo, by_budget = inputs.zoo(part), defaultdict(list)
    for problem, budget in [*zoo, *inputs.fresh(part, draw)]:
        by_budget[budget].append(problem)
    rows = [
        row
        for budget, problems in by_budget.items()
        for row in compare(problems, tunable(part), budget, out / part)
    ]
    ratios = pd.DataFrame(rows, columns=["solver", "problem", "ratio", "is_bound", "tuned"])
    return ratios.assign(is_fresh=~ratios.problem.isin([problem.name for problem, _ in zoo]))


def table(ratios: pd.DataFrame) -> str:
    """A row per solver, with its least and its largest ratio, and each input that misses."""
    shown = ratios.ratio.map("{:.1f}".format).mask(
        ratios.ratio >= 10, ratios.ratio.map("{:.0f}".format)
    )
    ratios = ratios.assign(shown=ratios.is_bound.map({True: ">", False: ""}) + shown)
    rows = []
    for solver, own in ratios.groupby("solver", sort=False):
        misses = own[own.ratio > AIM]
        spans = [_span(own[~own.is_fresh]), _span(own[own.is_fresh])]
        rows.append([f"`{solver}`", *spans, ", ".join(misses.problem + ": " + misses.shown)])
    header = ["Solver", "Zoo", "Fresh", f"Above {AIM}"]
    text = tabulate(rows, header, tablefmt="github", disable_numparse=True)
    return f"{text}\n\n{(ratios.ratio <= AIM).sum()} of {len(ratios)} are at most {AIM}."


def _span(ratios: pd.DataFrame) -> str:
    ordered = list(ratios.sort_values("ratio").shown)
    return " to ".join(dict.fromkeys(ordered[:1] + ordered[-1:]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(inputs.ZOO))
    parser.add_argument("--draw", type=int, default=DRAW, help="of the fresh inputs")
    parser.add_argument("--out", type=Path, default=Path("results/defaults"))
    given = parser.parse_args()
    if unknown := set(given.parts) - set(inputs.ZOO):
        parser.error(f"no part {min(unknown)}; choose from {', '.join(inputs.ZOO)}")
    for name in given.parts or inputs.ZOO:
        measure(name, given.draw, given.out).to_csv(given.out / f"{name}.csv", index=False)
    files = [given.out / f"{name}.csv" for name in inputs.ZOO]
    print(table(pd.concat([pd.read_csv(f) for f in files if f.exists()], ignore_index=True)))
