from stepbench.points import Point
from stepbench.protocols.smooth import Smooth


def trial_step(problem: Smooth, x: Point) -> float:
    """A first step in the problem's units, for a method that can do without a Lipschitz bound."""
    return 1 / problem.lipschitz(x) if hasattr(problem, "lipschitz") else 1.0
