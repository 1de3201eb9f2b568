from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import dots, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import final

_STARTS = {
    "the start is oversized": "nmf-flat[start=raw]",
    "the start is rescaled": "nmf-flat[start=rescaled]",
}
_INNER = {"accurate": "blocks are solved accurately", "step": "blocks get one step"}
_RADII, _RHOS = "[1,2,4,8]", "[0.001,0.01,0.1,1]"
_SEEDS = 15
_BETTER = 10


def measure(lab: Lab) -> pd.DataFrame:
    frames = []
    for inner, clause in _INNER.items():
        solvers = [
            f"bcd-dr[inner={inner},radius={_RADII}]",
            f"bcd[inner={inner}]",
            f"bmm[inner={inner},rho={_RHOS}]",
            "mu[rho=[0,0.01,0.1,1]]",
        ]
        runs = lab.by_case(lab.run(inner, _STARTS, solvers, seeds=_SEEDS, tune=True).runs)
        runs = runs.assign(case=runs.case + f" and {clause}")
        frames.append(runs.assign(error=final(runs, "relative_error")))
    return pd.concat(frames)[["case", "method", "seed", "tuned", "error"]]


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for case, own in evidence.groupby("case", sort=False):
        errors = own.groupby("method").error.median()
        ours, rivals = errors["bcd-dr"], errors.drop("bcd-dr")
        measured = f"{ours:.0e} against {rivals.min():.0e} (`{rivals.idxmin()}`)"
        yield Check(case, measured, _BETTER * ours < rivals.min())


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, height=3.8)
    dots(ax, evidence, "error", "case", "method")
    ax.set_xlabel("relative error after 100 iterations")
    legend_below(figure, ax)
    return figure


CLAIM = Claim(
    statement="A diminishing radius beats BCD, BMM and MU on a flat problem.",
    source=f"{sources.FIRST_ORDER_TALK}; {sources.RADIUS}",
    study=f"""`nmf-flat`, a simulated **substitute**: no generator of the talk's problem was found.
    Each solver runs 100 iterations from {_SEEDS} uniform starts, which are far too large for the
    data, and from the same starts rescaled to fit. A block gets 30 gradient steps, or the one step
    that the talk writes. `bcd-dr` (radius), `bmm` and `mu` (rho) each choose among four values on
    three other seeds; `bcd` has nothing to choose.""",
    criterion=f"""The median relative error of `bcd-dr` is under 1/{_BETTER} of that of the best of
    the other three.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
