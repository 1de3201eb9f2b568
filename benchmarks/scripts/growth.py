"""Each solver's time and memory at ten times the size: `python -m benchmarks.scripts.growth`."""

from typing import Any, NamedTuple

import stepbench as sb
from benchmarks.scripts.timing import best_seconds, show
from stepbench.catalog.trials import prepare
from stepbench.measure.referee import judge

_ITERATIONS = 4


class Group(NamedTuple):
    """Solvers on a problem whose spec takes a size, and the growth that the mathematics gives."""

    spec: str
    size: int
    solvers: str
    time: str = "10"
    memory: str = "10"


_LOGISTIC = "logistic-synthetic[samples={},features=100]"
_GROUPS = [
    Group(
        "nmf-synthetic[samples={},features=500,rank=16]",
        4000,
        "pgd block-pgd adaptive-bcd mu hals hals-extrapolated bcd bmm bcd-dr bmm-dr",
    ),
    Group("cp-synthetic[shape=({},60,50),rank=10]", 600, "hals-extrapolated"),
    Group(
        "smf-synthetic[samples={},features=300,rank=8]",
        3000,
        "adaptive-bcd lpgd[constants=theory] lpgd-warm neural",
    ),
    Group(_LOGISTIC, 10_000, "psgd", memory="1"),
    Group(_LOGISTIC, 10_000, "sag mc-sag miso rmiso miso-mu"),
    Group(_LOGISTIC, 10_000, "srmm", memory="1"),
    Group(_LOGISTIC, 10_000, "pgd-backtracking pgd-momentum pgd-adaptive trust-region"),
    Group("logistic-synthetic[samples=2000,features={}]", 100, "sag miso miso-mu"),
    # Rows keep their 20 nonzeros, so a step should cost the same.
    Group(
        "logistic-synthetic[samples=20000,features={},density={share}]", 20_000, "sag miso-mu", "1"
    ),
    Group("logistic-graph[graph=random,rows=1,nodes={}]", 10_000, "psgd"),
    Group("cp-stream[shape=({},50),slices=20]", 200, "online-cp"),
    Group("box-quadratic[size={}]", 300, "frank-wolfe", time="100"),
    Group("least-squares[samples=300,features={},rank=30]", 2000, "rlqn newton-cg-rpcholesky"),
    Group("rosenbrock[size={}]", 150, "newton levenberg-marquardt", "1,000", "100"),
    Group(
        "eigenspace-synthetic[size={},rank=8,spectrum=even]",
        300,
        "rgd inexact-rgd rgd-bb lanczos",
        "100",
    ),
    Group("completion[rows={},columns=500,observed=0.1]", 2000, "rgd-bb als-relaxed"),
]


def _costs(problem: Any, solver: str) -> tuple[float, int]:
    """Seconds and traced bytes of the set-up and a few iterations, or on a finite sum, epochs."""
    trial = prepare(problem, solver)
    trial.warm_up()
    iterations = _ITERATIONS * (trial.epoch or 1)
    traced = trial.begin()
    memory = traced.traced_peak(iterations)
    return min(trial.after(iterations).seconds for _ in range(3)), memory


def _referee_seconds(problem: Any) -> float:
    start = prepare(problem, "pgd").start
    return best_seconds(lambda: judge(problem, start))


def main() -> None:
    rows: list[list[Any]] = []
    referees = {}
    for group in _GROUPS:
        sizes = group.size, 10 * group.size
        problems = [sb.problem(group.spec.format(n, share=20 / n)) for n in sizes]
        name = f"`{group.spec.format('n', share='20/n')}`, n = {group.size:,}"
        referees[name] = [_referee_seconds(problem) for problem in problems]
        for solver in group.solvers.split():
            (seconds, memory), (longer, more) = (_costs(problem, solver) for problem in problems)
            growth = (
                f"{longer / seconds:.1f} ({group.time})",
                f"{more / memory:.1f} ({group.memory})",
            )
            rows.append([name, solver, seconds * 1e3, growth[0], memory / 2**20, growth[1]])
            name = ""
    header = ["problem", "solver", "ms", "at 10 n, times", "MiB", "at 10 n, times"]
    show(f"Set-up and {_ITERATIONS} iterations or epochs; in brackets, by theory", header, rows)
    judged = [[name, small * 1e3, large / small] for name, (small, large) in referees.items()]
    show("The referee, for one checkpoint", ["problem", "ms", "at 10 n, times"], judged)


if __name__ == "__main__":
    main()
