import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import GUIDE, curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.core.status import SUCCESSES

_SEEDS, _ITERATIONS = 5, 500
# Per start: c in (c W, H / c), and the largest step in tenths of a decade above 1/L. From the
# unbalanced start, a very long step knocks the factors into balance, and can then work.
_STARTS = {"the start is balanced": (1, 10), "the start is unbalanced": (10, 24)}
_SHORTEST = -12
_WORKS, _MORE = 0.05, 3
_RULES = {"block-pgd": "With one constant step", "adaptive-bcd": "With each block's own 1/L"}


def measure(lab: Lab) -> pd.DataFrame:
    rows = []
    for seed in lab.seeds(_SEEDS):
        problem: Any = sb.problem("nmf-flat", decay=0, rank=5, data_seed=seed)
        W, H = lab.solve(problem, "pgd", seed=seed, iterations=0).point
        for (case, (c, longest)), name in product(_STARTS.items(), ["pgd", *_RULES]):
            unit = 1 / problem.lipschitz(start := sb.Blocks([c * W, H / c]))
            for multiple in (10 ** (tenths / 10) for tenths in range(_SHORTEST, longest + 1)):
                option: dict[str, Any] = (
                    {"scale": multiple} if name == "adaptive-bcd" else {"step": multiple * unit}
                )
                solver = sb.solver(name, **option)
                run = lab.solve(problem, solver, start=start, iterations=_ITERATIONS)
                error = run.rows[-1]["relative_error"] if run.status in SUCCESSES else math.inf
                rows.append([case, name, seed, multiple, error])
    return pd.DataFrame(rows, columns=["case", "solver", "seed", "multiple", "error"])


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    works = evidence.assign(works=evidence.error <= _WORKS)
    counts = works.groupby(["case", "seed", "solver"]).works.sum().unstack()
    for (solver, part), (case, own) in product(_RULES.items(), counts.groupby("case")):
        more = (own[solver] - own.pgd).median()
        measured = f"{more:+g} ({own[solver].median():g} against {own.pgd.median():g})"
        yield Check(case, measured, more >= _MORE, part)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, axes = panels(2)
    capped = evidence.assign(error=evidence.error.clip(upper=1))
    for ax, (case, own) in zip(axes, capped.groupby("case"), strict=True):
        curves(ax, own, "multiple", "error", "solver")
        ax.axhline(_WORKS, label="a step works below this", **GUIDE)
        ax.set(title=case, xlabel="step, in units of 1/L", ylabel="relative error, capped at 1")
    legend_below(figure, axes[0])
    return figure


CLAIM = Claim(
    statement="Block methods tolerate more step sizes than PGD.",
    source=sources.FIRST_ORDER_TALK,
    study=f"""NMF of {_SEEDS} simulated 100 x 50 products of uniform rank-5 factors, from a uniform
    start (W, H) and from the unbalanced (10 W, H / 10). `pgd`, `block-pgd` and `adaptive-bcd` each
    try the same multiples of their default step, ten to a decade. A step works if the relative
    error after {_ITERATIONS} iterations is at most {_WORKS}. The table gives the median of the
    difference in working steps, then the two medians.""",
    criterion=f"""In the median, at least {_MORE} more steps work than for PGD, which is a range
    twice as wide.""",
    remark="""Steps are counted on a grid, so a range that is close to twice PGD's falls on either
    side of the criterion, depending on the seeds.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
