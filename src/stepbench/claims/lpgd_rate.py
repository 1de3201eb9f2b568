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
from stepbench.claims.readings import FLOOR, cost_to, shown, with_share

_MNIST = "smf-mnist[samples=400,rank=2,scale=spectral,intercept=true,model=w]"
_SMALL = "smf-synthetic[samples=100,features=30,rank=3,noise=0.1,scale=spectral,intercept=false,{}]"
#: Each one's spec, and the loss's share of L: a quarter of the squared norm of what gives the
#: logits. That is 1 for the scaled data or the codes, and n with an intercept.
_INSTANCES = {
    "SMF-W on MNIST": (_MNIST, 100.0),
    "SMF-W on simulated data": (_SMALL.format("model=w"), 0.25),
    "SMF-H on simulated data": (_SMALL.format("model=h"), 0.25),
}
_CASES = [*product(_INSTANCES, (1.25, 2.8)), ("SMF-W on simulated data", 30)]
_DATASETS, _STARTS, _ITERATIONS = 3, 3, 2000
_LEVEL, _SAME_POINT, _SAME_VALUE = 1e-9, 1e-6, 1e-9


def measure(lab: Lab) -> pd.DataFrame:
    traces: list[pd.DataFrame] = []
    for (instance, conditioning), seed in product(_CASES, lab.seeds(_DATASETS)):
        # With xi = ridge, mu = 2 xi and L = mu + loss.
        spec, loss = _INSTANCES[instance]
        mu = loss / (conditioning - 1)
        problem: Any = sb.problem(spec, xi=mu / 2, ridge=mu / 2, data_seed=seed)
        lpgd = sb.solver("lpgd", step=2 / (2 * mu + loss), accuracy=1e-13)
        runs = [
            lab.solve(problem, lpgd, seed=start, iterations=_ITERATIONS, tolerance=FLOOR)
            for start in lab.seeds(_STARTS if conditioning < 3 else 1)
        ]
        rival = lab.solve(problem, "adaptive-bcd[scale=1]", seed=seed, iterations=300)
        first = _lifted(runs[0].point, problem.model)
        for run in runs:
            apart = np.linalg.norm(_lifted(run.point, problem.model) - first)
            traces.append(
                run.trace[["iteration", "stationarity"]].assign(
                    run=len(traces),
                    case=f"L/mu is {conditioning} in {instance}",
                    conditioning=conditioning,
                    apart=apart / np.linalg.norm(first),
                    above=run.rows[-1]["objective"] / rival.rows[-1]["objective"] - 1,
                )
            )
    return with_share(pd.concat(traces, ignore_index=True))


def _lifted(x: sb.Blocks, model: str) -> Any:
    W, H, beta, _ = x
    return np.append(W @ H, W @ beta if model == "smf-w" else beta.T @ H)


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for case, own in evidence.groupby("case", sort=False):
        runs = own.groupby("run")
        measured = shown(runs.apply(cost_to, _LEVEL).median(), 2)
        if own.conditioning.iloc[0] >= 3:
            yield Check(case, measured, None)
            continue
        linear = runs.apply(_is_linear)
        agree = (runs.apart.last() <= _SAME_POINT) & (runs.above.last() <= _SAME_VALUE)
        measured += f"; of {len(agree)} runs, {linear.sum()} are linear and {agree.sum()} agree"
        part = "The linear rate, with our scaling, ridge and step"
        yield Check(case, measured, bool(linear.all() and agree.all()), part)


def _is_linear(trace: pd.DataFrame) -> bool:
    """Whether the run arrives, and its second half is nearer a geometric than a power law."""
    if not np.isfinite(end := cost_to(trace, _LEVEL)):
        return False
    late = trace[(trace.iteration >= end / 2) & (trace.share > FLOOR / 10)]
    geometric, power = (
        np.corrcoef(x, np.log(late.share))[0, 1] for x in (late.iteration, np.log(late.iteration))
    )
    return bool(geometric < power)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, height=4.2)
    first = evidence[evidence.run == evidence.groupby("case").run.transform("first")]
    first = first.assign(case=first.case.str.replace(" on simulated data", ", simulated"))
    curves(ax, first[first.iteration <= 150], "iteration", "share", "case", log="y")
    ax.set(xlabel="iteration", ylabel="stationarity / its start", title="one run of each case")
    legend_below(figure, ax, columns=2)
    return figure


CLAIM = Claim(
    statement="""If the lifted objective has a condition number L/mu below 3 and the step is small,
    LPGD converges exponentially fast to the global minimizer.""",
    source=f"{sources.SMF_TALK}, slides 37 to 39; {sources.LPGD}.",
    study=f"""The authors' semi-synthetic MNIST, and small simulated data: {_DATASETS} data sets of
    each, with {_STARTS} random starts. To meet the condition, the data is centred and scaled to
    norm 1, and a ridge equal to xi sets L/mu. Slide 38 needs the gradient step to contract by more
    than a half, and 2 / (L + mu) does that whenever L/mu < 3. On MNIST at 2.8 this is 0.0095, near
    the 0.01 of {sources.SMF_CODE}. The table gives the median iterations until stationarity is 1e-9
    of its start, of at most {_ITERATIONS:,}.""",
    criterion="""Every run gets there, and is linear: a geometric decay fits its second half better
    than a power law, whatever the rate. And it agrees: it ends within a relative 1e-6 of the first
    start's lifted matrix, and at most a relative 1e-9 above the objective of `adaptive-bcd` after
    300 iterations.""",
    remark="Agreement of all starts is evidence of a global minimizer, and no proof.",
    measure=measure,
    judge=judge,
    draw=draw,
)
