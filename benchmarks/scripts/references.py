"""Settle the references that come with the package: the zoo's defaults and the suites'."""

import sys
from contextlib import suppress

from stepbench.catalog import names as catalog
from stepbench.catalog.suites import BUILT_IN, get_suite
from stepbench.core.errors import InputError
from stepbench.measure.budget import Budget
from stepbench.protocols.problem import Problem
from stepbench.results.settled import SHIPPED, Settled, encoded, keyed
from stepbench.study.carrying_on import CarryOn
from stepbench.study.jobs import Job
from stepbench.study.settling import concluded

_STARTS, _SECONDS_EACH = 8, 4.0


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
    starts = {job.trial(problem).problem.objective(job.trial(problem).start): job for job in jobs}  # type: ignore[attr-defined]
    rests = [CarryOn(job, 0, _SECONDS_EACH)(finer) for job in starts.values()]
    seconds = _SECONDS_EACH * len(seeds)
    return concluded(
        Settled(problem.name, problem.fingerprint, variant, min(starts), None, seconds), rests
    )


def main() -> None:
    entries = []
    for problem in problems():
        folds = problem.details().get("folds") or 1
        for variant in range(folds):
            entries.append(entry := settle(problem, variant, folds))
            print(entry, file=sys.stderr)
    SHIPPED.write_bytes(encoded(keyed(entries)))


if __name__ == "__main__":
    main()
