"""Engines in array code, for finite sums whose components have no compiled form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from stepbench.core.device import Device
from stepbench.core.points import Array, Blocks, Point, arrays_of, norm
from stepbench.protocols.sampling import DictionarySum, FiniteSum
from stepbench.reference_solvers.sampling.rule import Rule

_HALVINGS = 50
_COLUMN_SWEEPS = 3


class _MeansEngine(ABC):
    """Keeps the means of what each visit gives, over a table or running."""

    takes_many = False

    def __init__(self, rule: Rule, problem: Any, x: Point, means: Blocks) -> None:
        self.rule, self.problem, self.x, self.means = rule, problem, x, means
        self._table: dict[int, Blocks] = {}

    def fill(self) -> None:
        for component in range(self.problem.components):
            self._replace(component)

    def advance(self, visits: Array, taken: int, ages: Array) -> Point:
        rule, visit, n = self.rule, int(visits[0]), taken + 1
        rho, fade = rule.rho, n**-rule.decay
        if rule.means == "table":
            self._replace(visit)
        elif rule.means == "running":
            self.means = self.means + fade * (self._observe(visit) - self.means)
        else:
            self.means, rho = self._observe(visit), rho * n**rule.decay
        if rule.staleness:
            rho += rule.staleness * ages.item()
        self.x = self._step(rho, rule.radius * fade / math.log(n + 1) ** rule.log_decay)
        return self.x

    def _replace(self, component: int) -> None:
        news = self._observe(component)
        change = news - self._table.get(component, 0.0)
        self.means, self._table[component] = self.means + change / self.problem.components, news

    @abstractmethod
    def _observe(self, visit: int) -> Blocks: ...

    @abstractmethod
    def _step(self, rho: float, radius: float) -> Point: ...


class GradientEngine(_MeansEngine):
    problem: FiniteSum

    def __init__(self, rule: Rule, problem: FiniteSum, x: Point) -> None:
        means = [0 * x, 0 * x if rule.means == "table" else x]
        super().__init__(rule, problem, x, Blocks(means if rule.curvature else means[:1]))

    def _observe(self, visit: int) -> Blocks:
        gradient = self.problem.component_gradient(self.x, visit)
        return Blocks([gradient, self.x] if self.rule.curvature else [gradient])

    def _step(self, rho: float, radius: float) -> Point:
        x, L = self.x, self.rule.curvature
        move = (self.means[0] + L * (x - self.means[1]) if L else self.means[0]) / -(L + rho)
        project = getattr(self.problem, "project", lambda point: point)
        if radius == math.inf or norm(project(x + move) - x) <= radius:
            return project(x + move)
        # The nearest point of a convex set within the radius is Proj(x + s * move) for some s.
        inside, outside = 0.0, 1.0
        for _ in range(_HALVINGS):
            share = (inside + outside) / 2
            fits = norm(project(x + share * move) - x) <= radius
            inside, outside = (share, outside) if fits else (inside, share)
        return project(x + inside * move)


class SurrogateEngine(_MeansEngine):
    """Lowers the mean of the exact surrogates by projected column updates of each factor."""

    problem: DictionarySum

    def __init__(self, rule: Rule, problem: DictionarySum, x: Point) -> None:
        super().__init__(rule, problem, x, Blocks([0.0, 0.0]))

    def _observe(self, visit: int) -> Blocks:
        return Blocks(self.problem.component_surrogate(self.x, visit))

    def _step(self, rho: float, radius: float) -> Point:
        x, xp = self.x, self.problem.backend.xp
        for index, old in enumerate(arrays_of(x)):
            gram, cross = self.problem.factor_quadratic(x, index, *self.means)
            move = self._sweep(old, gram, cross, rho) - old
            if radius < math.inf:  # the set and the surrogate are convex, so this still descends
                move = move * (radius / xp.maximum(norm(move), radius))
            x = x.replace(index, old + move) if isinstance(x, Blocks) else old + move
        return x

    def _sweep(self, old: Array, gram: Array, cross: Array, rho: float) -> Array:
        backend = self.problem.backend
        factor = backend.contiguous_copy(old.T)
        pulled = backend.contiguous((cross + rho * old).T)
        backend.launch_sequential(_capped_sweep, factor, backend.contiguous(gram), pulled, rho)
        return factor.T


def _capped_sweep(device: Device) -> Callable[..., None]:
    """Minimize over each row of U in turn, keeping it nonnegative with norm at most 1."""
    lane, lanes, total, real = device.lane, device.lanes, device.total, device.real
    zero = real(0)

    def body(U: Array, G: Array, M: Array, given_rho: float) -> None:
        rank, size, rho = len(U), len(U[0]), real(given_rho)
        for step in range(_COLUMN_SWEEPS * rank):
            j = step % rank
            if G[j, j] + rho > 0:
                squares = zero
                for t in range(lane(), size, lanes):
                    slack = M[j, t] - rho * U[j, t]
                    for k in range(rank):
                        slack -= G[j, k] * U[k, t]
                    U[j, t] = max(U[j, t] + slack / (G[j, j] + rho), zero)
                    squares += U[j, t] * U[j, t]
                length = real(max(total(squares), 1.0) ** 0.5)
                for t in range(lane(), size, lanes):
                    U[j, t] /= length

    return body
