"""What every finite sum has."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from stepbench.core.points import Array, Point, as_point
from stepbench.protocols.problem import Problem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FiniteSum(Problem):
    """The plain mean of `components` functions, whatever the sampler favours.

    Define `start`, `objective` and `component_gradient`. Solvers take their default steps from
    `component_lipschitz`, a bound on the Hessian's norm of every component. The default
    `gradient` loops over the components, so define a faster one if you can.

    Parameters
    ----------
    components : int
        Their number, M.
    sampler : {"iid", "cyclic", "reshuffle"} or Sampler, optional
        The order of the visits; independent by default. For "walk" and "metropolis", add a
        field `graph`.
    optimum, target, iterations, note
        As for `Problem`.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> class Mean(sb.FiniteSum):  # component v is (x - v)^2 / 2
    ...     component_lipschitz = 1.0
    ...     def start(self, rng):
    ...         return np.zeros(1)
    ...     def objective(self, x):
    ...         return np.mean((x - np.arange(self.components)) ** 2) / 2
    ...     def component_gradient(self, x, component):
    ...         return x - component
    >>> sb.solve(Mean(components=5), "miso").point.round(6)
    array([2.])
    """

    components: int
    sampler: Any = None

    @abstractmethod
    def objective(self, x: Point) -> float:
        """The mean of the components' values."""

    @abstractmethod
    def component_gradient(self, x: Point, component: int) -> Point:
        """The gradient of that component, counted from 0."""

    def gradient(self, x: Point) -> Point:
        """The mean of the components' gradients."""
        parts = (as_point(self.component_gradient(x, v)) for v in range(self.components))
        return sum(parts) / self.components

    def details(self) -> dict[str, Any]:
        return {"components": self.components, **self.sampler.details()}

    def __repr__(self) -> str:
        if isinstance(self.sampler, str | None):  # it is made when the problem is first used
            return super().__repr__()
        details = self.sampler.details()
        times = "".join(
            f", {key.replace('_', ' ')} {details[key]:.6g}"
            for key in ("hitting_time", "target_time")
            if key in details
        )
        return f"<problem {self.name}: {self.components} components, {self.sampler.name}{times}>"


def effective_bound(bounds: Array, xp: Any) -> float:
    """The curvature that a step must respect, from the components' own bounds L_v.

    A step size h multiplies the squared error by about 1 - 2 h L_v + (h L_v)^2, whose mean is
    least at 1 / h = mean(L_v^2) / mean(L_v). So a rare component may overshoot, but not one within
    twice the mean.
    """
    largest, total = float(xp.max(bounds)), float(xp.sum(bounds))
    if not total:
        return largest
    return min(largest, max(2 * total / bounds.shape[0], float(bounds @ bounds) / total))
