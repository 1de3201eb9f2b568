from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from stepbench.catalog.suites import get_suite
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import log_slope
from stepbench.core.specs import format_spec, parse_spec

_SUITE = get_suite("complexity")
_SAMPLING = {"iid": "i.i.d.", "walk": "by a walk", "reshuffle": "by reshuffling"}
#: q in N = O(eps^-q). SAG under reshuffling is open.
_BOUNDS = {("psgd", "iid"): 4, ("psgd", "walk"): 4, ("psgd", "reshuffle"): 3} | dict.fromkeys(
    [("sag", "iid"), ("sag", "walk"), *(("miso", sampler) for sampler in _SAMPLING)], 2
)
#: The power of M in the memory.
_MEMORY = {"psgd": 0, "sag": 1, "miso": 1}
_NODES = (200, 2000)
_SLACK = 0.3


def measure(lab: Lab) -> pd.DataFrame:
    name, grid = parse_spec(_SUITE.problems[0])
    cases = {options["sampler"]: format_spec(name, options) for options in grid}
    results = lab.run(
        "suite", cases, _SUITE.solvers, seeds=_SUITE.seeds or 1, iterations=_SUITE.iterations
    )
    hits = lab.by_case(results.exponents().merge(results.complexity(), how="left"))
    # Dense data and given constants, so that no copy of an index and no search for L is counted.
    sizes = {str(M): f"logistic-graph[sampler=iid,nodes={M},rows=1,features=50]" for M in _NODES}
    given = ["psgd[step=0.001]", "sag[step=0.001]", "miso[lipschitz=100]"]
    memory = lab.by_case(lab.run("memory", sizes, given, iterations=10).runs)
    memory = memory.assign(solver=memory.method, nodes=memory.case.astype(int))
    return pd.concat(
        [
            hits[["case", "solver", "fit", "exponent", "low", "high", "eps", "cost"]],
            memory[["solver", "nodes", "memory"]],
        ]
    )


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    fits = evidence[evidence.fit.notna()].drop_duplicates(["solver", "case"])
    for fit in fits.sort_values("solver", key=lambda s: s.map(list(_MEMORY).index)).itertuples():
        bound = _BOUNDS.get((fit.solver, fit.case))
        case = f"`{fit.solver}` samples {_SAMPLING[fit.case]} (bound {bound or 'open'})"
        measured = f"{fit.exponent:.2f}" if fit.fit == "power" else fit.fit
        passed = None if bound is None else fit.fit == "linear" or fit.exponent <= bound + _SLACK
        yield Check(case, measured, passed, "Iterations")
    for solver, own in evidence[evidence.memory.notna()].groupby("solver", sort=False):
        power, bound = log_slope(own.groupby("nodes").memory.median()), _MEMORY[solver]
        case = f"the solver is `{solver}` (bound {'M p' if bound else 'p'})"
        yield Check(case, f"M^{power:.2f}", power <= bound + _SLACK, "Memory")


def draw(evidence: pd.DataFrame) -> Figure:
    figure, axes = panels(3)
    # The last checkpoint ends an epoch, where the error under reshuffling is untypically small.
    hits = evidence[evidence.cost.between(1, 0.9 * (_SUITE.iterations or 0))]
    for ax, (case, own) in zip(axes, hits.groupby("case", sort=False), strict=False):
        curves(ax, own.assign(inverse=1 / own.eps), "inverse", "cost", "solver")
        ax.set(title=f"sampling {_SAMPLING[case]}", xlabel="1 / eps", ylabel="visits to reach eps")
    legend_below(figure, axes[0])
    return figure


CLAIM = Claim(
    statement="""PSGD needs O(eps^-4) iterations, or O(eps^-3) with reshuffling, in O(p) memory. SAG
    and MISO need O(eps^-2), in O(M p).""",
    source=f"The table in {sources.FIRST_ORDER_TALK}; {sources.RMISO}",
    study=f"""The suite `complexity`, untuned: {_SUITE.seeds} seeds of {_SUITE.iterations:,} visits
    on `tail-bowl`, a simulated instance that is built to make these bounds nearly tight. eps bounds
    the root mean square of the gradient norm over seeds, and the table gives the fitted q in
    N ~ eps^-q. Memory is the traced peak on a dense `logistic-graph`, at M = {_NODES[0]} and
    {_NODES[1]:,} components.""",
    criterion=f"""The fitted power is at most its bound plus {_SLACK}, or the rate is linear. These
    are upper bounds, so a lower power passes; a curve that fits no law fails.""",
    remark="""One instance can contradict a worst-case bound, and cannot prove it. Beyond i.i.d.
    sampling, the paper proves MISO's bound for its regularized form.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
