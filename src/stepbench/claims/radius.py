import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, dots, panels
from stepbench.claims.lab import Lab
from stepbench.claims.powell import iterations_on_powell
from stepbench.claims.readings import cost_to, final, log_slope, shown, with_share

_SHAPE, _RANK, _THEIR_SEED, _STARTS = (100, 50, 30), 2, 400, 50
_OUR_READING = "in our Powell example with rho as a proximal weight"
_RHOS = (1e-3, 1e-6, 1e-9, 1e-12)
_SEEDS, _LEVEL, _ITERATIONS = 3, 1e-4, 1000
_POWELL, _THEIRS, _FLAT = "Powell's example", "theirs", "flat"
_TENSOR = "their tensor with our exact solves (no test)"
_PLAIN, _DR = "without a radius", "with the radius"
_PAIRS = [("BCD-DR", "BCD"), ("BMM-DR", "BMM"), ("BCD-DR", "MU")]


def their_instance() -> tuple[sb.Problem, str]:
    """The tensor that the authors' script draws, and its options for the radius."""
    stream = np.random.RandomState(_THEIR_SEED)
    tensor = np.einsum("ir,jr,kr->ijk", *(stream.rand(size, _RANK) for size in _SHAPE))
    radius = f"radius={tensor.mean()},schedule=log,decay=0.1"
    return sb.problem("cp", data=tensor, rank=_RANK), radius


def _uniform(seed: int) -> sb.Blocks:
    rng = np.random.default_rng(seed)
    return sb.Blocks([rng.random((size, _RANK)) for size in _SHAPE])


def measure(lab: Lab) -> pd.DataFrame:
    (problem, radius), rows = their_instance(), list[list[Any]]()
    for rho, seed, method in product(_RHOS, lab.seeds(_SEEDS), (_PLAIN, _DR)):
        offset = np.random.default_rng(seed).uniform(0.1, 0.9)
        first = 1.0 if method == _DR else math.inf
        rows.append([_POWELL, method, rho, iterations_on_powell(offset, rho, first, _LEVEL)])
        solver = f"bmm-dr[{radius}," if method == _DR else "bmm["
        run = lab.solve(
            problem,
            f"{solver}inner=exact,rho={rho}]",
            start=_uniform(seed),
            iterations=_ITERATIONS,
            tolerance=_LEVEL,
        )
        rows.append([_TENSOR, method, rho, cost_to(with_share(run.trace.assign(run=0)), _LEVEL)])

    theirs = {
        "BCD-DR": (f"bcd-dr[inner=sweeps,{radius}]", 40),
        "BCD": ("bcd[inner=sweeps]", 40),
        "BMM-DR": (f"bmm-dr[inner=sweeps,rho=1,{radius}]", 40),
        "BMM": ("bmm[inner=sweeps,rho=1]", 40),
        "MU": ("mu[floor=0,rho=0]", 60),
    }
    for (method, (solver, iterations)), seed in product(theirs.items(), lab.seeds(_STARTS)):
        *_, x = lab.iterates(problem, solver, iterations, start=_uniform(seed))
        rows.append([_THEIRS, method, math.nan, problem.measure(x)["relative_error"]])

    flat = lab.run(
        "flat", {_FLAT: "nmf-flat[start=raw]"}, ["bcd[inner=exact]"], seeds=_SEEDS, iterations=1
    )
    rows += [[_FLAT, "BCD", math.nan, error] for error in final(flat.runs, "relative_error")]
    return pd.DataFrame(rows, columns=["instance", "method", "rho", "value"])


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    counts = evidence.groupby(["method", "instance", "rho"], sort=False).value.median()
    for (method, instance), own in counts.groupby(["method", "instance"], sort=False):
        by_rho = own.droplevel([0, 1]).sort_index(ascending=False)
        measured = ", ".join(shown(count, 2) for count in by_rho)
        if method == _DR:
            part = f"With a radius, it levels off in rho, {_OUR_READING}"
            passed = by_rho.iloc[-1] <= by_rho.iloc[1] + 1 < math.inf
        else:
            part = f"Without a radius, the cost grows at most like 1/rho, {_OUR_READING}"
            passed = log_slope(by_rho) >= -1
        if instance == _POWELL:
            yield Check(f"it runs on {instance}", measured, passed, part)
        else:
            yield Check(f"Iterations on {instance}, {method}", measured, None)
    errors = evidence[evidence.instance == _THEIRS].groupby("method").value.mean()
    for ours, rival in _PAIRS:
        measured = f"{errors[ours]:.1e} against {errors[rival]:.1e}"
        case, part = (
            f"{ours} meets {rival}",
            "The radius helps in the authors' CP experiment, at fixed iterations",
        )
        yield Check(case, measured, None if rival == "MU" else errors[ours] < errors[rival], part)
    error = evidence[evidence.instance == _FLAT].value.median()
    case = "`nmf-flat`, after one iteration of `bcd[inner=exact]`"
    yield Check(case, f"relative error {error:.0e}", None)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (*by_rho, theirs) = panels(3)
    for ax, instance in zip(by_rho, (_POWELL, _TENSOR), strict=True):
        own = evidence[evidence.instance == instance]
        curves(ax, own.assign(inverse=1 / own.rho), "inverse", "value", "method", log="x")
        ax.set(title=instance, xlabel="1 / rho", ylabel="iterations", ylim=(0, None))
    by_rho[0].legend(frameon=False)
    dots(theirs, evidence[evidence.instance == _THEIRS], "value", "method")
    theirs.set(
        title="the authors' CP experiment, at fixed iterations", xlabel="final relative error"
    )
    return figure


CLAIM = Claim(
    statement="""BCD needs O(L (1 + 1/rho) eps^-2) iterations, where a small rho means a flat
    landscape. With a diminishing radius the bound is O(L eps^-2), free of rho. A plot compares the
    methods on a very flat problem. The talk does not name the CP experiment: it is from the
    authors' repository, which compares the same methods.""",
    source=f"""{sources.FIRST_ORDER_TALK}, the slides from "How fast is BCD?" to "A very flat
    nonconvex problem"; {sources.RADIUS}; the CP experiment in {sources.RADIUS_CODE}.""",
    study=f"""The slides take projected gradient steps, and call rho a local smoothness parameter.
    We vary it in another form: each block is minimized exactly with a proximal term, whose weight
    rho is the strong convexity that the subproblem is sure to have. The table gives the median
    iterations of {_SEEDS} starts until stationarity is 1e-4 of its start, at rho = 1e-3, 1e-6, 1e-9
    and 1e-12. Powell's example has flat blocks, and we start it where exact BCD is known to cycle;
    the radius there is the slides' c/√n, with c = 1. The CP experiment is the authors': their exact
    rank-2 tensor of 100 x 50 x 30, {_STARTS} uniform starts, their column sweeps, their radius of
    the mean entry over n^0.1 log(n + 1), rho = 1 for BMM, and 40 iterations, or 60 for MU. Their
    script plots the mean relative error against time; we compare it after those iterations.""",
    criterion="""With the radius, the count at rho = 1e-12 exceeds that at 1e-6 by at most one
    iteration. Without it, the count grows no faster than 1/rho: the bound allows growth, and does
    not require it. In the CP experiment, the method with the radius has the lower mean error.""",
    untested={
        "The order eps^-2, and the slides' form with gradient steps": """we measure at one eps, and
        only the dependence on a proximal weight.""",
        "The plot of the very flat problem": """we did not find its data. Our `nmf-flat` is no
        stand-in: exact BCD fits it at once, so what a radius
        [does there](factorization.md#block-minimization-and-the-diminishing-radius) comes from the
        inner solver and the start.""",
    },
    remark="""The tensor's blocks have curvature of their own, so a small rho matters to neither
    method there, and those rows test nothing. The radius costs iterations in them because we use it
    with exact solves, which hold the whole block within it. It was chosen for the authors' column
    sweeps, which cap each column's move, pass by pass, and that is far looser.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
