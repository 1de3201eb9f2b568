from collections.abc import Iterator
from itertools import product

import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import FLOOR, shown_exponent, with_share, worst_exponent

_PROBLEMS = {
    "eigenspace": "eigenspace-synthetic[size=200,rank=5,spectrum=gapped]",
    "completion": "completion[rows=100,columns=100,rank=3,observed=0.4]",
    "precision matrix": "precision[size=20]",
}
#: The error's length: a share of the current gradient's, a share of the first's, and its decay.
_ERRORS = {
    "are half the gradient": (0.5, 0, 0),
    "fall like n^-1.1": (0, 0.5, 1.1),
    "fall like n^-0.6": (0, 0.5, 0.6),
    "stay constant": (0, 0.01, 0),
}
_UNBOUNDED = "stay constant"
_DIRECTIONS = {"random": "random", "opposing": "adversarial"}
_SEEDS, _ITERATIONS = 2, 1000


def measure(lab: Lab) -> pd.DataFrame:
    traces: list[pd.DataFrame] = []
    for (name, spec), seed in product(_PROBLEMS.items(), lab.seeds(_SEEDS)):
        problem = sb.problem(spec, data_seed=seed)
        first = lab.solve(problem, "rgd", seed=seed, iterations=0)
        for errors, direction in product(_ERRORS, _DIRECTIONS):
            relative, share, decay = _ERRORS[errors]
            solver = sb.solver(
                "inexact-rgd",
                step=1 / problem.lipschitz(first.point),
                relative_error=relative,
                error=share * first.rows[0]["stationarity"],
                decay=decay,
                direction=direction,
                exact_retraction=False,
            )
            run = lab.solve(problem, solver, seed=seed, iterations=_ITERATIONS, tolerance=FLOOR)
            traces.append(
                run.trace[["iteration", "stationarity"]].assign(
                    run=len(traces), problem=name, errors=errors, direction=_DIRECTIONS[direction]
                )
            )
    return with_share(pd.concat(traces, ignore_index=True))


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for (errors, direction), own in evidence.groupby(["errors", "direction"], sort=False):
        q = worst_exponent(own)
        passed = None if errors == _UNBOUNDED else q <= 2
        yield Check(
            f"{direction} errors {errors}",
            shown_exponent(q),
            passed,
            "The bound, on our problems and errors",
        )


def draw(evidence: pd.DataFrame) -> Figure:
    figure, axes = panels(2)
    first = evidence[(evidence.problem == evidence.problem.iloc[0]) & (evidence.iteration > 0)]
    for ax, (direction, own) in zip(axes, first.groupby("direction", sort=False), strict=True):
        curves(ax, own[own.share > 1e-6], "iteration", "share", "errors")
        title = f"{own.problem.iloc[0]}, {direction} errors"
        ax.set(title=title, xlabel="iteration", ylabel="gradient norm / its start")
    legend_below(figure, axes[0])
    return figure


CLAIM = Claim(
    statement="""Riemannian gradient descent may use approximate gradients and retractions, in
    theory and in practice. By the paper's abstract, it still needs only O(eps^-2) iterations if the
    total optimality gap of its subproblems is bounded.""",
    source=f"{sources.FIRST_ORDER_TALK}, the slide on inexact RGD; {sources.INEXACT_RGD}.",
    study=f"""`inexact-rgd` with the step 1/L and a cheap retraction, for {_ITERATIONS:,} iterations
    on {_SEEDS} draws each of a simulated eigenspace, matrix completion and precision matrix. We
    found no code of the authors, so these and the errors are ours. An error in the gradient costs
    its subproblem a gap in proportion to its square. Falling errors start at half the first
    gradient: n^-1.1 is summable, and of n^-0.6 only the squares are. Adversarial errors point
    against the gradient. A constant error, 1% of the first gradient, is outside the claim.""",
    criterion="The largest exponent of all runs is at most 2.",
    untested={
        "The authors' own setting": "we found no code of theirs.",
        "The gain in practice": """it depends on which approximations are used and what they save,
        and we have neither the authors' nor their problems.""",
    },
    measure=measure,
    judge=judge,
    draw=draw,
)
