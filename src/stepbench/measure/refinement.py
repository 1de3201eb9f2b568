"""Where a black box is worth calling again: each call starts over, so only near a target."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, pairwise

from stepbench.core.errors import InputError
from stepbench.core.status import FEASIBLE
from stepbench.measure.budget import between
from stepbench.protocols.problem import Problem

# Tables are often read at these gaps too.
_ROUND_TARGETS = [10.0**-digits for digits in range(1, 7)]
# The finer ones are served while refining adds at most this share to the iterations.
_ROUND_SHARE = 0.25
_ALWAYS_SERVED = 0.01
# A stretch that descends by less than this share of the target is unlikely to be where it is met.
_LEAST_DESCENT = 0.01


def known_reference(problem: Problem, seed: int) -> float | None:
    """The value that gaps will start from, if that is known before the study."""
    from stepbench.results.settled import shipped

    if problem.optimum is None:
        with suppress(InputError):  # a problem that cannot be digested is none of the zoo's
            settled = shipped().get((problem.fingerprint, problem.variant(seed)))
            return settled.value if settled and settled.remaining is not None else None
    return problem.optimum


def refinements(
    rows: list[dict[str, float]], target: float, reference: float | None, unit: int
) -> Iterator[int]:
    """Further iterations, in multiples of `unit`, between the rows that may enclose a target.

    A `reference` that is not known yet can only be at or below the run's own best. The target is
    then met where it would be against that best, or at any later descent.
    """
    feasible = [row["objective"] for row in rows if row["infeasibility"] <= FEASIBLE]
    start = rows[0]["objective"]
    best = min(start, *feasible, start if reference is None else reference)
    if not best < start:
        return
    gaps = [(row["objective"] - best) / (start - best) for row in rows]
    gaps = [g if r["infeasibility"] <= FEASIBLE else 1.0 for g, r in zip(gaps, rows, strict=True)]
    iterations = [int(row["iteration"]) // unit for row in rows]
    stretches = dict(zip(pairwise(iterations), pairwise(accumulate(gaps, min)), strict=True))

    def take(ends: tuple[int, int]) -> list[int]:
        del stretches[ends]
        return [count * unit for count in between(*ends)]

    chosen: list[int] = []
    for ends, (before, after) in list(stretches.items()):
        may_be_later = reference is None and before - after >= _LEAST_DESCENT * target
        if after <= target and (before > target or may_be_later):
            chosen += take(ends)
    for gap in _ROUND_TARGETS:
        for ends, (before, after) in list(stretches.items()):
            spent = sum(chosen) // unit + sum(between(*ends))
            if after <= gap < before and (
                gap >= _ALWAYS_SERVED or spent <= _ROUND_SHARE * sum(iterations)
            ):
                chosen += take(ends)
    yield from sorted(chosen)
