from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import GUIDE, curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import final, log_slope

_SIZES = (200, 800, 3200, 12_800)
_DATASETS, _ITERATIONS = 24, 100
_SLOPE = -0.4


def measure(lab: Lab) -> pd.DataFrame:
    cases = {str(size): f"smf-synthetic[samples={size},start=svd]" for size in _SIZES}
    results = lab.run("runs", cases, ["adaptive-bcd"], datasets=_DATASETS, iterations=_ITERATIONS)
    runs = lab.by_case(results.runs)
    runs = runs.assign(samples=runs.case.astype(int), error=final(runs, "estimation_error"))
    return runs[["solver", "samples", "error"]]


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    slope = log_slope(evidence.groupby("samples").error.mean())
    yield Check("the data follows the substitute model", f"slope {slope:.2f}", slope <= _SLOPE)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1)
    curves(ax, evidence, "samples", "error", "solver")
    medians = evidence.groupby("samples").error.median()
    law = medians.iloc[0] * (medians.index / medians.index[0]) ** -0.5
    ax.plot(medians.index, law, label="slope -1/2", **GUIDE)
    ax.set(xlabel="samples", ylabel="error of the classifier W beta")
    legend_below(figure, ax)
    return figure


CLAIM = Claim(
    statement="SMF's estimation error falls like n^(-1/2).",
    source=f"{sources.SMF_TALK}; {sources.LANDSCAPE}",
    study=f"""`smf-synthetic`, a simulated **substitute** for the authors' generative model, with
    {_DATASETS} data sets at each of {_SIZES[0]} to {_SIZES[-1]:,} samples. `adaptive-bcd` runs
    {_ITERATIONS} iterations from the SVD, at the xi that makes the objective the negative
    log-likelihood. The error is the distance of W beta from the planted classifier; H grows with n
    and is not scored.""",
    criterion=f"""The mean error falls with a slope of {_SLOPE} or steeper on log axes. The theorem
    is an upper bound, so a steeper slope passes.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
