"""Find the fastest of pymanopt's many settings."""

from typing import Any, get_args

import stepbench as sb
from benchmarks.peers.race import Entrant
from benchmarks.peers.screening import Arrival, finalists, screen
from stepbench.core.solvers import Solver
from stepbench.reference_solvers.riemannian.outside_pymanopt import Rule, Search
from stepbench.tracking.case import objective_after


class BestOfPymanopt:
    """Call it for each seed of one input. It drops the settings that lose clearly on the first."""

    def __init__(self) -> None:
        self._settings: list[Solver] = []

    def __call__(self, problem: Any, seed: int, target: float) -> list[Entrant]:
        close = screen(problem, self._settings or _settings(problem.model), seed, target)
        self._settings = self._settings or [run.entrant.solver for run in close]
        return [(run.entrant, _fewest(run, target)) for run in finalists(close)]


def _settings(model: str) -> list[Solver]:
    manifolds = [{}, {"grassmann": False}] if model == "eigenspace" else [{}]
    searches = [{"search": search} | on for search in get_args(Search) for on in manifolds]
    settings = [
        *(("tr", on) for on in manifolds),
        *(("sd", rest) for rest in searches),
        *(("cg", {"rule": rule} | rest) for rest in searches for rule in get_args(Rule)),
    ]
    return [
        sb.solver(
            f"pymanopt-{method}",
            label=", ".join([method, *(str(value or "Stiefel") for value in options.values())]),
            **options,
        )
        for method, options in settings
    ]


def _fewest(run: Arrival, target: float) -> int | None:
    """An iteration takes at most one gradient, so the count starts there."""
    counts = range(run.calls["gradients"], 2 * run.calls["gradients"])
    return next((count for count in counts if objective_after(run.entrant, count) <= target), None)
