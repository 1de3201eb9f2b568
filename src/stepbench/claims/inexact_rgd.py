import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import GUIDE, dots, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import cost_to, shown, with_share
from stepbench.core.status import Status

_ERRORS = {
    "the gradient is exact": "relative_error=0",
    "the error is half the gradient": "relative_error=0.5",
    "the error falls like 1/n²": "relative_error=0,error=1,decay=2",
    "the error stays at 0.01": "relative_error=0,error=0.01,decay=0",
}
_PROBLEMS = {
    "the problem is a 200 x 5 eigenspace": "eigenspace-synthetic",
    "the problem is a 1000 x 20 eigenspace": "eigenspace-synthetic[size=1000,rank=20]",
    "the problem is a 200 x 200 completion": "completion",
    "the problem is a 100 x 100 precision matrix": "precision[size=100]",
}
_SEEDS, _ITERATIONS, _LEVEL = 9, 1500, 1e-6
_PARTS = {"iteration": ("Costs no iterations", 1.25), "seconds": ("Saves time", 0.8)}


def measure(lab: Lab) -> pd.DataFrame:
    variants = [sb.solver(f"inexact-rgd[{spec}]", label=case) for case, spec in _ERRORS.items()]
    counted = _ratios(lab, {"eigenspace": "eigenspace-synthetic"}, variants, "iteration")
    timed = _ratios(lab, _PROBLEMS, variants[:1], "seconds")
    return pd.concat([counted.assign(case=counted.solver), timed])[["cost", "case", "ratio"]]


def _ratios(lab: Lab, cases: dict[str, str], variants: list[Any], cost: str) -> pd.DataFrame:
    """Each inexact run's cost over that of `rgd` from the same start."""
    results = lab.run(
        cost, cases, ["rgd", *variants], seeds=_SEEDS, iterations=_ITERATIONS, tolerance=_LEVEL
    )
    runs = lab.by_case(results.runs)
    spent = with_share(results.traces).groupby("run").apply(cost_to, _LEVEL, cost)
    runs["spent"] = spent.where(runs.status == Status.CONVERGED, math.inf)
    exact = runs[runs.solver == "rgd"].set_index(["case", "seed"]).spent.rename("exact")
    runs = runs[runs.solver != "rgd"].join(exact, on=["case", "seed"])
    # Where exact RGD fails too, nothing was shown.
    ratio = (runs.spent / runs.exact).where(runs.exact < math.inf, math.inf)
    return runs.assign(cost=cost, ratio=ratio)


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for (cost, case), ratio in (
        evidence.groupby(["cost", "case"], sort=False).ratio.median().items()
    ):
        part, most = _PARTS[cost]
        yield Check(case, shown(ratio), ratio <= most, part)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, axes = panels(2)
    for ax, (cost, own) in zip(axes, evidence.groupby("cost"), strict=True):
        dots(ax, own, "ratio", "case")
        ax.axvline(_PARTS[cost][1], **GUIDE)
        ax.set(title=_PARTS[cost][0], xlabel=f"{cost.removesuffix('s')}s, inexact / exact")
    return figure


CLAIM = Claim(
    statement="Inexact gradients and retractions cost RGD no iterations, and save time.",
    source=f"{sources.FIRST_ORDER_TALK}; {sources.INEXACT_RGD}",
    study=f"""`inexact-rgd` against `rgd`, both with the step 1/L, on simulated problems, until
    stationarity is 1e-6 of its start; {_SEEDS} seeds. Iterations are counted on the 200 x 5
    eigenspace, with the cheap retraction and random errors in the gradient. Time is taken with the
    cheap retraction alone, since adding errors to an exact gradient cannot save any. No code of the
    authors was found, so the retractions and the errors are **substitutes**.""",
    criterion="""The median of inexact over exact cost is at most 1.25 for iterations, and at most
    0.8 for time.""",
    remark="""The paper proves the bound O(eps^-2) for errors with a bounded sum. A run that is
    slower than exact RGD, whose rate here is linear, does not refute that bound.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
