"""Check what a problem declares, and fill in what a finite sum leaves open."""

from typing import Any

from stepbench.core.errors import InputError
from stepbench.core.options import checked
from stepbench.core.status import KINDS, MEASURES
from stepbench.options import Count
from stepbench.protocols.operations import STANDARD, declared_by, defines
from stepbench.protocols.problem import Problem, Unset

_EPOCHS = 100
# A kind of call becomes a column and a metric beside these.
_TAKEN = {
    *MEASURES,
    *("problem", "solver", "seed", "variant", "method", "status", "message", "run", "trace"),
    *("iteration", "iterations", "seconds", "time", "memory", "gap", "reference", "target"),
    *("reached", "value", "accuracy", "f_score", "relative_error", "exponent", "threads", "jobs"),
    *(
        "point",
        "details",
        "tolerance",
        "optimum",
        "version",
        "versions",
        "kinds",
        "folder",
        "on_grid",
    ),
}


def completed(problem: Problem) -> Problem:
    """The problem itself or, for a finite sum, a copy with a sampler and a budget in epochs."""
    _check_declarations(problem)
    own: Any = problem
    if not (defines(own, "components") and defines(own, "component_gradient")):
        return problem
    changes = {"components": checked("components", own.components, Count)}
    if isinstance(sampler := getattr(own, "sampler", None), str | None):
        from stepbench.problems.sampling.samplers import SamplerName, make_sampler

        name = checked("sampler", sampler, SamplerName | None)
        changes["sampler"] = make_sampler(name, own.components, getattr(own, "graph", None))
    if isinstance(problem.iterations, Unset):
        changes["iterations"] = _EPOCHS * changes["components"]
    return problem.changed(**changes) if len(changes) > 1 else problem


def _check_declarations(problem: Problem) -> None:
    owner = type(problem).__name__
    for name, operation in declared_by(type(problem)).items():
        if name not in STANDARD and not operation.hidden and not defines(problem, name):
            raise InputError(f"{owner} declares the operation {name!r}, but does not define it")
    for kind in problem.kinds[len(KINDS) :]:
        if kind in _TAKEN or kind.startswith("_") or not kind.isidentifier():
            raise InputError(f"{owner} cannot count calls as {kind!r}; choose another name")
