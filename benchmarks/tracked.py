"""What asv records for each case. Lower is better throughout."""

from typing import Any

from stepbench import catalog

from .cases import CASES


def _unit(unit: str) -> Any:
    def attach(benchmark: Any) -> Any:
        benchmark.unit = unit
        return benchmark

    return attach


class Cases:
    params = (list(CASES),)
    param_names = ("case",)
    # Without a fixed version, any edit to this file would drop the history.
    version = "1"
    timeout = 120
    # A replay can run only once, so each sample needs its own `setup`.
    number = 1
    warmup_time = 0
    repeat = (5, 20, 1.0)

    def setup(self, name: str) -> None:
        self.case = CASES[name]
        for kind, spec in [("problem", self.case.problem), ("solver", self.case.solver)]:
            if spec.partition("[")[0] not in catalog.registry(kind):
                raise NotImplementedError(f"this commit has no {spec}")
        self.iterations = self.case.iterations
        self.replay = self.case.replay()

    @_unit("iterations")
    def track_iterations(self, name: str) -> int:
        return self.iterations

    @_unit("objective")
    def track_accuracy(self, name: str) -> float:
        return self.case.objective_at_budget()

    def time_to_target(self, name: str) -> None:
        self.replay.advance(self.iterations)

    @_unit("bytes")
    def track_peak_memory(self, name: str) -> int:
        return self.case.peak_memory()
