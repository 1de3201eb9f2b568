"""Run a folder's studies again, and say which numbers agree."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from stepbench.core.errors import InputError
from stepbench.results import store
from stepbench.results.agreement import Agreement, compare
from stepbench.results.history import view
from stepbench.results.studies import read_studies
from stepbench.study.reproducing.rerun import rerun
from stepbench.study.reproducing.stage import Stage

_WHY_NO_STUDY = "an earlier stepbench made them, or their study was interrupted"
_ROWS_AT_ONCE = 500


@dataclass
class Pairing:
    """How the runs of one solver on one problem came out, in one study."""

    problem: str
    solver: str
    seeds: dict[int, Agreement] = field(default_factory=dict)
    #: For `seconds` and `memory`, each run's new value over its stored one.
    ratios: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def agreeing(self) -> int:
        return sum(not found.differing for found in self.seeds.values())

    def ratio(self, name: str) -> float:
        return statistics.median(self.ratios[name] or [math.nan])


class Reproduction:
    """The studies behind a folder's current runs. Only `run` runs anything.

    Attributes
    ----------
    stages : oldest first.
    total : the number of current runs.
    unchecked : for runs that cannot be made again, how many and why.
    """

    def __init__(self, folder: Path) -> None:
        self._table = view(store.stored_runs(folder))
        self.total, self.stages = len(self._table), list[Stage]()
        self._ids: dict[str, set[str]] = {}
        left = set(self._table["id"].to_pylist())
        for study in read_studies(folder):
            if own := left.intersection(study.runs):
                self.stages.insert(0, Stage(folder, study))
                self._ids[study.name], left = own, left - own
        if not self.stages:
            raise InputError(
                f"{folder} holds no study for its runs: {_WHY_NO_STUDY}. Run the study into it "
                "once more; `stepbench report` shows the commands"
            )
        orphans = self.total - sum(map(len, self._ids.values()))
        self.unchecked = [(orphans, f"the folder has no study for them: {_WHY_NO_STUDY}")]
        self.unchecked *= orphans > 0

    def run(self, out: Path) -> list[Pairing]:
        pairings = []
        for stage in self.stages:
            old = _with_ids(self._table, self._ids[stage.study.name])
            try:
                again = rerun(stage, set(old["solver_label"].to_pylist()), out)
            except InputError as error:
                self.unchecked.append((len(old), f"study {stage.study.name} cannot run: {error}"))
                continue
            new = _with_ids(store.stored_runs(out), again.runs)
            found = _compared(old, new, again.names)
            if left := len(old) - sum(len(pairing.seeds) for pairing in found):
                self.unchecked.append((left, "; ".join(again.obstacles) or "they were not made"))
            pairings += found
        return pairings


def _with_ids(table: pa.Table, ids: set[str]) -> pa.Table:
    return table.filter(pc.is_in(table["id"], pa.array(ids, pa.string())))


def _compared(old: pa.Table, new: pa.Table, names: dict[str, str]) -> list[Pairing]:
    keys = new.select(["problem", "solver", "seed"]).to_pylist()
    row_of = {
        (names.get(it["problem"]), it["solver"], it["seed"]): at for at, it in enumerate(keys)
    }
    pairings: dict[tuple[str, str], Pairing] = {}
    for batch in old.to_batches(_ROWS_AT_ONCE):
        for was in batch.to_pylist():
            pair = was["problem_label"], was["solver_label"]
            if (row := row_of.get((*pair, was["seed"]))) is None:
                continue
            pairing = pairings.setdefault(pair, Pairing(*pair))
            (now,) = new.slice(row, 1).to_pylist()
            pairing.seeds[was["seed"]] = compare(was, now)
            for name in ("seconds", "memory"):
                if (was[name] or 0) > 0 and (now[name] or 0) > 0:
                    pairing.ratios[name].append(now[name] / was[name])
    return list(pairings.values())
