"""`stepbench check`: the contracts, in a worker, so that a hang or a crash is a finding too."""

import inspect
import textwrap
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from stepbench.catalog import names as catalog
from stepbench.catalog.bridges import bridged
from stepbench.catalog.trials import prepare
from stepbench.catalog.user_code import names_user_code
from stepbench.core import pickling
from stepbench.core.errors import InputError, Unsupported, unknown_name
from stepbench.core.options import checked
from stepbench.core.solvers import Solver
from stepbench.core.specs import parse_spec
from stepbench.options import Positive
from stepbench.protocols.problem import Problem
from stepbench.study.contracts.contract import solver_faults
from stepbench.study.contracts.problem_contract import problem_faults
from stepbench.study.workers.worker import Limits, Worker, WorkerFailed

#: One small problem of each kind.
_PANEL = [
    "nmf-synthetic[samples=30,features=20,rank=3]",
    "cp-synthetic[shape=(8,7,6),rank=2]",
    "smf-synthetic[samples=60,features=8]",
    "logistic-synthetic[samples=40,features=8]",
    "cp-stream[shape=(6,5),slices=8]",
    "box-quadratic[size=10]",
    "eigenspace-synthetic[size=10,rank=2]",
]
# Off its own kind of problem a sound solver may well raise or stall.
_MISFITS = ("It ends as", "It makes no progress", "The check ")


class Finding(NamedTuple):
    problem: str
    faults: list[str]
    skipped: str = ""


def check(spec: str, problems: list[str], timeout: float) -> tuple[str, bool]:
    """The report, and whether the contract is kept."""
    limits = Limits(timeout=checked("timeout", timeout, Positive))
    with closing(Worker(limits)) as worker:
        if not _is_solver(parse_spec(spec)[0]):
            if problems:
                raise InputError(f"{spec} is a problem, and -p goes with a solver")
            findings = [_attempt(worker, _check_problem, p) for p in catalog.problems(spec)]
            return _report(spec, findings, lenient=False)
        panel = catalog.problems(problems or _PANEL)
        reports = [
            _report(
                solver.name,
                [_attempt(worker, partial(_check_solver, solver), problem) for problem in panel],
                lenient=not problems,
            )
            for solver in catalog.solvers(spec)
        ]
    return "\n\n".join(text for text, _ in reports), all(passed for _, passed in reports)


def _is_solver(name: str) -> bool:
    if not names_user_code(name):
        known = catalog.registry("problem") | catalog.registry("solver")
        if name not in known:
            raise unknown_name("solver or problem", name, known)
        return name in catalog.registry("solver")
    found = catalog.lookup("solver", name)
    if isinstance(found, Solver) or inspect.isgeneratorfunction(found) or bridged(found):
        return True
    required = inspect.signature(found).parameters.values() if callable(found) else ()
    return sum(option.default is option.empty for option in required) >= 3


def _check_solver(solver: Solver, problem: Problem) -> Finding:
    try:
        return Finding(problem.name, list(solver_faults(prepare(problem, solver))))
    except Unsupported as reason:
        return Finding(problem.name, [], str(reason))


def _check_problem(problem: Problem) -> Finding:
    return Finding(problem.name, list(problem_faults(problem)))


def _attempt(worker: Worker, job: Callable[[Problem], Finding], problem: Problem) -> Finding:
    try:
        return worker.call(pickling.dumps(job), pickling.dumps(problem))
    except WorkerFailed as failure:
        return Finding(problem.name, [f"The check ended as `{failure.status}`: {failure.message}"])


def _report(name: str, findings: list[Finding], *, lenient: bool) -> tuple[str, bool]:
    """With `lenient`, failing to run is no fault on one problem if all is well on another."""
    lenient &= any(not found.faults and not found.skipped for found in findings)
    lines, failed = [], False
    for problem, faults, skipped in findings:
        if skipped or (faults and lenient and faults[0].startswith(_MISFITS)):
            lines.append(f"skip  {problem}: {skipped or faults[0].splitlines()[0]}")
        else:
            lines.append(f"{'FAIL' if faults else 'ok  '}  {problem}")
            lines += [textwrap.indent(fault, " " * 6) for fault in faults]
            failed |= bool(faults)
    if all(found.skipped for found in findings):
        failed, verdict = True, "applies to none of these; name a problem with -p"
    else:
        verdict = "breaks the contract" if failed else "keeps the contract"
    return "\n".join([*lines, f"{name} {verdict}."]), not failed
