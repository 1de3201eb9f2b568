"""Check what a problem declares, and fill in what a finite sum leaves open."""

from typing import Any

from stepbench.core.errors import InputError
from stepbench.core.options import checked
from stepbench.core.status import KINDS
from stepbench.measure.own_columns import is_free
from stepbench.options import Count
from stepbench.protocols.operations import STANDARD, declared_by, defines
from stepbench.protocols.overrides import is_renewed, outdated, overrider
from stepbench.protocols.problem import Problem, Unset

_EPOCHS = 100
_UNEVEN = (
    "this walk visits nodes unevenly, so a method that weights all visits alike, such as psgd, "
    "minimizes a weighted mean and not the plain one that is judged; sampler=metropolis is even"
)


def completed(problem: Problem) -> Problem:
    """The problem itself or, for a finite sum, a copy with a sampler and a budget in epochs."""
    _check_declarations(problem)
    own: Any = problem
    if (child := overrider(type(problem))) and not is_renewed(type(problem), "optimum", child):
        inherited = problem.optimum is not None and problem.optimum == type(problem).optimum
        own = problem = problem.changed(optimum=None) if inherited and outdated(own) else problem
    if not (defines(own, "components") and defines(own, "component_gradient")):
        return problem
    changes: dict[str, Any] = {"components": checked("components", own.components, Count)}
    if isinstance(sampler := getattr(own, "sampler", None), str | None):
        from stepbench.problems.sampling.samplers import SamplerName, make_sampler

        name = checked("sampler", sampler, SamplerName | None)
        changes["sampler"] = make_sampler(name, own.components, getattr(own, "graph", None))
    if (changes.get("sampler") or own.sampler).details().get(
        "uneven"
    ) and _UNEVEN not in problem.note:
        changes["note"] = "; ".join(filter(None, [problem.note, _UNEVEN]))
    if isinstance(problem.iterations, Unset):
        changes["iterations"] = _EPOCHS * changes["components"]
    return problem.changed(**changes) if len(changes) > 1 else problem


def _check_declarations(problem: Problem) -> None:
    owner = type(problem).__name__
    for name, operation in declared_by(type(problem)).items():
        if name not in STANDARD and not operation.hidden and not defines(problem, name):
            raise InputError(f"{owner} declares the operation {name!r}, but does not define it")
    if problem.nonsmooth and defines(problem, "retract"):
        raise InputError(f"{owner} defines `prox` on a manifold, where no referee can judge it")
    for kind in problem.kinds[len(KINDS) :]:
        if not is_free(kind):
            advice = f"write {kind}s" if f"{kind}s" in KINDS else "choose another name"
            raise InputError(f"{owner} cannot count calls as {kind!r}; {advice}")
