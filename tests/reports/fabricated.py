"""Results with chosen numbers, in the stored format, made without running anything."""

import json
import math

from stepbench.reports.views import Results
from stepbench.results import schema, store

INF = math.inf


def record(problem, solver, seed, rows, **columns):
    last = dict(rows[-1]) if rows else {"iteration": math.nan, "seconds": math.nan}
    return {
        "problem": problem,
        "solver": solver,
        "seed": seed,
        "variant": 0,
        "method": solver,
        "problem_options": "{}",
        "solver_options": "{}",
        "target": 0.01,
        "optimum": 0.0,
        "budget_iterations": 1000.0,
        "asked_iterations": 1000.0,
        "default_budget": False,
        "jobs": 1,
        "budget_seconds": math.nan,
        "tolerance": 0.0,
        "backend": "numpy",
        "dtype": "float64",
        "tuned": "",
        "threads": 1,
        "fingerprint": problem,
        "version": "1",
        "status": "budget",
        "message": "",
        "iterations": last.pop("iteration"),
        **{"objective": math.nan, "stationarity": math.nan} | last,
        "memory": 2.0**20,
        "details": "{}",
        "point": "",
        "traceback": "",
        "machine": "alpha",
        "processor": "Test CPU, 2 cores",
        "versions": json.dumps({"python": "3.11"}),
        "commit": "",
        "dirty": False,
        "date": "2025-01-01T00:00:00+00:00",
        "command": "stepbench run",
        "trace": rows,
    } | columns


def checkpoint(iteration, objective, **more):
    return {
        "iteration": iteration,
        "seconds": iteration / 10,
        "objective": float(objective),
        "stationarity": abs(float(objective)),
        "infeasibility": 0.0,
        "gradients": 2.0 * iteration,
    } | more


def run(problem, solver, seed, cost, *, stalls_at=0.5, measures=(), **columns):
    """Reaches the target after `cost` iterations of 0.1 s. A cost of INF stalls; a status fails."""
    measures = dict(measures)
    if isinstance(cost, str):
        rows = [] if cost in ("timeout", "skipped") else [checkpoint(0, 1), checkpoint(1, 0.9)]
        return record(problem, solver, seed, rows, status=cost, message=f"it was {cost}", **columns)
    end = (
        checkpoint(1000, stalls_at, **measures)
        if cost == INF
        else checkpoint(cost, 1e-3, **measures)
    )
    before = [checkpoint(cost - 1, 1, **measures)] if 1 < cost < INF else []
    return record(problem, solver, seed, [checkpoint(0, 1, **measures), *before, end], **columns)


def runs(costs, **columns):
    """From {problem: {solver: [the cost on each seed]}}."""
    return [
        run(problem, solver, seed, cost, **columns)
        for problem, solvers in costs.items()
        for solver, seeds in solvers.items()
        for seed, cost in enumerate(seeds)
    ]


def _table(records):
    return schema.to_table(records)


def results_of(records):
    return Results(_table(records), {}.__getitem__)


def save(records, folder):
    with store.open_folder(folder) as writer:
        writer.add(_table(records))
    return folder
