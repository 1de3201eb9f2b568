"""What makes two commits' problems the same: their data and their behaviour, never their source.

The probe runs this file on each commit, whichever stepbench that has, so it imports none of it.
"""

import numbers
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

#: By what it describes: a shape, and a few numbers that depend on every entry.
Sketches: TypeAlias = dict[str, tuple[tuple[int, ...], list[float]]]

_DEPTH = 4
_CHUNK = 2**16
# Data that a library computes may move in its last digits, and what derives from it a little more.
_SAME_DATA, _SAME_BEHAVIOUR = 1e-9, 1e-6
# These are settings of a study, which a case overrides.
_NO_PART = {"name", "family", "options", "note", "names", "backend", "iterations", "target"}


class Identity(NamedTuple):
    """Single `numbers` only help to name a change: one that matters shows in the `behaviour`."""

    data: Sketches
    behaviour: Sketches
    numbers: Sketches


def identify(trial: Any) -> tuple[Sketches, Sketches, Sketches]:
    """The fields of an `Identity`, for a trial's problem."""
    state = {k: v for k, v in trial.problem.__getstate__().items() if k not in _NO_PART}
    found = {path: _sketch(array) for k, v in state.items() for path, array in _arrays(k, v, 0)}
    data = {path: sketch for path, sketch in found.items() if sketch[0]}
    single = {path: sketch for path, sketch in found.items() if not sketch[0]}
    return data, {what: _sketch(value) for what, value in _behaviour(trial)}, single


def differences(base: Identity, head: Identity) -> list[str]:
    """What differs, among the things that both commits have."""

    def differing(before: Sketches, after: Sketches, tolerance: float) -> list[str]:
        return [k for k in before if k in after and not _agree(before[k], after[k], tolerance)]

    data = differing(base.data, head.data, _SAME_DATA)
    behaviour = differing(base.behaviour, head.behaviour, _SAME_BEHAVIOUR)
    if data or behaviour:
        data += differing(base.numbers, head.numbers, _SAME_DATA)
    return [*(f"its {path}" for path in data), *behaviour]


def _agree(before: Any, after: Any, tolerance: float) -> bool:
    size = max((abs(number) for number in before[1] if np.isfinite(number)), default=0.0)
    return before[0] == after[0] and bool(
        np.allclose(before[1], after[1], rtol=0, atol=tolerance * size, equal_nan=True)
    )


def _behaviour(trial: Any) -> Iterator[tuple[str, Any]]:
    problem, start, rng = trial.problem, trial.start, np.random.default_rng(0)

    def each(change: Any) -> Any:
        return type(start)(map(change, start)) if isinstance(start, tuple) else change(start)

    def jitter(array: Any) -> Any:
        return array + (np.abs(array).mean() or 1.0) * rng.uniform(-0.5, 0.5, array.shape)

    near, opposite = each(jitter), each(lambda array: -0.75 * jitter(array))
    questions: dict[str, Callable[[], Any]] = {
        "the start": lambda: start,
        "the objective at the start": lambda: problem.objective(each(np.array)),
        "the objective near the start": lambda: problem.objective(problem.project(near)),
        "the objective far from the start": lambda: problem.objective(problem.project(opposite)),
        "the constraints": lambda: problem.project(
            each(lambda array: 30 * (jitter(array) - array))
        ),
        "the gradient": lambda: problem.gradient(problem.project(near)),
        # The order of the visits is chance, but how they are drawn is part of the problem.
        "the sampler": lambda: list(problem.sampler.name.encode()),
    }
    for what, ask in questions.items():
        with suppress(Exception), np.errstate(all="ignore"):  # not offered, or outside the domain
            parts = answer if isinstance(answer := ask(), tuple) else [answer]
            yield what, np.concatenate([np.asarray(part, float).ravel() for part in parts])


def _arrays(path: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, np.ndarray | numbers.Real):
        if np.asarray(value).dtype.kind in "fiub":
            yield path, value
    elif callable(value) or depth > _DEPTH:
        return
    elif hasattr(value, "tocsr"):  # however its entries are stored
        listed, rng = value.tocoo(), np.random.default_rng(0)
        weighted = listed.data.astype(float)
        for size, indices in zip(listed.shape[1:], listed.coords[1:], strict=True):
            weighted *= rng.normal(size=size)[indices]
        rows = np.bincount(listed.coords[0], weighted, listed.shape[0])
        yield path, np.append(rows, value.shape)
    elif isinstance(value, tuple | list) and all(isinstance(v, numbers.Real) for v in value):
        yield path, np.array(value, float)
    elif isinstance(value, tuple | list):
        for index, item in enumerate(value):
            yield from _arrays(f"{path}[{index}]", item, depth + 1)
    elif isinstance(value, Mapping) or type(value).__module__ != "builtins":
        fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        for key, item in fields.items():
            if not hasattr(getattr(type(value), str(key), None), "attrname"):  # a cache
                yield from _arrays(f"{path}.{key}", item, depth + 1)


def _sketch(value: Any) -> tuple[tuple[int, ...], list[float]]:
    """Three random projections, and the norm. An entry that is not finite gets a stand-in."""
    array, rng, sums, squares = np.asarray(value), np.random.default_rng(0), np.zeros(3), 0.0
    flat = array.reshape(-1)
    for first in range(0, flat.size, _CHUNK):
        chunk = flat[first : first + _CHUNK].astype(float)
        chunk = np.nan_to_num(chunk, nan=0.37, posinf=1.9, neginf=-1.3)
        sums += rng.uniform(-1, 1, (3, chunk.size)) @ chunk
        squares += chunk @ chunk
    return array.shape, [*sums.tolist(), float(np.sqrt(squares))]
