from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import cost_to, shown, with_share

_SPEC = "smf-synthetic[samples=100,features=30,rank=3,noise=0.1,scale=spectral,intercept=false]"
_DATASETS, _STARTS = 5, 3
_CASES = [("w", 1.25), ("w", 2.8), ("h", 1.25), ("h", 2.8), ("w", 30), ("w", 450)]
_LEVELS = (1e-3, 1e-6, 1e-9)
_SLOWING, _SAME_POINT, _SAME_VALUE = 3, 1e-6, 1e-9


def measure(lab: Lab) -> pd.DataFrame:
    traces: list[pd.DataFrame] = []
    for (model, conditioning), seed in product(_CASES, lab.seeds(_DATASETS)):
        # With data of norm 1 and xi = ridge, mu = 2 xi and L = mu + 1/4.
        mu, covered = 0.25 / (conditioning - 1), conditioning < 3
        problem = sb.problem(_SPEC, model=model, xi=mu / 2, ridge=mu / 2, data_seed=seed)
        lpgd = sb.solver("lpgd", step=2 / (2 * mu + 0.25), accuracy=1e-13)
        iterations = 2000 if covered else 150
        runs = [
            lab.solve(problem, lpgd, seed=start, iterations=iterations, tolerance=1e-10)
            for start in lab.seeds(_STARTS if covered else 1)
        ]
        rival = lab.solve(problem, "adaptive-bcd", seed=seed, iterations=300)
        first = _lifted(runs[0].point, model)
        for run in runs:
            traces.append(
                run.trace[["iteration", "stationarity"]].assign(
                    run=len(traces),
                    case=f"L/mu is {conditioning} in SMF-{model.upper()}",
                    conditioning=conditioning,
                    apart=np.linalg.norm(_lifted(run.point, model) - first) / np.linalg.norm(first),
                    above=run.rows[-1]["objective"] / rival.rows[-1]["objective"] - 1,
                )
            )
    return with_share(pd.concat(traces, ignore_index=True))


def _lifted(x: sb.Blocks, model: str) -> Any:
    W, H, beta, _ = x
    return np.append(W @ H, W @ beta if model == "w" else beta.T @ H)


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for case, own in evidence.groupby("case", sort=False):
        runs = own.groupby("run")
        early, middle, last = (runs.apply(cost_to, level) for level in _LEVELS)
        measured = shown(last.median(), 2)
        if own.conditioning.iloc[0] >= 3:
            yield Check(case, measured, None)
            continue
        slowing = ((last - middle) / (middle - early)).where(last < np.inf, np.inf).max()
        agree = (runs.apart.last() <= _SAME_POINT) & (runs.above.last() <= _SAME_VALUE)
        measured += f"; slowing {slowing:.1f}; {agree.sum()} of {len(agree)} agree"
        yield Check(case, measured, bool(slowing <= _SLOWING and agree.all()))


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, height=3.8)
    first = evidence[evidence.run == evidence.groupby("case").run.transform("first")]
    curves(ax, first[first.iteration <= 150], "iteration", "share", "case", log="y")
    ax.set(xlabel="iteration", ylabel="stationarity / its start", title="one run of each case")
    legend_below(figure, ax, columns=3)
    return figure


CLAIM = Claim(
    statement="LPGD converges linearly to the global minimizer when L/mu < 3.",
    source=f"{sources.SMF_TALK}; {sources.LPGD}",
    study=f"""`{_SPEC}`, which is simulated: {_DATASETS} data sets, with {_STARTS} random starts
    each. `xi` = `ridge` sets L/mu of the lifted objective. The step is 2 / (L + mu), which lies
    between 1 / (2 mu) and 3 / (2 L) exactly when L/mu < 3. The table gives the median iterations
    until stationarity is 1e-9 of its start, of at most 2,000 (150 outside the claim), then the
    worst slowing and the runs that agree.""",
    criterion=f"""Every run gets there. Its slowing, the iterations from 1e-6 to 1e-9 over those
    from 1e-3 to 1e-6, is at most {_SLOWING}. And it agrees: it ends within a relative 1e-6 of the
    first start's lifted matrix, and at most a relative 1e-9 above the objective of `adaptive-bcd`
    after 300 iterations.""",
    remark="""The limit on slowing is strict: a linear rate that follows a faster first phase can
    exceed it. Agreement of all starts is evidence of a global minimizer, and no proof. L/mu < 3
    needs a ridge term, which the authors' released solver sets to zero, and in SMF-W either scaled
    data or a ridge of the size of the data's squared norm.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
