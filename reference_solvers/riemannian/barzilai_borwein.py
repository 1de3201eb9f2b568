import math
from collections import deque

from numpy.random import Generator

from stepbench.points import Array, Point
from stepbench.protocols.manifold import OnManifold
from stepbench.protocols.problem import Points

_ARMIJO = 1e-4
_REMEMBERED_VALUES = 20
_REMEMBERED_STEPS = 3
_FIRST_REACH = 0.3
_CLEAR_OF_ROUNDING = 1e4
_MOST_CUTS = 30


def rgd_bb(problem: OnManifold, x: Point, rng: Generator) -> Points:
    """Riemannian gradient descent with Barzilai-Borwein steps: the fast one.

    With s the last step and y the change of the gradient, it takes the long step s's / s'y while
    s and y point alike, and else the least of the last three short steps s'y / y'y (Frassoldati,
    Zanni and Zanghirati; the threshold adapts as Bonettini, Zanella and Zanni propose). A step
    must end below the highest of the last 20 values, so the objective can rise for a while.
    """
    manifold, xp = problem.manifold, problem.backend.xp

    def dot(first: Array, second: Array) -> float:
        return float(xp.reshape(first, (-1,)) @ xp.reshape(second, (-1,)))

    values = deque([problem.objective(x)], maxlen=_REMEMBERED_VALUES)
    short_steps: deque[float] = deque(maxlen=_REMEMBERED_STEPS)
    gradient, step, threshold = problem.riemannian_gradient(x), math.inf, 0.5
    squared, reach = dot(gradient, gradient), _FIRST_REACH
    while squared:
        step, reach = min(step, reach * manifold.scale(x) / math.sqrt(squared)), 1.0
        rounding = 10 * math.ulp(values[-1])
        for _ in range(_MOST_CUTS):
            trial = problem.retract(x, -step * gradient)
            value = problem.objective(trial)
            if value <= max(values) + rounding - _ARMIJO * step * squared:
                break
            step /= 4
        else:
            return
        yield trial
        new_gradient = problem.riemannian_gradient(trial)
        new_squared = dot(new_gradient, new_gradient)
        # While the values have the digits, they give the two gradients' product with no transport.
        if step * squared > _CLEAR_OF_ROUNDING * rounding:
            overlap = 2 * (values[-1] - value) / step - squared
        else:
            overlap = dot(manifold.transport(x, trial, gradient), new_gradient)
        if (curvature := squared - overlap) > 0:
            long_step = step * squared / curvature
            change = max(curvature - overlap + new_squared, curvature * (curvature / squared))
            short_steps.append(step * curvature / change)
            aligned = short_steps[-1] >= threshold * long_step
            step = long_step if aligned else min(short_steps)
            threshold *= 1.1 if aligned else 0.9
        else:
            step *= 10
        x, gradient, squared = trial, new_gradient, new_squared
        values.append(value)
