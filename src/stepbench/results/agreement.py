"""Whether a run that was made again gave the same numbers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from stepbench.core.status import SUCCESSES, Status

#: Of a measure's size, there or at the start, what another BLAS's rounding may explain.
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}
_NOT_COMPARED = ("iteration", "seconds", "on_grid")


class Agreement(NamedTuple):
    """`agreeing` names columns. `differing` says, for each other one, what was seen."""

    agreeing: list[str]
    differing: dict[str, str]


def compare(old: Mapping[str, Any], new: Mapping[str, Any]) -> Agreement:
    """The end of two runs, unless the clock set it, and all checkpoints that they share."""
    ends = {old["status"], new["status"]}
    by_clock = old["budget_seconds"] > 0 and Status.BUDGET in ends and ends <= set(SUCCESSES)
    seen = {}
    for name in () if by_clock else ("status", "iterations"):
        was, now = old[name], new[name]
        is_same = was == now or (was != was and now != now)
        seen[name] = "" if is_same else f"was {_text(was)}, is {_text(now)}"
    if seen.get("status") and new["message"]:
        seen["status"] += f" ({new['message']})"
    before, after = ({row["iteration"]: row for row in run["trace"]} for run in (old, new))
    shared = sorted(before.keys() & after.keys())
    if by_clock and len(shared) < 2:
        seen["checkpoints"] = "are shared only at the start, so nothing can be compared"
    counts = set(old["kinds"] or ())
    for name in (before[shared[0]] | after[shared[0]]) if shared else ():
        was, now = (
            np.array([rows[at].get(name) for at in shared], float) for rows in (before, after)
        )
        is_blank = not (np.nan_to_num(was).any() or np.nan_to_num(now).any())
        if name in _NOT_COMPARED or is_blank:
            continue
        start = 1.0 if name == "infeasibility" else np.nan_to_num(abs(was[0]), posinf=0)
        share = 0.0 if name in counts else TOLERANCES[old["dtype"]]
        is_close = np.isclose(now, was, rtol=share, atol=share * start, equal_nan=True)
        at = np.flatnonzero(~is_close)[-1:]
        seen[name] = "".join(
            f"was {_text(was[k])} at iteration {shared[k]}, is {_text(now[k])}" for k in at
        )
    differing = {name: text for name, text in seen.items() if text}
    return Agreement([name for name in seen if name not in differing], differing)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "unknown" if value != value else f"{value:.12g}"
