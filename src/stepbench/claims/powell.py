"""Powell's example, on which exact coordinate descent cycles far from any stationary point.

f = -xy - yz - zx + the sum of max(|u| - 1, 0)^2 over u = x, y, z. The box [-2, 2]^3 bounds it from
below. Inside the unit cube, each coordinate's subproblem has no curvature at all.
"""

import math

import numpy as np

from stepbench.core.points import Array

_BOX, _ITERATIONS = 2.0, 1000


def iterations_on_powell(offset: float, rho: float, radius: float, share: float) -> float:
    """Sweeps within `radius` / sqrt(n) until stationarity is that share of its start.

    Every `offset` between 0 and 1 gives a start on the cycle.
    """
    x = np.array([-1 - offset, 1 + offset / 2, -1 - offset / 4])
    level = share * _stationarity(x)
    for n in range(1, _ITERATIONS + 1):
        for index in range(3):
            x[index] = minimize_coordinate(
                x[index], x[index - 1] + x[index - 2], rho, radius / n**0.5
            )
        if _stationarity(x) <= level:
            return n
    return math.inf


def minimize_coordinate(old: float, others: float, rho: float, radius: float) -> float:
    """Minimize -others u + max(|u| - 1, 0)^2 + rho (u - old)^2 / 2, in the box and the radius."""
    best = old + others / rho
    if abs(best) > 1:
        best = (others + math.copysign(2, best) + rho * old) / (2 + rho)
    return min(max(best, old - radius, -_BOX), old + radius, _BOX)


def _stationarity(x: Array) -> float:
    gradient = x - x.sum() + 2 * (x - x.clip(-1, 1))
    return float(np.linalg.norm(x - (x - gradient).clip(-_BOX, _BOX)))
