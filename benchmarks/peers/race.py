"""Time our solver and a peer's settings to one objective, from one start, in one process."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from stepbench.driver import prepare
from stepbench.stepping import Trial
from stepbench.tracking import TargetMissed, iterations_to_target, objective_after

_ROUNDS = 5
_SECONDS_OF_ROUNDS = 3.0


@dataclass(frozen=True)
class Heat:
    """One input and seed. Our time is infinite if we never reach the target."""

    ours: float
    peer: float
    peer_setting: str

    @property
    def ratio(self) -> float:
        return self.peer / self.ours


def trial(problem: object, solver: object, seed: int) -> Trial:
    """A warmed-up trial."""
    prepared, _ = prepare(problem, solver, seed=seed)  # type: ignore[arg-type]
    prepared.warm_up()
    return prepared


def fewest_iterations(entrant: Trial, target: float, budget: int) -> int | None:
    """None if the target is out of reach, which one run of the whole budget shows."""
    if entrant.solver.is_black_box and not objective_after(entrant, budget) <= target:
        return None
    try:
        return iterations_to_target(entrant, target, budget)
    except TargetMissed:
        return None


def race(ours: tuple[Trial, int | None], peers: Sequence[tuple[Trial, int | None]]) -> Heat:
    """Replay each entrant for its iterations, in interleaved rounds; the best time counts."""
    entrants, best, spent = [ours, *peers], [math.inf] * (1 + len(peers)), 0.0
    for _ in range(_ROUNDS):
        for index, (entrant, iterations) in enumerate(entrants):
            if iterations is not None:
                replay = entrant.begin()
                replay.advance(iterations)
                best[index], spent = min(best[index], replay.seconds), spent + replay.seconds
        if spent > _SECONDS_OF_ROUNDS:
            break
    fastest = min(range(1, len(entrants)), key=best.__getitem__)
    return Heat(best[0], best[fastest], entrants[fastest][0].solver.name)


def report(title: str, inputs: Iterable[tuple[str, list[Heat]]]) -> None:
    """Print each input's median heat, and the geometric mean of their ratios."""
    rows, ratios = [], []
    for name, heats in inputs:
        heat = sorted(heats, key=lambda heat: heat.ratio)[(len(heats) - 1) // 2]
        by_seed = ", ".join(f"{h.ratio:.1f}" if h.ratio else "missed" for h in heats)
        rows.append([name, heat.peer_setting, heat.peer, heat.ours, f"{heat.ratio:.1f}", by_seed])
        ratios.append(heat.ratio)
    header = ["input", "fastest peer", "peer s", "ours s", "ratio", "by seed"]
    print(f"{title}\n\n{tabulate(rows, header, tablefmt='github', floatfmt='.3g')}\n")
    mean = statistics.geometric_mean(ratios) if all(ratios) else 0.0
    print(f"Geometric mean: {mean:.1f}\n", flush=True)
