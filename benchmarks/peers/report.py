"""Print each race, and at the end all their means, as Markdown for docs/performance.md."""

import math
import statistics
from collections.abc import Iterable, Mapping

from tabulate import tabulate

from benchmarks.peers.race import THREADS, Heat, Times
from benchmarks.scripts.timing import three_digits

_means: list[list[str]] = []


def report(
    title: str,
    inputs: Iterable[tuple[str, list[Heat]]],
    target: float | None = None,
    beside: Mapping[str, Mapping[str, list[Heat]]] | None = None,
) -> None:
    """Print each input's median seed, and the geometric mean of their ratios.

    A star in an input's name says that nothing was tuned to it: the target is for those, if there
    are any. `beside` has a column for each other solver, with its heats by input.
    """
    rows, ratios, beside = [], {}, beside or {}
    others: dict[str, list[float]] = {solver: [] for solver in beside}
    for name, heats in inputs:
        medians = [_median(_with_up_to(threads, heat) for heat in heats) for threads in THREADS]
        first, spread = medians[0], [heat[THREADS[0]].ratio for heat in heats]
        by_seed = f"{_shown(min(spread))} to {_shown(max(spread))}" if len(heats) > 1 else "one"
        ratios[name] = [times.ratio for times in medians]
        times = [three_digits(1e3 * value) for value in (first.peer, first.ours)]
        rows.append([name, first.peer_setting, *times, *map(_shown, ratios[name]), by_seed])
        for solver, by_input in beside.items():
            if name in by_input:
                others[solver].append(_median(h[THREADS[0]] for h in by_input[name]).ratio)
            rows[-1].append(_shown(others[solver][-1]) if name in by_input else "")
    means = [_shown(_mean(column)) for column in zip(*ratios.values(), strict=True)]
    rows.append(["Geometric mean", "", "", "", *means, ""])
    rows[-1] += [_shown(_mean(column)) for column in others.values()]
    header = ["Input", "Fastest peer", "Peer, ms", "Ours, ms", *_ratio_names(), "Seeds"]
    print(f"#### {title}\n\n{_table(rows, header + [f'`{s}`' for s in beside])}\n", flush=True)
    _means.append(
        [title, *means, *_verdict({name: row[0] for name, row in ratios.items()}, target)]
    )


def report_auto(
    title: str, inputs: Iterable[tuple[str, list[dict[str, Heat]]]], target: float
) -> None:
    """From the heats of each seed by solver: `auto` in full, and a column for each other."""
    columns: dict[str, dict[str, list[Heat]]] = {}
    for name, seeds in inputs:
        for heats in seeds:
            for solver, heat in heats.items():
                columns.setdefault(solver, {}).setdefault(name, []).append(heat)
    ours = columns.pop("auto")
    report(f"{title}: auto against the fastest peer", ours.items(), target, columns)


def summarize() -> None:
    """Print the geometric mean of every race so far, beside its target."""
    header = ["Race", *_ratio_names(), "Untuned inputs", "Target", "Worst input", "Inputs lost"]
    print(f"#### All races\n\n{_table(_means, header)}")


def _verdict(ratios: Mapping[str, float], target: float | None) -> list[str]:
    untuned = [ratio for name, ratio in ratios.items() if "*" in name]
    judged = _mean(untuned or ratios.values())
    aim = "" if not target else f"{target:g}" + ", missed" * (not judged >= target)
    losses = sum(not ratio >= 1 for ratio in ratios.values())
    worst = min(ratio if ratio > 0 else 0.0 for ratio in ratios.values())
    return [_shown(judged) if untuned else "", aim, _shown(worst), f"{losses} of {len(ratios)}"]


def _with_up_to(threads: int, heat: Heat) -> Times:
    """A peer that threads slow down may do without them."""
    peer = min(times.peer for used, times in heat.items() if used <= threads)
    return heat[threads]._replace(peer=peer)


def _median(times: Iterable[Times]) -> Times:
    ordered = sorted(times, key=lambda entry: entry.ratio)
    return ordered[(len(ordered) - 1) // 2]


def _mean(ratios: Iterable[float]) -> float:
    """A target that no peer reached gives no ratio; one that we missed spoils the mean."""
    known = [ratio for ratio in ratios if ratio != math.inf]
    if not known:
        return math.inf
    return statistics.geometric_mean(known) if all(r > 0 for r in known) else 0.0


def _shown(ratio: float) -> str:
    if ratio == math.inf:
        return "peer missed"
    return f"{ratio:.{1 + (ratio < 1)}f}" if ratio > 0 else "missed"


def _ratio_names() -> list[str]:
    return [f"Ratio, {threads} thread{'s' * (threads > 1)}" for threads in THREADS]


def _table(rows: list[list[str]], header: list[str]) -> str:
    cells = [[cell.replace("*", r"\*") for cell in row] for row in rows]
    return str(tabulate(cells, header, tablefmt="github", disable_numparse=True))
