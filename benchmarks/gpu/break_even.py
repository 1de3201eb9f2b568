"""From what size the GPU pays: the CPU's time for an iteration, on all cores, over the GPU's."""

from typing import Any

import numpy as np

import stepbench as sb
from benchmarks.scripts.timing import seconds_per_iteration, show
from stepbench.catalog.trials import prepare

_SIDES = [100, 300, 1000, 3000, 10_000]
_RANK = 16
_PAIRINGS = [
    ("nmf", "hals"),
    ("nmf", "adaptive-bcd"),
    ("smf", "adaptive-bcd"),
    ("smf", "lpgd-warm"),
    ("eigenspace", "rgd-bb"),
    ("logistic", "pgd"),
]


def _problem(name: str, side: int) -> Any:
    rng = np.random.default_rng(0)
    data, labels = rng.random((side, side)), rng.random(side) < 0.5
    options: dict[str, dict[str, Any]] = {
        "nmf": {"data": data, "rank": _RANK},
        "smf": {"data": data, "rank": _RANK, "labels": labels},
        "eigenspace": {"data": data + data.T, "rank": _RANK},
        "logistic": {"data": data, "labels": labels},
    }
    return sb.problem(name, **options[name])


def _ratio(problem: Any, solver: str, backend: str) -> float:
    on_cpu, on_device = (
        seconds_per_iteration(prepare(problem, solver, backend=name), 3)
        for name in ("numpy", backend)
    )
    return on_cpu / on_device


def main(backend: str, small: bool) -> None:
    sides = _SIDES[:1] if small else _SIDES
    rows = [
        [f"{solver} on {name}", *(_ratio(_problem(name, side), solver, backend) for side in sides)]
        for name, solver in _PAIRINGS
    ]
    show(
        f"An iteration on numpy over one on {backend}, for dense data. Above 1, the GPU pays.",
        ["pairing", *(f"{side} x {side}" for side in sides)],
        rows,
    )
