"""One run as it is stored. `schema` turns these types into Arrow's."""

from collections.abc import Sequence
from typing import TypedDict

from stepbench.core.status import Status

#: Runs that differ in one of these stand side by side. Of `tuned`, only whether it is set counts.
SETTINGS = (
    "asked_iterations",
    "default_budget",
    "budget_seconds",
    "tolerance",
    "tuned",
    "start",
    "backend",
    "dtype",
    "threads",
    "jobs",
    "machine",
    "processor",
)


class Record(TypedDict, total=False):
    """A run's columns, but for its last measures and counts, which are read from its trace."""

    #: Of two rows with one id, the later stands.
    id: str
    problem: str
    solver: str
    seed: int
    #: Seeds of one variant share an objective, and so a reference value.
    variant: int
    #: The names of the problem and the solver, without options or label.
    family: str
    method: str
    #: For a problem that has no name, a digest of its data: other data is another problem.
    instance: str
    #: JSON, as are `tuned`, `details` and `versions`.
    problem_options: str
    solver_options: str
    target: float
    optimum: float
    #: The budget of the study, and what that came to for this solver.
    asked_iterations: float
    budget_iterations: float
    #: Whether it is a finite sum's default, which gives all solvers the same number of epochs.
    default_budget: bool
    budget_seconds: float
    tolerance: float
    backend: str
    dtype: str
    threads: int
    #: The workers that shared the machine; 0 on a cluster.
    jobs: int
    tuned: str
    #: A digest of the start, if the user gave one.
    start: str | None
    #: Digests of the problem, and of the solver without its plain options.
    fingerprint: str
    version: str
    #: JSON: a digest of each file, program and library that it was seen to use.
    dependencies: str
    #: The kinds of call that its problem counts.
    kinds: list[str]
    #: JSON: a digest of each of the user's metrics, and for own numbers which way is better.
    metrics: str
    better: str

    status: Status
    message: str
    memory: float
    #: The time of the whole batch, for a run in one.
    shared_seconds: float
    #: The time that other processes took from it.
    lost_seconds: float
    #: Why `seconds` or `memory` could not be measured; empty if they were.
    why_no_seconds: str
    why_no_memory: str
    details: str
    #: The file of its final point; on the way from the worker, that file's content.
    point: str | bytes
    traceback: str
    trace: Sequence[dict[str, float]]

    machine: str
    processor: str
    versions: str
    commit: str
    dirty: bool
    date: str
    command: str
