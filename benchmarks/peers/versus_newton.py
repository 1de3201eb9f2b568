"""`newton-cg-rpcholesky` and `rlqn` against SciPy, to a gap of 1e-10."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from sklearn.datasets import load_digits

import stepbench as sb
from benchmarks.peers.race import Heat, fewest_iterations, race, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import value_at_gap
from stepbench.problems.smooth.least_squares import least_squares
from stepbench.stepping import Trial
from stepbench.tracking import TargetMissed, iterations_to_target, objective_after

_GAP = 1e-10
_OURS = ["newton-cg-rpcholesky", "rlqn"]
_NEWTON_TYPE = ["scipy-trust-ncg", "scipy-newton-cg", "scipy-trust-krylov", "scipy-trust-exact"]
_MOST_NEWTON_STEPS = 64
_MOST_RLQN_STEPS = 150
# Beyond this order, one dense factorization outlasts the other methods' whole runs.
_LARGEST_DENSE = 1000
_LOW_RANK = [
    "samples=200,features=500,rank=20,conditioning=1e6",
    "samples=2000,features=300,rank=40,conditioning=1e7",
    "samples=1000,features=2000,rank=45,conditioning=1e8",
    "samples=300,features=10000,rank=30,conditioning=1e6",
    "samples=800,features=1500,rank=40,conditioning=1e8,spectrum=cluster",
    "samples=500,features=1000,conditioning=1e10,spectrum=power",
]
_FULL_RANK = ["samples=1000,features=500,conditioning=10,spectrum=even"]


def _least_squares(options: list[str]) -> Iterator[sb.Problem]:
    for entry in options:
        yield sb.problem(f"least-squares[{entry}]", data_seed=1, label=entry.replace(",", ", "))


def _logistic() -> Iterator[sb.Problem]:
    images, digits = load_digits(return_X_y=True)
    label = "8 x 8 digits, 1797 x 64, ridge 1e-6"
    yield sb.problem("logistic", data=images / 16, labels=digits % 2, ridge=1e-6, label=label)
    rng = np.random.default_rng(1)
    data = least_squares(samples=4000, features=500, rank=40).data
    labels = 30 * data @ rng.standard_normal(500) > rng.logistic(size=4000)
    label = "simulated, 4000 x 500, rank 40, ridge 1e-12"
    yield sb.problem("logistic", data=data, labels=labels, ridge=1e-12, label=label)


def _peers(problem: sb.Problem, target: float) -> list[tuple[Trial, int | None]]:
    peers: list[tuple[Trial, int | None]] = []
    size, passes = problem.details()["shape"][1], 20_000

    def enter(spec: str, budget: int) -> None:
        nonlocal passes
        with suppress(TargetMissed, sb.Unsupported):
            entrant = trial(problem, spec, 0)
            peers.append((entrant, iterations := iterations_to_target(entrant, target, budget)))
            (replay := entrant.begin()).advance(iterations)
            if not replay.work.calls["hessians"]:
                work = replay.work.calls["gradients"] + replay.work.calls["hessian_products"]
                passes = min(passes, work)

    enter("scipy-linear-cg", passes)
    for spec in _NEWTON_TYPE[: None if size <= _LARGEST_DENSE else -1]:
        enter(spec, _MOST_NEWTON_STEPS)
    # An iteration costs a pass over the data, so with more of them than the best it has lost.
    for memory in (10, 50):
        enter(f"scipy-lbfgs[memory={memory}]", passes)
    return peers


def _heats(problem: sb.Problem) -> list[Heat]:
    ours = [trial(problem, solver, 0) for solver in _OURS]
    optimum = objective_after(ours[0], 100) if problem.optimum is None else problem.optimum
    target = value_at_gap(ours[0], _GAP, optimum)
    peers = _peers(problem, target)
    first = race((ours[0], fewest_iterations(ours[0], target, _MOST_NEWTON_STEPS)), peers)
    fastest = [peer for peer in peers if peer[0].solver.name == first[min(first)].peer_setting]
    return [first, race((ours[1], fewest_iterations(ours[1], target, _MOST_RLQN_STEPS)), fastest)]


def main() -> None:
    groups = {
        "Low numerical rank": _least_squares(_LOW_RANK),
        "Logistic regression": _logistic(),
        "Full rank": _least_squares(_FULL_RANK),
    }
    for title, problems in groups.items():
        heats = {problem.name: _heats(problem) for problem in problems}
        for index, solver in enumerate(_OURS):
            rows = ((name, [both[index]]) for name, both in heats.items())
            report(f"{title}: {solver} against SciPy", rows)
