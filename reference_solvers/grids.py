"""What `--tune` searches for each reference solver: one option, on a logarithmic range.

A solver that is not here has nothing to tune, or sets its own steps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from stepbench.core.points import Point, norm


class Range(NamedTuple):
    """The option lies strictly between `least` and `most` times `unit(problem, start)`."""

    option: str
    least: float
    most: float
    unit: Callable[[Any, Point], float] = lambda problem, start: 1.0


def _joint_step(problem: Any, start: Point) -> float:
    return 1 / float(problem.lipschitz(start))


def _component_step(problem: Any, start: Point) -> float:
    return 1 / problem.component_lipschitz


def _component_curvature(problem: Any, start: Point) -> float:
    return problem.component_lipschitz


def _size(problem: Any, start: Point) -> float:
    return float(norm(start))


_STEP = Range("step", 0.5, 64, _joint_step)
_SURROGATE = Range("lipschitz", 1e-3, 2, _component_curvature)
_RADIUS = Range("radius", 0.01, 5, _size)

GRIDS = {
    "pgd": _STEP,
    "pgd-momentum": _STEP,
    "block-pgd": _STEP,
    "rgd": _STEP,
    "inexact-rgd": _STEP,
    "adaptive-bcd": Range("scale", 0.7, 2.6),
    "bcd-dr": _RADIUS,
    "bmm-dr": _RADIUS,
    "bmm": Range("rho", 1e-6, 1, lambda problem, start: 1 / _joint_step(problem, start)),
    "lpgd": Range("step", 0.1, 1000, _joint_step),
    "lpgd-warm": Range("step", 0.1, 1000, _joint_step),
    "neural": Range("rate", 1e-3, 10),
    "psgd": Range("step", 0.02, 100, _component_step),
    "sag": Range("step", 1e-3, 8, _component_step),
    "mc-sag": Range("hitting_time", 0.01, 10, lambda problem, start: problem.components),
    "miso": _SURROGATE,
    "rmiso": Range("rho", 0.01, 1000, _component_curvature),
    "srmm": _SURROGATE,
    "online-cp": Range("decay", 0.3, 1.15),
    "levenberg-marquardt": Range("damping", 1e-6, 1e3),
    "trust-region": Range("radius", 1e-2, 1e3),
    "rlqn": Range("hessian_lipschitz", 1e-12, 10),
}
