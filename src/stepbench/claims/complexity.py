from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import cost_to, exponent, log_slope, shown, shown_exponent
from stepbench.reports.exponents import on_grid

_BOWL, _L = "tail-bowl[b=0.05,dimension=50,sampler={},nodes={}]", 1.05
_SEEDS, _VISITS = 20, 300_000
_BY_VISITS = f"psgd[step={1 / _L},decay=0.5]"
_BY_EPOCHS = {M: f"psgd[step={M ** (-2 / 3) / _L},decay={1 / 3}]" for M in (1, 10, 50)}
_TABLES = {"sag": "sag[step=0.05]", "miso": f"miso[lipschitz={_L}]"}
_ORDERS = {"iid": "samples i.i.d.", "walk": "walks on a cycle", "reshuffle": "reshuffles"}
#: On `tail-bowl`: the sampler, M, the solver, and the bound on q if the case is judged.
_FITS = {
    "`psgd` samples i.i.d. (bound 4)": ("iid", 10, _BY_VISITS, 4),
    "`psgd` walks on a cycle (bound 4)": ("walk", 10, _BY_VISITS, 4),
    "`psgd` reshuffles 10 components (bound 3)": ("reshuffle", 10, _BY_EPOCHS[10], 3),
    "`psgd` reshuffles 50 components (bound 3)": ("reshuffle", 50, _BY_EPOCHS[50], 3),
    "`psgd` samples 50 i.i.d., with the steps of reshuffling": ("iid", 50, _BY_EPOCHS[50], None),
    "`psgd` reshuffles 50, from a first step of 1/L": ("reshuffle", 50, _BY_EPOCHS[1], None),
} | {
    f"`{name}` {order}, on `tail-bowl`": (sampler, 10, solver, None)
    for name, solver in _TABLES.items()
    for sampler, order in _ORDERS.items()
}
_GRAPH = "logistic-graph[nodes=50,nonconvex=0.01,ridge=0,{}]"
_SAMPLERS = {
    "samples i.i.d.": "sampler=iid",
    "reshuffles": "sampler=reshuffle",
    "walks on the lonely graph": "sampler=walk,graph=lonely",
    "walks on a cycle": "sampler=walk,graph=cycle",
}
_OPEN = ("sag", "reshuffles")
_WALKS, _WALKED, _STEPS, _LEVEL = 6, 100_000, 6, 1e-3
#: The power of M in the memory.
_MEMORY = {"psgd": 0, "sag": 1, "miso": 1}
_NODES = (200, 2000)
_SLACK = 0.3


def measure(lab: Lab) -> pd.DataFrame:
    # Dense data and given constants, so that no copy of an index and no search for L is counted.
    sizes = {str(M): f"logistic-graph[sampler=iid,nodes={M},rows=1,features=50]" for M in _NODES}
    given = ["psgd[step=0.001]", "sag[step=0.001]", "miso[lipschitz=100]"]
    memory = lab.by_case(lab.run("memory", sizes, given, iterations=10).runs)
    memory = memory.assign(solver=memory.method, nodes=memory.case.astype(int))
    return pd.concat([*_fits(lab), *_by_sampler(lab), memory[["solver", "nodes", "memory"]]])


def _fits(lab: Lab) -> Iterator[pd.DataFrame]:
    for at, (case, (sampler, nodes, solver, _)) in enumerate(_FITS.items()):
        cases = {case: _BOWL.format(sampler, nodes)}
        results = lab.run(
            f"fit-{at}", cases, [solver], seeds=_SEEDS, iterations=_VISITS, batch=True
        )
        yield results.exponents().assign(case=case)[["case", "fit", "exponent"]]


def _by_sampler(lab: Lab) -> Iterator[pd.DataFrame]:
    """Per sampler and method, the root mean square over seeds, at the best of its settings."""
    cases = {case: _GRAPH.format(options) for case, options in _SAMPLERS.items()}
    problem: Any = sb.problem(_GRAPH.format("sampler=iid"), data_seed=lab.seeds(1)[0])
    L = problem.component_lipschitz
    solvers = [sb.solver("miso", lipschitz=L)]
    solvers += [sb.solver("sag", step=4.0**-power / L) for power in range(_STEPS)]
    results = lab.run("samplers", cases, solvers, seeds=_WALKS, iterations=_WALKED, batch=True)
    traces = lab.by_case(on_grid(results.traces))
    traces = traces.assign(method=results.runs.method.to_numpy()[traces.run])
    for (case, method), own in traces.groupby(["case", "method"], sort=False):
        candidates = []
        for _, runs in own.groupby("solver"):
            squares = runs.pivot(index="iteration", columns="seed", values="stationarity") ** 2
            rms = squares.mean(axis=1, skipna=False).dropna() ** 0.5
            candidates.append((rms / rms.iloc[0]).rename("share").reset_index())
        best = min(candidates, key=lambda curve: cost_to(curve, _LEVEL))
        yield best.assign(case=case, solver=method)


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for fit in evidence[evidence.fit.notna()].itertuples():
        bound = _FITS[fit.case][-1]
        measured = f"{fit.exponent:.2f}" if fit.fit == "power" else fit.fit
        passed = None if bound is None else fit.fit == "linear" or fit.exponent <= bound + _SLACK
        part = (
            "PSGD, on our problem and steps"
            if "psgd" in fit.case
            else "SAG and MISO, on our problem and steps"
        )
        yield Check(fit.case, measured, passed, part)
    for (solver, case), curve in evidence[evidence.share.notna()].groupby(["solver", "case"]):
        q = exponent(curve)
        measured = f"{shown_exponent(q)}; {shown(cost_to(curve, _LEVEL), 2)} visits"
        is_open = (solver, case) == _OPEN
        case = f"`{solver}` {case}, on `logistic-graph` ({'open' if is_open else 'bound 2'})"
        yield Check(
            case,
            measured,
            None if is_open else q <= 2 + _SLACK,
            "SAG and MISO, on our problem and steps",
        )
    for solver, own in evidence[evidence.memory.notna()].groupby("solver", sort=False):
        power, bound = log_slope(own.groupby("nodes").memory.median()), _MEMORY[solver]
        case = f"the solver is `{solver}` (bound {'M p' if bound else 'p'})"
        part = "Memory, in our code, as M grows"
        yield Check(case, f"M^{power:.2f}", power <= bound + _SLACK, part)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, axes = panels(2)
    traces = evidence[(evidence.share > 1e-8) & (evidence.iteration >= 10)]
    for ax, (solver, own) in zip(axes, traces.groupby("solver"), strict=True):
        curves(ax, own, "iteration", "share", "case")
        ax.set(title=f"{solver} on logistic-graph", xlabel="visits", ylabel="gradient / its start")
    legend_below(figure, axes[0])
    return figure


CLAIM = Claim(
    statement="""On a sum of M terms, PSGD needs O(eps^-4) iterations with independent or Markov
    sampling and O(eps^-3) with reshuffling, in O(p) memory. SAG and MISO need O(eps^-2), in O(M p):
    SAG with independent or Markov sampling, and MISO with any recurrent sampling. SAG with
    reshuffling is left open.""",
    source=f"""{sources.FIRST_ORDER_TALK}, the slides from "A finite-sum problem" on, which credit
    most of these bounds to others; for MISO, {sources.RMISO}.""",
    study=f"""eps bounds the root mean square of the gradient's norm over seeds. `psgd` has
    {_SEEDS} runs of {_VISITS:,} visits on `tail-bowl`, which we built to make its bounds
    nearly tight, and its exponent is fitted as in [Complexity](sampling.md#complexity). Its step is
    1 / (L √n), or with reshuffling 1 / (L M) over the cube root of the epochs. SAG and MISO have
    {_WALKS} runs of {_WALKED:,} on the nonconvex `logistic-graph`, with 50 components of one
    label each, where the sampler matters: see the visits until eps is {_LEVEL} of its start. MISO
    has the problem's L. The slides give SAG no step, so for each sampler it has the best of
    {_STEPS} constant ones, from 1/L down. Only SAG is tuned, so its visits do not compare with
    MISO's. Memory is
    the peak at M = {_NODES[0]} and {_NODES[1]:,}.""",
    criterion=f"""The exponent, or the power of M, is at most its bound plus {_SLACK}, which allows
    for the fit's error.""",
    remark="""What these tables cannot show: on `tail-bowl`, the noise of SAG and MISO has died
    before the fit begins, so all six rows measure plain descent. On `logistic-graph` the sampler
    changes the cost, but the final rate is linear, so their bound is not approached. Neither says
    anything about the worst case of SAG with reshuffling. Reshuffling gains on independent sampling
    only once the step is well below 1 / (L M). With 50 components and a first step of 1/L that
    comes too late for this run, so its exponent is no evidence against the bound.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
