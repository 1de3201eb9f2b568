import json
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import cost_to, final, log_slope, shown, with_share

_TIMED = "least-squares[samples={},features={},rank=100,conditioning=100]"
_CHEAP, _DEAR, _BY_RANK = "a Hessian row costs O(p)", "a Hessian row costs O(p²)", "k grows"
_SHAPES = {_CHEAP: [(100, p) for p in (2000, 4000, 8000, 16_000)]} | {
    _DEAR: [(p, p) for p in (500, 1000, 2000)]
}
_POWERS = {_CHEAP: ("Linear in p", 1.5), _DEAR: ("Linear in p", 1.5)} | {
    _BY_RANK: ("At most quadratic in k", 2.5)
}
_SPECTRA = {"rank 20": "least-squares", "i^-2": "least-squares[spectrum=power,conditioning=40000]"}
_SHOWN = {
    ("rank 20", "k = 30"): "k (30) exceeds the Hessian's rank (20)",
    ("rank 20", "k = 10"): "k (10) is below the Hessian's rank (20)",
    ("i^-2", "k = 30"): "k = 30, on 200 eigenvalues i^-2",
    ("rank 20", "scipy-linear-cg"): "linear CG, on rank 20",
}
_LEVEL, _FAST, _ITERATIONS = 1e-8, 50, 150


def _rlqn(*ranks: int) -> list[object]:
    return [sb.solver("rlqn", rank=rank, label=f"k = {rank}") for rank in ranks]


def measure(lab: Lab) -> pd.DataFrame:
    cases = {(c, p): _TIMED.format(n, p) for c, shapes in _SHAPES.items() for n, p in shapes}
    by_size = lab.by_case(lab.run("size", cases, _rlqn(20), seeds=3, iterations=4).runs)
    by_size = by_size.assign(case=by_size.case.str[0], size=by_size.case.str[1])
    one = {_BY_RANK: _TIMED.format(100, 4000)}
    by_rank = lab.by_case(lab.run("rank", one, _rlqn(10, 20, 40, 80), seeds=3, iterations=4).runs)
    by_rank["size"] = [json.loads(options)["rank"] for options in by_rank.solver_options]
    timed = pd.concat([by_size, by_rank], ignore_index=True)
    timed["milliseconds"] = 1e3 * final(timed, "seconds") / timed.iterations

    solvers = [*_rlqn(30, 10), "scipy-linear-cg"]
    results = lab.run("rate", _SPECTRA, solvers, seeds=5, iterations=_ITERATIONS, tolerance=_LEVEL)
    traces = with_share(lab.by_case(results.traces))
    traces["case"] = [_SHOWN.get(pair) for pair in zip(traces.case, traces.solver, strict=True)]
    traces = traces[traces.case.notna()][["case", "run", "iteration", "seconds", "share"]]
    return pd.concat([timed[["case", "size", "milliseconds"]], traces])


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for case, own in evidence.groupby("case", sort=False):
        if case in _POWERS:
            (part, most), power = (
                _POWERS[case],
                log_slope(own.groupby("size").milliseconds.median()),
            )
            yield Check(case, f"power {power:.2f}", power <= most, part)
            continue
        iterations, seconds = (
            np.median([cost_to(trace, _LEVEL, cost) for _, trace in own.groupby("run")])
            for cost in ("iteration", "seconds")
        )
        reached = f"{iterations:.0f} iterations, {1e3 * seconds:.0f} ms"
        measured = reached if np.isfinite(iterations) else shown(iterations)
        claimed = case in list(_SHOWN.values())[:2]
        yield Check(case, measured, iterations <= _FAST if claimed else None, "Fast at low rank")


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (by_size, by_rank, rate) = panels(3, height=3.9)
    curves(by_size, evidence[evidence.case.isin(_SHAPES)], "size", "milliseconds", "case")
    curves(by_rank, evidence[evidence.case == _BY_RANK], "size", "milliseconds", "case")
    traces = evidence[evidence.share.notna()]
    first = traces[traces.run == traces.groupby("case").run.transform("first")]
    curves(rate, first, "iteration", "share", "case", log="y")
    by_size.set(xlabel="p", ylabel="milliseconds an iteration", title="k = 20")
    by_rank.set(xlabel="k", ylabel="milliseconds an iteration", title="p = 4,000")
    rate.set(xlabel="iteration", ylabel="gradient norm / its start", title="one run of each case")
    for ax in (by_size, rate):
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), frameon=False)
    return figure


CLAIM = Claim(
    statement="""RLQN costs O(k² p) an iteration, and converges fast where the Hessian has low
    numerical rank.""",
    source=sources.FIRST_ORDER_TALK,
    study=f"""Simulated `least-squares`. No code or rule for the parameters was found, so `rlqn` is
    a **reconstruction**, at its defaults. An iteration reads k rows of the Hessian, and its time
    includes them: each costs O(p) with 100 samples, and O(p²) with p samples. Convergence is on 200
    samples and 500 variables, until the gradient is 1e-8 of its start, for at most {_ITERATIONS}
    iterations. The Hessian of rank 20 has eigenvalues from 1 to 1e-6.""",
    criterion=f"""The median time grows with a power of at most 1.5 in p and 2.5 in k: halfway to
    the next order, and a lower power passes. Fast means a median of at most {_FAST} iterations.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
