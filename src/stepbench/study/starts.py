"""A start that the user gives a study, in place of the problems' own."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stepbench.catalog.trials import checked_start
from stepbench.core.fingerprints import value_fingerprint
from stepbench.core.points import Point, arrays_of, as_point, map_point
from stepbench.measure.stepping import random_stream
from stepbench.protocols.problem import Problem


class GivenStart(NamedTuple):
    """Both are None where each seed has its own."""

    point: Point | None = None
    digest: str | None = None


def given_start(
    start: Point | None, problems: Iterable[Problem], seeds: Mapping[str, Sequence[int]]
) -> GivenStart:
    """A copy, which is sure to fit each problem as each of its seeds meets it."""
    if start is None:
        return GivenStart()
    for problem in problems:
        for seed in {problem.variant(seed): seed for seed in seeds[problem.name]}.values():
            own = problem.changed().for_seed(seed)
            start = checked_start(own, start, as_point(own.start(random_stream(seed, "start"))))
    point = map_point(lambda array: np.array(array, order="C"), start)
    return GivenStart(point, value_fingerprint(list(arrays_of(point))))
