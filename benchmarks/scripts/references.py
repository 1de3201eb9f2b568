"""Settle the references that come with the package: the zoo's defaults and the suites'.

Those that it holds already are kept: delete the file to settle all anew.
"""

import sys
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from stepbench.catalog import names as catalog
from stepbench.catalog.suites import BUILT_IN, get_suite
from stepbench.core.errors import InputError
from stepbench.measure.budget import Budget
from stepbench.protocols.problem import Problem
from stepbench.results.settled import SHIPPED, Settled, encoded, read_references
from stepbench.study.carrying_on import CarryOn
from stepbench.study.jobs import Job
from stepbench.study.settling import concluded

_STARTS, _SECONDS_EACH = 8, 20.0


def problems() -> list[Problem]:
    """Those that state no optimum."""
    specs = [*catalog.registry("problem")]
    specs += [spec for name in BUILT_IN if name != "s2mpj" for spec in get_suite(name).problems]
    found: dict[str, Problem] = {}
    for spec in specs:
        with suppress(InputError):  # it needs the user's data
            found |= {p.fingerprint: p for p in catalog.problems(spec) if p.optimum is None}
    return list(found.values())


def settle(problem: Problem, variant: int, folds: int) -> Settled:
    """`auto` from several starts, for a target a thousand times finer than the problem's."""
    finer, auto = problem.changed(target=problem.target / 1000), catalog.solver("auto")
    seeds = range(variant, max(_STARTS, 2 * folds), folds)
    jobs = [Job(auto, seed, Budget(), "numpy", 1) for seed in seeds]
    trials = [job.trial(problem) for job in jobs]
    values = [trial.problem.verdict(trial.start)["objective"] for trial in trials]
    starts = dict(zip(values, jobs, strict=True))  # a fixed start is followed once
    rests = [CarryOn(job, 0, _SECONDS_EACH)(finer) for job in starts.values()]
    seconds = _SECONDS_EACH * len(seeds)
    return concluded(
        Settled(problem.name, problem.fingerprint, variant, min(starts), None, seconds), rests
    )


@cache
def _unsampled(problem: Problem) -> str:
    """The order of the visits does not change the objective."""
    return problem.changed(sampler=None).fingerprint


def main() -> None:
    wanted = {
        (problem.fingerprint, variant): (problem, variant, folds)
        for problem in problems()
        for folds in [problem.details().get("folds") or 1]
        for variant in range(folds)
    }
    found = read_references(SHIPPED.parent)
    for key, (problem, variant, folds) in wanted.items():
        if key not in found:
            own = _unsampled(problem), variant
            twins = (k for k in wanted if k in found and (_unsampled(wanted[k][0]), k[1]) == own)
            entry = found[twin] if (twin := next(twins, None)) else settle(problem, variant, folds)
            found[key] = replace(entry, problem=problem.name, fingerprint=problem.fingerprint)
            print(found[key], file=sys.stderr)
        SHIPPED.write_bytes(encoded({key: found[key] for key in wanted if key in found}))


if __name__ == "__main__":
    main()
