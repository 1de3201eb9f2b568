"""What every finite sum has."""

from dataclasses import dataclass
from typing import Any

from stepbench.problems.sampling.samplers import Order, Walk
from stepbench.protocols.problem import Problem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampledSum(Problem):
    """The plain mean of `components` functions, whatever the sampler favours."""

    components: int
    sampler: Order | Walk

    def details(self) -> dict[str, Any]:
        return {"components": self.components, **self.sampler.details()}

    def __repr__(self) -> str:
        details = self.sampler.details()
        times = "".join(
            f", {key.replace('_', ' ')} {details[key]:.6g}"
            for key in ("hitting_time", "target_time")
            if key in details
        )
        return f"<problem {self.name}: {self.components} components, {self.sampler.name}{times}>"
