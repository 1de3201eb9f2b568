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

_SEEDS, _ITERATIONS = 3, 500
# Per start: c in (c W, H / c), and the largest step in tenths of a decade above 1/L. From the
# unbalanced start, a very long step knocks the factors into balance, and can then work.
_STARTS = {"the start is balanced": (1, 10), "the start is unbalanced": (10, 24)}
_SHORTEST = -12
_WORKS, _DIVERGED = 0.05, 1e30
_RULES = {
    "adaptive-bcd": "Adaptive block steps work over a wider range, in our NMF test",
    "block-pgd": "One constant step for both blocks (our variant)",
}


def _final_error(problem: Any, points: Iterator[sb.Blocks]) -> float:
    for x in points:
        if not max(x[0].max(), x[1].max()) < _DIVERGED:
            return math.inf
    return problem.measure(x)["relative_error"]


def measure(lab: Lab) -> pd.DataFrame:
    rows = []
    for seed in lab.seeds(_SEEDS):
        problem: Any = sb.problem("nmf-flat[decay=0,rank=5,start=raw]", data_seed=seed)
        W, H = lab.start(problem, seed)
        for (case, (c, longest)), name in product(_STARTS.items(), ["pgd", *_RULES]):
            unit = 1 / problem.lipschitz(start := sb.Blocks([c * W, H / c]))
            for multiple in (10 ** (tenths / 10) for tenths in range(_SHORTEST, longest + 1)):
                option = (
                    f"scale={multiple}" if name == "adaptive-bcd" else f"step={multiple * unit}"
                )
                points = lab.iterates(problem, f"{name}[{option}]", _ITERATIONS, start=start)
                rows.append([case, name, seed, multiple, _final_error(problem, points)])
    return pd.DataFrame(rows, columns=["case", "solver", "seed", "multiple", "error"])


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    works = evidence.assign(works=evidence.error <= _WORKS)
    counts = works.groupby(["case", "seed", "solver"]).works.sum().unstack()
    for (solver, part), (case, own) in product(_RULES.items(), counts.groupby("case")):
        more = (own[solver] - own.pgd).median()
        measured = (
            f"{10 ** (more / 10):.1f} ({own[solver].median():g} against {own.pgd.median():g})"
        )
        yield Check(case, measured, more > 0 if solver == "adaptive-bcd" else None, part)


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
    statement="""Block coordinate descent, in which each block has a step size of its own, is known
    to be much less sensitive to the choice of steps than PGD.""",
    source=f"""{sources.SMF_TALK}, slides 19 to 21 and 26. {sources.FIRST_ORDER_TALK}, the slides on
    the two-block structure.""",
    study=f"""NMF, the talks' example, of {_SEEDS} simulated 100 x 50 products of uniform rank-5
    factors, from a uniform start (W, H) and from the unbalanced (10 W, H / 10). `adaptive-bcd`
    tries multiples of the talks' step, 1/L of each block, and `pgd` the same multiples of 1/L at
    the start, ten to a decade. A step works if the relative error after {_ITERATIONS} iterations is
    at most {_WORKS}. The table gives the median factor by which the working range is wider than
    PGD's, then how many steps work for each. `block-pgd` forces one step on both blocks, which the
    talks do not ask for.""",
    criterion="In the median, more steps work than for PGD.",
    untested={
        "Much more robust, with a free step for each block": """the slides put no number on the gain
        and name no steps. We try only multiples of the adaptive rule that they give next."""
    },
    measure=measure,
    judge=judge,
    draw=draw,
)
