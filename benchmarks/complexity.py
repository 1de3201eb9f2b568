"""What asv records of iteration complexity: N(eps), and the fitted exponents."""

from typing import Any

import stepbench as sb

# Per case: the problem, the solver, the seeds, and the eps of N(eps). The gate allows these values
# 2%, so none may depend that much on the order of random draws, as PSGD's would with i.i.d. visits.
_CASES = {
    "pgd on tail": ("tail", "pgd", 1, 1e-3),
    "psgd on tail-bowl, cyclic": ("tail-bowl[sampler=cyclic]", "psgd", 1, 0.1),
    "sag on tail-bowl, reshuffle": ("tail-bowl[sampler=reshuffle]", "sag", 10, 0.02),
    "miso on tail-bowl, walk": ("tail-bowl[sampler=walk]", "miso", 10, 0.02),
}


class Complexity:
    params = (list(_CASES),)
    param_names = ("case",)
    version = "1"
    timeout = 300

    def setup_cache(self) -> dict[str, tuple[float, float]]:
        measured = {}
        for name, (problem, solver, seeds, eps) in _CASES.items():
            results = sb.run(problem, solver, seeds=seeds, iterations=50_000)
            measured[name] = results.complexity(eps=[eps]).cost[0], results.exponents().exponent[0]
        return measured

    def fingerprint(self, name: str) -> str:
        return sb.problem(_CASES[name][0]).fingerprint

    def track_iterations_to_eps(self, measured: Any, name: str) -> float:
        return float(measured[name][0])

    def track_exponent(self, measured: Any, name: str) -> float:
        return float(measured[name][1])

    track_iterations_to_eps.unit = "iterations"  # type: ignore[attr-defined]
    track_exponent.unit = "exponent"  # type: ignore[attr-defined]
