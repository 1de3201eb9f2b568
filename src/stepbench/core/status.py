"""How a run can end, and what is measured along it."""

from enum import StrEnum


class Status(StrEnum):
    """How a run ended. Each equals its name in lower case."""

    CONVERGED = "converged"
    BUDGET = "budget"
    STALLED = "stalled"
    DIVERGED = "diverged"
    INFEASIBLE = "infeasible"
    TIMEOUT = "timeout"
    ERROR = "error"
    SKIPPED = "skipped"

    def __repr__(self) -> str:
        return repr(self.value)


#: The statuses of a run that did not fail.
SUCCESSES = (Status.CONVERGED, Status.BUDGET, Status.STALLED)
#: What the referee reports of every point.
MEASURES = ("objective", "stationarity", "infeasibility")
#: Measures on held-out data, of which higher is better.
SCORES = ("accuracy", "f_score")
#: Relative distance from the constraint set that rounding may explain.
FEASIBLE = 1e-9
#: The kinds of call that every run counts. A problem may declare more.
KINDS = (
    "blocks",
    "hessians",
    "hessian_products",
    "hessian_diagonals",
    "hessian_row_blocks",
    "gradients",
    "values",
    "retractions",
    "visits",
    "component_gradients",
    "projections",
    "linear_minimizations",
    "block_gradients",
    "block_projections",
    "block_values",
)
#: These may come from the machine or from a slip, and say nothing of the method.
BROKEN = (Status.ERROR, Status.TIMEOUT, Status.SKIPPED)
