"""One run as it is stored. `schema` turns these types into Arrow's."""

from typing import TypedDict

from stepbench.core.status import Status


class Record(TypedDict, total=False):
    """A run's columns, but for its last measures and counts, which are read from its trace."""

    problem: str
    solver: str
    seed: int
    #: Seeds of one variant share an objective, and so a reference value.
    variant: int
    #: The names of the problem and the solver, without options or label.
    family: str
    method: str
    #: JSON, as are `tuned`, `details` and `versions`.
    problem_options: str
    solver_options: str
    target: float
    optimum: float
    budget_iterations: float
    budget_seconds: float
    tolerance: float
    backend: str
    dtype: str
    threads: int
    tuned: str
    #: Digests of the problem and of the solver.
    fingerprint: str
    version: str
    #: The kinds of call that its problem counts.
    kinds: list[str]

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
    trace: list[dict[str, float]]

    machine: str
    processor: str
    versions: str
    commit: str
    dirty: bool
    date: str
    command: str
