"""Print each race, and at the end all their means."""

import math
import statistics
from collections.abc import Iterable

from tabulate import tabulate

from benchmarks.peers.race import THREADS, Heat, Times

_means: list[list[str]] = []


def report(
    title: str, inputs: Iterable[tuple[str, list[Heat]]], target: float | None = None
) -> None:
    """Print each input's median seed, and the geometric mean of their ratios."""
    rows, ratios = [], []
    for name, heats in inputs:
        medians = [_median(_with_up_to(threads, heat) for heat in heats) for threads in THREADS]
        first, spread = medians[0], [heat[THREADS[0]].ratio for heat in heats]
        by_seed = f"{_shown(min(spread))} to {_shown(max(spread))}" if len(heats) > 1 else "one"
        ratios.append([times.ratio for times in medians])
        seconds = [f"{value:.3g}" for value in (first.peer, first.ours)]
        rows.append([name, first.peer_setting, *seconds, *map(_shown, ratios[-1]), by_seed])
    means = [_mean(column) for column in zip(*ratios, strict=True)]
    rows.append(["geometric mean", "", "", "", *means, ""])
    header = ["input", "fastest peer", "peer s", "ours s", *_ratio_names(), "seeds"]
    print(f"{title}\n\n{_table(rows, header)}\n", flush=True)
    losses = sum(not row[0] >= 1 for row in ratios)
    _means.append([title, f"{target:g}" if target else "", *means, f"{losses} of {len(rows) - 1}"])


def summarize() -> None:
    """Print the geometric mean of every race so far, beside its target."""
    print(_table(_means, ["race", "target", *_ratio_names(), "inputs lost"]))


def _with_up_to(threads: int, heat: Heat) -> Times:
    """A peer that threads slow down may do without them."""
    peer = min(times.peer for used, times in heat.items() if used <= threads)
    return heat[threads]._replace(peer=peer)


def _median(times: Iterable[Times]) -> Times:
    ordered = sorted(times, key=lambda entry: entry.ratio)
    return ordered[(len(ordered) - 1) // 2]


def _mean(ratios: Iterable[float]) -> str:
    """A target that no peer reached gives no ratio; one that we missed spoils the mean."""
    known = [ratio for ratio in ratios if ratio != math.inf]
    if not known:
        return _shown(math.inf)
    return _shown(statistics.geometric_mean(known) if all(r > 0 for r in known) else 0.0)


def _shown(ratio: float) -> str:
    if ratio == math.inf:
        return "peer missed"
    return f"{ratio:.{1 + (ratio < 1)}f}" if ratio > 0 else "missed"


def _ratio_names() -> list[str]:
    return [f"ratio, {threads} thread{'s' * (threads > 1)}" for threads in THREADS]


def _table(rows: list[list[str]], header: list[str]) -> str:
    return str(tabulate(rows, header, tablefmt="github", disable_numparse=True))
