"""`rgd-bb` against pymanopt, to a gap of 1e-8."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_args

import stepbench as sb
from benchmarks.peers.race import Heat, fewest_iterations, race, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import value_at_gap
from stepbench.reference_solvers.riemannian.outside_pymanopt import Rule, Search
from stepbench.tracking import TargetMissed, iterations_to_target

_GAP = 1e-8
_BUDGET = 256
_INPUTS = {
    "eigenspace": [
        "eigenspace-synthetic[size=200,rank=5,spectrum=gapped]",
        "eigenspace-synthetic[size=300,rank=10,spectrum=power]",
        "eigenspace-synthetic[size=500,rank=5,spectrum=even]",
        "eigenspace-synthetic[size=1000,rank=20,spectrum=power]",
        "eigenspace-synthetic[size=2000,rank=10,spectrum=gapped]",
    ],
    "completion": [
        "completion[rows=200,columns=200,rank=5,observed=0.3]",
        "completion[rows=500,columns=300,rank=10,observed=0.2,conditioning=10]",
        "completion[rows=1000,columns=1000,rank=5,observed=0.05,conditioning=3]",
        "completion[rows=3000,columns=2000,rank=10,observed=0.05]",
    ],
}


def _settings(family: str) -> Iterator[list[tuple[str, dict[str, Any]]]]:
    """Groups of settings whose iterations cost about the same."""
    manifolds = [{}, {"grassmann": False}] if family == "eigenspace" else [{}]
    searches = [{"search": search} | on for search in get_args(Search) for on in manifolds]
    yield [("tr", on) for on in manifolds]
    yield [("cg", {"rule": rule} | rest) for rest in searches for rule in get_args(Rule)]
    yield [("sd", rest) for rest in searches]


def _heat(problem: sb.Problem, family: str) -> Heat:
    ours = trial(problem, "rgd-bb", 0)
    target = value_at_gap(ours, _GAP)
    peers = []
    for group in _settings(family):
        budget, arrived = _BUDGET, []
        for method, options in group:
            label = ", ".join([method, *(value or "Stiefel" for value in options.values())])
            entrant = trial(problem, sb.solver(f"pymanopt-{method}", label=label, **options), 0)
            # No trial run of the whole budget: past the solution, trust regions are very slow.
            with suppress(TargetMissed):
                iterations = iterations_to_target(entrant, target, budget)
                arrived.append((entrant, iterations))
                budget = min(budget, 3 * iterations // 2)  # one that needs more has lost
        peers += [(entrant, iterations) for entrant, iterations in arrived if iterations <= budget]
    return race((ours, fewest_iterations(ours, target, 10 * _BUDGET)), peers)


def main() -> None:
    for family, specs in _INPUTS.items():
        report(
            f"{family.capitalize()}: rgd-bb against pymanopt",
            ((spec, [_heat(sb.problem(spec, data_seed=1), family)]) for spec in specs),
        )
