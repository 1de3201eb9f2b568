import json
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, panels
from stepbench.claims.lab import Lab, StudyFailed
from stepbench.claims.readings import cost_to, final, log_slope, shown, with_share
from stepbench.problems.smooth.least_squares import LeastSquares
from stepbench.problems.spectra import orthonormal

_TIMED = "least-squares[samples=100,features={},rank=100,conditioning=100]"
_SIZES, _RANKS = (2000, 4000, 8000, 16_000), (10, 20, 40, 80)
_BY_SIZE, _BY_RANK = "p grows", "k grows"
_FULL, _EFFECTIVE = "the full condition number grows", "the effective one grows"
#: What varies, then the full and the effective condition number.
_SPECTRA = [(_FULL, full, full, 10) for full in (1e2, 1e4, 1e6, 1e8)] + [
    (_EFFECTIVE, effective, 1e6, effective) for effective in (3, 10, 30, 100)
]
_VARIABLES, _LARGE, _RANK = 200, 10, 20
_SEEDS, _LEVEL = 3, 1e-6
_COST, _RATE = "The cost, in our code", "The local rate"


def _rlqn(rank: int) -> object:
    """A quadratic's Hessian is constant and semidefinite, so it needs neither constant."""
    return sb.solver("rlqn", rank=rank, rule="eigen", hessian_lipschitz=0, shift=0)


def _quadratic(full: float, effective: float, seed: int) -> LeastSquares:
    """The gradient starts evenly spread over the eigenvectors, so that none can be left out."""
    large = np.geomspace(full, effective, _LARGE, endpoint=False)
    roots = np.sqrt(np.append(large, np.geomspace(effective, 1, _VARIABLES - _LARGE)) / full)
    rng = np.random.default_rng(seed)
    data = roots[:, None] * orthonormal(rng, _VARIABLES, _VARIABLES)
    return LeastSquares(
        size=_VARIABLES, data=data, response=rng.choice([-1, 1], len(roots)) / roots
    )


def measure(lab: Lab) -> pd.DataFrame:
    sizes = {str(size): _TIMED.format(size) for size in _SIZES}
    by_size = lab.by_case(lab.run("size", sizes, [_rlqn(_RANK)], seeds=3, iterations=4).runs)
    by_size = by_size.assign(size=by_size.case.astype(int), case=_BY_SIZE)
    one, solvers = {_BY_RANK: _TIMED.format(4000)}, [_rlqn(rank) for rank in _RANKS]
    by_rank = lab.by_case(lab.run("rank", one, solvers, seeds=3, iterations=4).runs)
    by_rank["size"] = [json.loads(options)["rank"] for options in by_rank.solver_options]
    timed = pd.concat([by_size, by_rank], ignore_index=True)
    timed["cost"] = 1e3 * final(timed, "seconds") / timed.iterations
    for run in timed[timed.cost.isna()].itertuples():  # which would read as a claim that fails
        raise StudyFailed(f"untimed: {run.solver} on {run.problem}: {run.why_no_seconds}")

    rows = []
    for (case, size, full, effective), seed in product(_SPECTRA, lab.seeds(_SEEDS)):
        problem = _quadratic(full, effective, seed)
        run = lab.solve(problem, _rlqn(_RANK), seed=seed, iterations=3000, tolerance=_LEVEL)
        cost = cost_to(with_share(run.trace.assign(run=0)), _LEVEL)
        rows.append({"case": case, "size": size, "cost": cost})
    return pd.concat([timed[["case", "size", "cost"]], pd.DataFrame(rows)])


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    costs = evidence.groupby(["case", "size"]).cost.median()
    for case, most in ((_BY_SIZE, 1.5), (_BY_RANK, 2.5)):
        power = log_slope(costs[case])
        yield Check(case, f"power {power:.2f}", power <= most, _COST)
    full, effective = log_slope(costs[_FULL]), log_slope(costs[_EFFECTIVE])
    for case, power, passed in (
        (_FULL, full, full < 0.25),
        (_EFFECTIVE, effective, max(full, 0) < effective < 1.25),
    ):
        measured = f"power {power:.2f}: {', '.join(shown(cost, 2) for cost in costs[case])}"
        yield Check(case, measured, passed, f"{_RATE}, on our reading")


def draw(evidence: pd.DataFrame) -> Figure:
    figure, axes = panels(2, 2, height=2.6)
    labels = {
        _BY_SIZE: (f"p, at k = {_RANK}", "milliseconds an iteration"),
        _BY_RANK: ("k, at p = 4,000", "milliseconds an iteration"),
        _FULL: ("full condition number, at an effective 10", "iterations"),
        _EFFECTIVE: ("effective condition number, at a full 1e6", "iterations"),
    }
    for ax, (case, (xlabel, ylabel)) in zip(axes, labels.items(), strict=True):
        curves(ax, evidence[evidence.case == case], "size", "cost", "case")
        ax.set(xlabel=xlabel, ylabel=ylabel)
    axes[2].set_ylim(axes[3].get_ylim())
    axes[2].sharey(axes[3])
    return figure


CLAIM = Claim(
    statement="""An iteration of RLQN with a rank-k factor costs O(k² p). Its local rate is fast,
    depending on an effective condition number, and it has a matching global rate.""",
    source=f"{sources.FIRST_ORDER_TALK}, the slides on RLQN, which credit Duan and Lyu.",
    study=f"""We found no code, so `rlqn` is the slides' update with our own line search and
    damping. Time is taken on least squares with 100 samples, where reading a row of the Hessian
    costs O(p). The slides do not define the effective condition number; we read it as that of the
    spectrum without the few large eigenvalues that the factor can capture. So k is {_RANK}, on
    quadratics in {_VARIABLES} variables with {_LARGE} large eigenvalues. The full condition number
    goes from 1e2 to 1e8 with the effective one at 10, then the effective one from 3 to 100 with the
    full one at 1e6. The table gives the power by which the cost grows, and the median iterations of
    {_SEEDS} seeds until the gradient is 1e-6 of its start.""",
    criterion="""Time grows with a power of at most 1.5 in p and 2.5 in k, halfway to the next
    order. Iterations grow with a power below 0.25 in the full condition number, where gradient
    descent has 1. In the effective one they do grow, and with a power below 1.25.""",
    untested={
        "The authors' local rate": """their effective condition number, damping and step rule are
        not on the slides, and those above are ours.""",
        "The global rate": """the slides give neither the rate nor the rules for the step, the shift
        and the damping that it needs.""",
    },
    measure=measure,
    judge=judge,
    draw=draw,
)
