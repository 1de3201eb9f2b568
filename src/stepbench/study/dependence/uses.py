"""Whether what stored runs used is still the same, on this machine or on a cluster."""

import json
import pickle
from functools import cache, partial
from typing import NamedTuple

from stepbench.results.provenance import describe_machine
from stepbench.study.dependence.dependencies import Dependency
from stepbench.study.workers.pools import Pool, Task
from stepbench.study.workers.worker import WorkerFailed


class Use(NamedTuple):
    """Two columns of a run, as JSON."""

    dependencies: str | None
    #: Left out for a run on this machine, whose `version` stands for these too.
    versions: str | None


def unchanged(uses: set[Use], cluster: Pool | None) -> set[Use]:
    """The files and libraries that count for a `cluster` are those of its workers."""
    if not (cluster and uses):
        return _unchanged_here(uses)
    task = Task(0, pickle.dumps(partial(_unchanged_here, uses)), pickle.dumps(None))
    ((_, answer),) = cluster.map([task], lambda: None)
    return set() if isinstance(answer, WorkerFailed) else answer


def _unchanged_here(uses: set[Use], _problem: None = None) -> set[Use]:
    digest = cache(lambda name: Dependency.parse(name).digest())
    libraries = json.loads(describe_machine()["versions"]).items()
    return {
        use
        for use in uses
        if all(digest(name) == it for name, it in json.loads(use.dependencies or "{}").items())
        and (use.versions is None or libraries <= json.loads(use.versions).items())
    }
