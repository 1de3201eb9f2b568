"""The columns that a run decides, which its worker sends back."""

import json

from stepbench.core.bridge import Bridge
from stepbench.core.gpus import gpus
from stepbench.core.status import Status
from stepbench.measure.budget import Budget
from stepbench.measure.driver import Run
from stepbench.measure.stepping import Trial
from stepbench.protocols.problem import Problem
from stepbench.results.provenance import describe_machine, loaded_libraries, with_libraries
from stepbench.results.record import Record
from stepbench.results.saved_points import pack_point
from stepbench.study.archiving.privacy import shareable


def machine_for(backend: str) -> Record:
    """This machine as that backend uses it: a GPU's model is part of the processor."""
    machine = describe_machine()
    if backend != "cupy":
        return machine
    return machine | {"processor": f"{machine['processor']}, {gpus()[0].model}"}


def outcome(run: Run, backend: str = "numpy") -> Record:
    machine = machine_for(backend)
    return machine | {
        "versions": with_libraries(machine["versions"], loaded_libraries()),
        "status": Status(run.status),
        "message": shareable(run.message),
        "memory": run.memory,
        "lost_seconds": run.lost_seconds,
        "why_no_seconds": run.why_no_seconds,
        "why_no_memory": run.why_no_memory,
        "details": "{}",
        "point": b"",
        "traceback": shareable(run.traceback),
        "trace": [] if run.status == Status.SKIPPED else run.rows,
    }


def record_of(
    problem: Problem, run: Run, budget: Budget, keeps_point: bool, backend: str
) -> Record:
    """The run's outcome, with its budget and, if it is wanted, its point."""
    record = outcome(run, backend)
    if budget.seconds is None and run.iteration_limit is not None and run.status != Status.SKIPPED:
        # On a finite sum, the default depends on whether the solver samples.
        record["budget_iterations"] = float(run.iteration_limit)
    if keeps_point and run.status not in (Status.SKIPPED, Status.ERROR):
        record["point"] = pack_point(run.point, problem.block_labels())
    return record


def details_of(trial: Trial, visits: float) -> str:
    """The problem's details as JSON, with each node's visits and what a bridge has added."""
    details = trial.problem.details()
    if "edges" in details and visits > 0:
        tally = trial.visits().tally(int(visits), details["components"])
        details = details | {"visits": tally.tolist()}
    if isinstance(bridge := trial.function, Bridge) and bridge.additions:
        details = details | {"additions": bridge.additions}
    return json.dumps(details)
