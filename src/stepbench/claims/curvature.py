from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.sparse.linalg import LinearOperator, eigsh

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import curves, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import log_slope, shown

_SEEDS = 5
#: c in (c W, H / c), which has the objective of (W, H).
_SCALES = (1, 10, 100, 1000)
_ITERATIONS = 200
_FAR = 10


def joint_curvature(problem: Any, x: sb.Blocks) -> float:
    """The Hessian's spectral norm itself, where `problem.lipschitz` is only a bound on it."""
    (W, H), size = x, x[0].size + x[1].size

    def product(vector: Any) -> Any:
        move = sb.Blocks([vector[: W.size].reshape(W.shape), vector[W.size :].reshape(H.shape)])
        change = problem.gradient(x + 1e-5 * move) - problem.gradient(x - 1e-5 * move)
        return np.concatenate([block.ravel() for block in change]) / 2e-5

    hessian = LinearOperator((size, size), product, dtype=float)
    probe = np.random.default_rng(0).standard_normal(size)
    return float(abs(eigsh(hessian, 1, v0=probe, tol=1e-6, return_eigenvectors=False)[0]))


def measure(lab: Lab) -> pd.DataFrame:
    rows = []
    for seed in lab.seeds(_SEEDS):
        problem: Any = sb.problem("nmf-flat[decay=0,rank=5,start=raw]", data_seed=seed)
        points = list(lab.iterates(problem, "adaptive-bcd[scale=1]", _ITERATIONS, seed=seed))
        met = max(float(problem.block(x, index).lipschitz) for x in points for index in (0, 1))
        W, H = points[-1]
        for scale in _SCALES:
            joint = joint_curvature(problem, sb.Blocks([scale * W, H / scale]))
            rows.append({"scale": scale, "joint": joint, "met": met})
    return pd.DataFrame(rows)


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    medians = evidence.assign(ratio=evidence.joint / evidence.met).groupby("scale").median()
    power, ratio = log_slope(medians.joint.iloc[-2:]), medians.ratio.iloc[-1]
    yield Check("c grows", f"like c^{power:.2f}", power >= 1, "The joint L is unbounded")
    measured = f"{'over' if ratio >= _FAR else 'under'} {_FAR} times"
    part = "The blocks' constants are far below the supremum, on our reading"
    yield Check("c may grow", measured, ratio >= _FAR, part)
    yield Check("Joint over block curvature at c = 1", shown(medians.ratio.iloc[0], 2), None)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1)
    names = {"joint": "joint, at (c W, H / c)", "met": "largest of a block, along the run"}
    both = evidence.rename(columns=names).melt("scale", var_name="kind", value_name="curvature")
    curves(ax, both, "scale", "curvature", "kind")
    ax.set(xlabel="c", ylabel="curvature")
    legend_below(figure, ax)
    return figure


CLAIM = Claim(
    statement="""In NMF, the L that PGD needs, the Hessian's largest eigenvalue over all (W, H), is
    unbounded. Adaptive BCD needs only the largest eigenvalues of the current diagonal blocks, which
    are far smaller.""",
    source=f"""{sources.SMF_TALK}, slides 21, 25 and 28. {sources.FIRST_ORDER_TALK}, the slides on
    the NMF example and on adaptive BCD.""",
    study=f"""We read the slide's "entire Hessian" as the supremum L of the earlier slide.
    `adaptive-bcd` runs {_ITERATIONS} iterations on {_SEEDS} simulated 100 x 50 products
    of uniform rank-5 factors, and we keep the largest block constant that it meets. The supremum is
    bounded from below at (c W, H / c), for the last point (W, H): these all fit equally well. The
    joint curvature there comes from Lanczos iterations on differences of the gradient.""",
    criterion=f"""The joint curvature still grows at least like c at the largest c, and is there
    {_FAR} or more times every block constant of the run, in the median.""",
    remark="""The supremum is infinite, so the size of the gap only reflects our c. At
    one point near a good fit, as for c = 1, the joint
    curvature is at most about the sum of the two blocks'.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
