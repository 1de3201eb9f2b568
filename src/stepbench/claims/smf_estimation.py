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
    cases = {
        str(size): f"smf-synthetic[samples={size},noise=0.5,xi=2,ridge=0,start=svd]"
        for size in _SIZES
    }
    results = lab.run(
        "runs", cases, ["adaptive-bcd[scale=1]"], datasets=_DATASETS, iterations=_ITERATIONS
    )
    runs = lab.by_case(results.runs)
    runs = runs.assign(samples=runs.case.astype(int), error=final(runs, "estimation_error"))
    return runs[["method", "samples", "error"]]


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    slope = log_slope(evidence.groupby("samples").error.mean())
    part = "The rate, on a model of ours"
    yield Check("n grows", f"slope {slope:.2f}", slope <= _SLOPE, part)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1)
    curves(ax, evidence, "samples", "error", "method")
    medians = evidence.groupby("samples").error.median()
    law = medians.iloc[0] * (medians.index / medians.index[0]) ** -0.5
    ax.plot(medians.index, law, label="slope -1/2", **GUIDE)
    ax.set(xlabel="samples", ylabel="error of the classifier W beta")
    legend_below(figure, ax)
    return figure


CLAIM = Claim(
    statement="""With n independent samples from a generative model, the likelihood has a local
    maximizer within O(n^(-1/2)) of the true parameter. Some factors need an L2 penalty.""",
    source=f"{sources.SMF_TALK}, slide 32; {sources.LANDSCAPE}.",
    study=f"""The slide does not spell out the model, so `smf-synthetic` is ours: low-rank data with
    Gaussian noise and logistic labels, for which SMF's objective is the negative log-likelihood.
    There are {_DATASETS} data sets at each of {_SIZES[0]} to {_SIZES[-1]:,} samples.
    `adaptive-bcd` runs {_ITERATIONS} iterations from the SVD. The error is the distance of W beta
    from the planted classifier, which does not depend on how the factors are scaled, so no penalty
    is used.""",
    criterion=f"""The mean error falls with a slope of {_SLOPE} or steeper on log axes, which allows
    for the scatter of the draws.""",
    untested={"The authors' model and penalty": "they are defined in the paper's full text."},
    measure=measure,
    judge=judge,
    draw=draw,
)
