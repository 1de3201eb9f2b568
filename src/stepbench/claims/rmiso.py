import math
from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import dots, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import shown

_GRAPHS = {graph: f"logistic-graph[graph={graph}]" for graph in ("lonely", "complete")}
_TUNING = {"the parameters are the theory's": False, "all are tuned alike": True}
_SEEDS, _VISITS = 11, 50_000
_CLEARLY = 1.5


def measure(lab: Lab) -> pd.DataFrame:
    frames = []
    for case, tune in _TUNING.items():
        part, solvers = "tuned" if tune else "theory", ["rmiso", "mc-sag", "sag"]
        results = lab.run(part, _GRAPHS, solvers, seeds=_SEEDS, iterations=_VISITS, tune=tune)
        runs = lab.by_case(results.runs)
        frames.append(runs.assign(graph=runs.case, case=case, cost=results.costs("iteration")))
    return pd.concat(frames)[["graph", "case", "solver", "seed", "tuned", "cost"]]


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for graph, on_graph in evidence.groupby("graph", sort=False):
        for case, own in on_graph.groupby("case", sort=False):
            visits = own.groupby("solver").cost.median()
            ours, theirs = visits["rmiso"], visits["mc-sag"]
            measured = f"{shown(ours, 2)} against {shown(theirs, 2)}; SAG {shown(visits['sag'], 2)}"
            if graph == "lonely":
                # Of a solver that missed the target, we only know that it needs over the budget.
                wins = _CLEARLY * ours <= min(theirs, _VISITS)
                yield Check(case, measured, wins, "Wins on the lonely graph")
            else:
                slower, faster = max(ours, theirs), min(ours, theirs)
                ties = math.isfinite(slower) and slower < _CLEARLY * faster
                yield Check(case, measured, ties, "Ties on the complete graph")


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, height=3.8)
    rows = evidence.assign(row=evidence.graph + " graph; " + evidence.case)
    dots(ax, rows.sort_values("graph", ascending=False, kind="stable"), "cost", "row", "solver")
    ax.set_xlabel("visits to the target")
    legend_below(figure, ax)
    return figure


CLAIM = Claim(
    statement="RMISO beats MC-SAG on the lonely graph, and ties on the complete one.",
    source=f"The experiments of {sources.RMISO}",
    study=f"""`logistic-graph`, a simulated **substitute** for the authors' a9a data: a walk on 50
    nodes of one label each. The lonely graph is a clique with one node attached by one edge. The
    cost is the median visits to a gap of 0.001 over {_SEEDS} walks, of at most {_VISITS:,}. First
    each solver has its defaults, which follow the theory. Then each chooses among nine values of
    one option on three other walks: RMISO its rho, MC-SAG its hitting time, and plain SAG, which is
    there for scale, its constant step.""",
    criterion=f"""RMISO wins if MC-SAG needs {_CLEARLY} times its visits or more. They tie if both
    reach the target, and neither needs {_CLEARLY} times the other's visits.""",
    remark="""MC-SAG's step is 1 / (2 L (hitting time + D)), where D is the longest wait of any
    node, so D holds it back whatever the hitting time. The authors' experiments also set L by
    hand, and here both methods take it from the problem.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
