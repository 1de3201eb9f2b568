"""What one step costs as problems grow: `python -m benchmarks.scripts.step_costs`."""

from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.peers.race import trial

_STEPS = 1_000_000
_WALK = "logistic-graph[graph=random,rows=1,nodes={}]"
_SAMPLES = "logistic-synthetic[features=50,samples={}]"
_FEATURES = "logistic-synthetic[samples=2000,features={}]"
_SPARSE = "logistic-synthetic[samples=20000,features={},density={}]"
# What grows, the problem at a size and at ten times that size, and the solvers.
_PAIRS = [
    ("nodes of a walk", [_WALK.format(n) for n in (10_000, 100_000)], ["psgd"]),
    ("samples", [_SAMPLES.format(n) for n in (20_000, 200_000)], ["sag", "miso", "miso-mu"]),
    ("features", [_FEATURES.format(p) for p in (100, 1000)], ["sag", "miso", "miso-mu"]),
    (
        "features, at 20 nonzeros in a row",
        [_SPARSE.format(p, 20 / p) for p in (20_000, 200_000)],
        ["sag", "miso-mu"],
    ),
]


def _costs(problem: str, solver: str) -> tuple[float, float]:
    """Nanoseconds for a step, set-up included, and the peak in MB beyond the data."""
    entrant = trial(problem, solver, seed=0)
    seconds = min(entrant.after(_STEPS).seconds for _ in range(3))
    stepper = entrant.begin()
    peak = stepper.traced_peak(_STEPS // 10)
    return seconds / _STEPS * 1e9, peak / 1e6


if __name__ == "__main__":
    rows = []
    with threadpool_limits(1):
        for grows, problems, solvers in _PAIRS:
            for solver in solvers:
                times, peaks = zip(*(_costs(problem, solver) for problem in problems), strict=True)
                shown = ("{:.0f}, {:.0f}".format(*times), "{:.2f}, {:.2f}".format(*peaks))
                rows.append([grows, solver, *shown])
    print(tabulate(rows, ["Ten times the", "Solver", "ns for a step", "MB"], tablefmt="github"))
