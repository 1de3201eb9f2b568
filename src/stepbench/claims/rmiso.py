import math
from collections.abc import Iterator
from itertools import product

import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import dots, legend_below, panels
from stepbench.claims.lab import Lab, StudyFailed
from stepbench.claims.readings import shown

_SPEC = "logistic-graph[graph={},sampler=walk,nodes=50,nonconvex=0.01,ridge=0]"
_TRIALS, _SEEDS, _VISITS, _GAP = 3, 11, 10_000, 1e-3
_THEIRS, _TUNED = "the settings are the authors'", "both are tuned alike"
_RMISO = "rmiso[variant=constant,lipschitz={:g},rho={:g}]"
_MC_SAG = "mc-sag[lipschitz={:g},hitting_time={:g}]"
_LIPSCHITZ = [4.0**-power for power in range(7)]


def _candidates(graph: str) -> dict[tuple[str, str], list[str]]:
    return {
        (_THEIRS, "RMISO"): [_RMISO.format(1, 50)],
        (_THEIRS, "MC-SAG"): [_MC_SAG.format(1 if graph == "lonely" else 0.4, 50)],
        (_TUNED, "RMISO"): [_RMISO.format(*at) for at in product(_LIPSCHITZ, (2, 10, 50, 250))],
        (_TUNED, "MC-SAG"): [_MC_SAG.format(*at) for at in product(_LIPSCHITZ, (1, 50, 350, 2500))],
    }


def _visits(lab: Lab, graph: str, specs: list[str], seeds: range) -> pd.DataFrame:
    """Per run, the first checkpoint from which the gap stays within the target."""
    solvers = [sb.solver(spec, label=spec) for spec in specs]
    part, cases = f"{graph}-{seeds[0]}", {graph: _SPEC.format(graph)}
    results = lab.run(part, cases, solvers, seeds=seeds, iterations=_VISITS, batch=True, settle=30)
    if not (results.references.finest <= _GAP).all():
        raise StudyFailed(f"unsettled: the least value of {cases[graph]} is not known")
    traces = results.traces
    last_miss = traces.iteration.where(~(traces.gap <= _GAP)).groupby(traces.run).transform("max")
    costs = traces.iteration.where(traces.iteration > last_miss, math.inf).groupby(traces.run).min()
    return results.runs.assign(cost=costs.where(results.runs.iterations == _VISITS, math.inf))


def measure(lab: Lab) -> pd.DataFrame:
    frames, seeds = [], lab.seeds(_TRIALS + _SEEDS)
    for graph in ("lonely", "complete"):
        candidates = _candidates(graph)
        everyone = sorted({spec for specs in candidates.values() for spec in specs})
        trials = _visits(lab, graph, everyone, seeds[:_TRIALS]).groupby("solver").cost.mean()
        chosen = {key: min(specs, key=trials.__getitem__) for key, specs in candidates.items()}
        runs = _visits(lab, graph, sorted(set(chosen.values())), seeds[_TRIALS:])
        for (case, method), spec in chosen.items():
            frames.append(runs[runs.solver == spec].assign(graph=graph, case=case, method=method))
    return pd.concat(frames)[["graph", "case", "method", "solver", "cost"]]


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for (graph, case), own in evidence.groupby(["graph", "case"], sort=False):
        visits = own.groupby("method").cost.median()
        measured = " against ".join(
            shown(cost) if cost < math.inf else f"over {_VISITS:,}"
            for cost in visits[["RMISO", "MC-SAG"]]
        )
        if graph == "lonely":
            part = "Ahead of MC-SAG on the lonely graph, on our simulated data"
            yield Check(case, measured, visits["RMISO"] < visits["MC-SAG"], part)
        else:
            yield Check(case, measured, None, "The complete graph")


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, height=3.8)
    dots(
        ax,
        evidence.assign(row=evidence.graph + " graph; " + evidence.case),
        "cost",
        "row",
        "method",
    )
    ax.set_xlabel("visits to the target")
    legend_below(figure, ax)
    return figure


CLAIM = Claim(
    statement="""Under any recurrent sampling, MISO needs O(eps^-2) iterations, with a much better
    constant than was known. Plots for a lonely and a complete graph follow, and the slides rank
    nothing. In the
    authors' public plots, the regularized form RMISO is ahead of MC-SAG on the lonely one.""",
    source=f"""{sources.FIRST_ORDER_TALK}, the slides headed "Minimization by Incremental Surrogate
    Optimization"; {sources.RMISO}; the plots in {sources.RMISO_CODE}.""",
    study=f"""The order is tested under [complexity](#complexity). Here `logistic-graph` has the
    authors' loss, penalty, graphs and walk, on 50 nodes of one label each, with simulated rows in
    place of their a9a data. The lonely graph is a clique with one node attached by one edge. The
    settings of their plots are L = 1 and rho = 50 for RMISO; for MC-SAG, a hitting time of 50 and
    L = 1, or 0.4 on the complete graph. Those were chosen for a9a, so each method also picks among
    28 settings on {_TRIALS} other walks: L from 1 down to 1/4096, and four values of rho or of the
    hitting time. The table gives the median visits of RMISO against MC-SAG, over {_SEEDS} walks of
    {_VISITS:,}, until the gap to a [settled reference](results.md#the-reference) stays below
    {_GAP}.""",
    criterion="""RMISO needs fewer visits. No winner is claimed on the complete graph, so none is
    judged.""",
    untested={
        "The better constant": "it compares two proofs, which runs cannot do.",
        "The curves on a9a": "that data set does not come with this package.",
    },
    remark="""Once L is tuned for both, the results hardly differ between the two graphs on our
    data. That says nothing of the lonely node's effect on a9a, which is not tested.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
