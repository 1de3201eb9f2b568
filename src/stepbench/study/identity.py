"""The columns of a run that are known before it."""

import json
import math
from typing import Any

from stepbench.core.specs import format_value
from stepbench.protocols.problem import Problem
from stepbench.results.record import Record
from stepbench.study.jobs import Job


def identity(job: Job, problem: Problem) -> Record:
    budget = job.budget
    is_default = budget.iterations is budget.seconds is None
    iterations = problem.iterations if is_default else budget.iterations
    settings = (iterations, budget.seconds, budget.tolerance, job.backend, job.dtype, job.threads)
    return {
        "problem": problem.name,
        "solver": job.solver.name,
        "seed": job.seed,
        "variant": problem.variant(job.seed),
        "method": job.solver.method,
        "problem_options": _as_json(dict(problem.options)),
        "solver_options": _as_json(job.solver.options),
        "target": problem.target,
        "optimum": _number(problem.optimum),
        "budget_iterations": _number(iterations),
        "budget_seconds": _number(budget.seconds),
        "tolerance": budget.tolerance,
        "backend": job.backend,
        "dtype": job.dtype,
        "threads": job.threads,
        "tuned": job.tuned,
        "fingerprint": problem.fingerprint,
        "version": "/".join(
            map(str, [job.solver.fingerprint, problem.target, *settings, job.tuned])
        ),
        "kinds": list(problem.kinds),
    }


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _as_json(options: Any) -> str:
    plain = {
        k: v if isinstance(v, int | float | str) else format_value(v) for k, v in options.items()
    }
    return json.dumps(plain, sort_keys=True)
