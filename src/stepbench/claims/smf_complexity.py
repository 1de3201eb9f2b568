import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import GUIDE, curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import shown

_MNIST = "smf-mnist[samples=400,rank=2,ridge=0,start=random,{}]"
_CASES = {
    f"xi is {xi} on MNIST": _MNIST.format(f"xi={xi},scale=none,nonnegative=true")
    for xi in (0.1, 1, 10)
} | {
    "the blocks lie in norm balls, on MNIST": _MNIST.format("xi=0.1,scale=centre"),
    "the data is `smf-cancer`, unconstrained": "smf-cancer[rank=2,xi=0.01,ridge=0,start=random]",
}
#: Small enough that the constraints are active.
_BALLS = {"the blocks lie in norm balls, on MNIST": {"W": 1, "H": 50, "beta": 1, "Gamma": 1}}
_SEEDS, _STAGES = 2, (0, 5, 50, 500)
# A smaller fall of the objective, in relation, would be lost in rounding.
_RESOLVED = 1e-11


def _stationarity(problem: Any, x: sb.Blocks) -> tuple[float, float]:
    """The norm of the blocks' gradient mappings at x itself, and the largest block constant."""
    blocks = [problem.block(x, index) for index in range(len(x))]
    mappings = [
        np.linalg.norm(value - block.project(value - block.gradient(value) / block.lipschitz))
        * block.lipschitz
        for block, value in zip(blocks, x, strict=True)
    ]
    return math.hypot(*mappings), max(float(block.lipschitz) for block in blocks)


def measure(lab: Lab) -> pd.DataFrame:
    rows = []
    for (case, spec), seed in product(_CASES.items(), lab.seeds(_SEEDS)):
        problem: Any = sb.problem(spec, max_norm=_BALLS.get(case), data_seed=seed)
        points = lab.iterates(problem, "adaptive-bcd[scale=1]", _STAGES[-1], seed=seed)
        for iteration, x in enumerate(points):
            rows.append([case, seed, iteration, problem.objective(x), *_stationarity(problem, x)])
    columns = ["case", "seed", "iteration", "objective", "stationarity", "curvature"]
    return pd.DataFrame(rows, columns=columns)


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for case, own in evidence.groupby("case", sort=False):
        used = max(max(_shares_of_the_bound(run)) for _, run in own.groupby("seed"))
        yield Check(case, shown(used, 2), used <= 1, "The bound, with our constant")


def _shares_of_the_bound(run: pd.DataFrame) -> Iterator[float]:
    """Per stage, N eps^2 / (2 L fall). A stage at rest, to rounding, uses none of it."""
    run = run.set_index("iteration")
    for first, last in pairwise(_STAGES):
        stage = run.loc[first:last]
        needed = (last - first) * stage.stationarity.min() ** 2 / (2 * stage.curvature.max())
        fall = stage.objective.iloc[0] - stage.objective.iloc[-1]
        if needed <= _RESOLVED * stage.objective.iloc[0]:
            yield 0.0
        else:
            yield needed / fall if fall > 0 else math.inf


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, height=3.8)
    runs = evidence.groupby(["case", "seed"]).stationarity
    least = evidence.assign(
        least=(runs.cummin() / runs.transform("first")).clip(lower=1e-5),
        case=evidence.case.str.replace("`", ""),
    )
    curves(ax, least[least.iteration > 0], "iteration", "least", "case")
    ax.plot([1, _STAGES[-1]], [1, _STAGES[-1] ** -0.5], label="slope -1/2", **GUIDE)
    ax.set(xlabel="iteration", ylabel="least so far / its start, down to 1e-5")
    legend_below(figure, ax, columns=2)
    return figure


CLAIM = Claim(
    statement="""Adaptive BCD reaches an eps-stationary point of SMF-W, with convex constraints on
    its blocks, in O(eps^-2) iterations. The bound depends only on each block's conditioning.""",
    source=f"{sources.SMF_TALK}, slides 30 to 32; {sources.LANDSCAPE}.",
    study=f"""`adaptive-bcd`, the slides' Algorithm 1, from {_SEEDS} random starts. MNIST is the
    authors' semi-synthetic recipe at rank 2, with nonnegative W and H as in {sources.SMF_CODE}, and
    xi spans the values on slide 39. With norm balls it is centred, and xi is 0.1.
    `smf-cancer` is the Wisconsin breast cancer table, and not the authors' microarrays. These runs
    cross plateaus, where a fitted exponent says nothing, so we check an inequality that implies the
    order. It is checked afresh on iterations 0 to 5, 5 to 50 and 50 to 500, so that a good start
    cannot hide a stall.""",
    criterion="""N eps² ≤ 2 L (the fall of the objective), where eps is the least norm of the
    projected gradient in those N iterations, and L the largest constant of a single block. The
    slides give no constant; this one is that of gradient descent. The table gives the largest ratio
    of the left side to the right.""",
    untested={
        "Dependence on the blocks' conditioning alone": """we do not vary the joint conditioning
        while the blocks' stays fixed."""
    },
    measure=measure,
    judge=judge,
    draw=draw,
)
