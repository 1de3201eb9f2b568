"""Multiplying an objective by a constant leaves every solver's progress as it was."""

from dataclasses import dataclass

import numpy as np
import pytest

import stepbench as sb
from stepbench.catalog import names as catalog

ROWS = np.random.default_rng(0).normal(size=(12, 3)) * [1, 0.7, 0.5]
SOLUTION = np.array([2.0, -1.0, 3.0])
FAMILIES = (".first_order.", ".second_order.", ".sampling.", ".automatic.")
#: These fit one model, whose objective has no unit.
MODEL_BOUND = ("miso-mu", "sklearn-", "online-cp", "scipy-linear-cg")
SOLVERS = [
    name
    for name, home in catalog.registry("solver").items()
    if any(family in home for family in FAMILIES) and not name.startswith(MODEL_BOUND)
]


@dataclass(frozen=True, kw_only=True)
class Fit(sb.FiniteSum):
    """`scale` times the mean of r^2 / 2 + sqrt(1 + r^2) - 1 over the residuals r."""

    scale: float

    @property
    def component_lipschitz(self):
        return 2 * self.scale * np.sum(ROWS**2, axis=1).max()

    def start(self, rng):
        return np.zeros(3)

    def objective(self, x):
        r = ROWS @ (x - SOLUTION)
        return self.scale * np.mean(r**2 / 2 + r**2 / (1 + np.sqrt(1 + r**2)))

    def component_gradient(self, x, component):
        r = ROWS[component] @ (x - SOLUTION)
        return self.scale * (r + r / np.sqrt(1 + r**2)) * ROWS[component]

    def hessian(self, x):
        r = ROWS @ (x - SOLUTION)
        return self.scale * (ROWS.T * (1 + (1 + r**2) ** -1.5)) @ ROWS / len(ROWS)


def posed(scale):
    fit = Fit(scale=scale, components=len(ROWS), sampler="reshuffle", optimum=0.0)
    functions = {name: getattr(fit, name) for name in ("objective", "gradient", "hessian")}
    yield fit
    for bounds in (None, [(-1, 4)] * 3):
        yield sb.problem("function", start=np.zeros(3), bounds=bounds, optimum=0, **functions)


@pytest.mark.parametrize("solver", [*SOLVERS, "rmiso[variant=dynamic]"])
def test_the_units_of_the_objective_do_not_matter(solver):
    compared = 0
    for problems in zip(*map(posed, (1.0, 1e-12, 1e12)), strict=True):
        runs = [sb.solve(problem, solver, iterations=24) for problem in problems]
        if runs[0].status == "skipped":
            continue
        assert {run.status for run in runs} == {"budget"}, [run.message for run in runs]
        usual, *others = (run.trace.objective / run.trace.objective[0] for run in runs)
        assert usual.iloc[-1] < 0.9
        for curve in others:
            assert curve.iloc[-1] == pytest.approx(usual.iloc[-1], rel=1e-2, abs=1e-13)
            early = min(len(curve), len(usual))
            assert np.allclose(curve[:early], usual[:early], rtol=1e-2, atol=1e-13)
        compared += 1
    assert compared
