from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import GUIDE, curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import cost_to, shown

_XIS = (0.1, 1, 5, 10)
_DATASETS, _RANK, _ITERATIONS, _STEP, _DIVISOR = 3, 2, 200, 0.01, 10
_LEVEL, _EARLY = 0.1, 0.5


def measure(lab: Lab) -> pd.DataFrame:
    traces: list[pd.DataFrame] = []
    for seed, xi in product(lab.seeds(_DATASETS), _XIS):
        mnist: Any = sb.problem("smf-mnist[samples=400,scale=none]", data_seed=seed)
        data, rng = mnist.data / _DIVISOR, np.random.default_rng([seed, 1])
        problem = sb.problem(
            "smf", data=data, labels=mnist.labels, rank=_RANK, xi=xi, ridge=0, scale="none"
        )
        shapes = [(data.shape[1], _RANK), (_RANK, len(data)), (_RANK, 1), (1, 1)]
        start = sb.Blocks([rng.random(shape) for shape in shapes])
        run = lab.solve(problem, f"lpgd[step={_STEP}]", start=start, iterations=_ITERATIONS)
        # No point is below this: the loss is positive, and the SVD is the best fit of its rank.
        floor = xi * np.sum(np.linalg.svd(data, compute_uv=False)[_RANK:] ** 2)
        excess = run.trace.objective - floor
        traces.append(
            run.trace[["iteration"]].assign(run=len(traces), xi=xi, share=excess / excess.iloc[0])
        )
    return pd.concat(traces)


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for level in (_LEVEL, _EARLY):
        costs = evidence.groupby(["xi", "run"]).apply(cost_to, level).groupby("xi").median()
        cells = (shown(cost, 2) if np.isfinite(cost) else f"over {_ITERATIONS}" for cost in costs)
        yield Check(f"LPGD's excess falls to {level:.0%}", ", ".join(cells), None)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1)
    named = evidence.assign(case=[f"xi = {xi:g}" for xi in evidence.xi])
    curves(ax, named, "iteration", "share", "case", log="y")
    ax.axhline(_LEVEL, **GUIDE)
    ax.set(xlabel="iteration of LPGD", ylabel="objective above the floor / its start")
    ax.set_title("our pairing of settings, outside the theorem")
    legend_below(figure, ax)
    return figure


CLAIM = Claim(
    statement="""Plots show the training loss against time for LPGD, adaptive BCD and a neural
    implementation, and no ranking is stated in words. An arrow over them marks a larger xi as
    better conditioned.""",
    source=f"""{sources.FIRST_ORDER_TALK}, the last slide of the case study on SMF, with job
    postings and semi-synthetic MNIST. {sources.SMF_TALK}, slide 39, whose figure has the arrow and
    the values of xi, and its summary on slide 40.""",
    study=f"""`lpgd` on {_DATASETS} draws of the authors' semi-synthetic MNIST at rank {_RANK}. We
    combine settings from two experiments in {sources.SMF_CODE}:
    a step of {_STEP}, no ridge, uniform starting factors, and,
    as in their script for the job postings, a step that stays constant and data divided by
    {_DIVISOR}. The table gives the median iterations at xi = 0.1, 1, 5 and 10, until the
    objective's excess over a floor falls to a share of its start. The floor is xi times the squared
    error of the truncated SVD, which no point can pass.""",
    criterion="None. The slides give no number or sentence to hold these counts against.",
    untested={
        "The times": """those are times of the authors' programs, of which the neural one ran on a
        GPU. Ours are other programs on a CPU, and we lack the job postings.""",
        "The effect of xi": """any criterion would be our reading of an arrow, and the order of the
        counts below depends on the level at which they are read.""",
    },
    remark="""The logistic loss swings at this step, and at xi = 0.1 one swing can halve the excess.
    That may come from our pairing of the job postings' settings with MNIST. This run has no ridge,
    so it is outside the theorem of [lpgd-rate](#lpgd-rate).""",
    measure=measure,
    judge=judge,
    draw=draw,
)
