"""What one step costs as problems grow: `python -m benchmarks.scripts.step_costs`."""

from threadpoolctl import threadpool_limits

from benchmarks.peers.race import trial

_STEPS = 2_000_000


def step_cost(problem: str, solver: str) -> None:
    entrant, best = trial(problem, solver, seed=0), float("inf")
    for _ in range(3):
        stepper = entrant.begin()
        stepper.advance(_STEPS)
        best = min(best, stepper.seconds)
    print(f"{solver} on {problem}: {best / _STEPS * 1e9:.0f} ns a step")


if __name__ == "__main__":
    with threadpool_limits(1):
        for graph in ("cycle", "random"):
            for nodes in (50, 100_000):
                step_cost(f"logistic-graph[graph={graph},nodes={nodes},rows=1]", "psgd")
        for solver in ("sag", "miso-mu"):
            for features in (2000, 20_000, 200_000, 2_000_000):
                shape = f"samples=20000,features={features},density={20 / features}"
                step_cost(f"logistic-synthetic[{shape}]", solver)
