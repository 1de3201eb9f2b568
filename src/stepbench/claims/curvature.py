from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.sparse.linalg import LinearOperator, eigsh

import stepbench as sb
from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import GUIDE, dots, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import shown

_SEEDS = 10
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
        problem: Any = sb.problem("nmf-flat", decay=0, rank=5, data_seed=seed)
        start, fit = (lab.solve(problem, "hals", seed=seed, iterations=n).point for n in (0, 200))
        points = {
            "the point is a random start": start,
            "the point is a good fit": fit,
            "the factors are unbalanced": sb.Blocks([10 * start[0], start[1] / 10]),
            "the point is near the origin": 0.01 * start,
        }
        for case, x in points.items():
            joint = joint_curvature(problem, x)
            blocks = sorted(float(problem.block(x, index).lipschitz) for index in (0, 1))
            for block, own in zip(("The flatter block", "The steeper block"), blocks, strict=True):
                rows.append({"case": case, "block": block, "ratio": joint / own})
    return pd.DataFrame(rows)


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    for block, own in evidence.groupby("block"):
        for case, ratio in own.groupby("case", sort=False).ratio.median().items():
            yield Check(case, shown(ratio), ratio >= _FAR, block)


def draw(evidence: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1)
    dots(ax, evidence, "ratio", "case", "block")
    ax.axvline(_FAR, label="criterion", **GUIDE)
    ax.set_xlabel("joint curvature / block curvature")
    legend_below(figure, ax)
    return figure


CLAIM = Claim(
    statement="A block's curvature is far below the joint curvature.",
    source=sources.FIRST_ORDER_TALK,
    study=f"""NMF of {_SEEDS} simulated 100 x 50 products of uniform rank-5 factors, at four points:
    a uniform start (W, H), the fit after 200 iterations of `hals`, the unbalanced (10 W, H / 10),
    and (W, H) / 100. Curvature is the spectral norm of the Hessian; the joint one comes from
    Lanczos iterations on differences of the gradient.""",
    criterion=f"The median of joint over block curvature is {_FAR} or more.",
    remark="""The joint curvature is at most the sum of the two blocks' plus the residual's norm.
    Near a good fit it therefore cannot much exceed twice that of the steeper block.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
