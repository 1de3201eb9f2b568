"""What the sampling methods declare alike, and the scales in which their options are tuned."""

from typing import Any

from stepbench.core.points import Point
from stepbench.protocols.sampling import FiniteSum

SAMPLING: dict[str, Any] = {
    "needs": ("visit", "component_gradient"),
    "epoch": "components",
    "in_place": False,
    "batchable": True,
}


def component_curvature(problem: FiniteSum, start: Point) -> float:
    return problem.component_lipschitz


def component_step(problem: FiniteSum, start: Point) -> float:
    return 1 / problem.component_lipschitz
