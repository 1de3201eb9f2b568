"""Where a claim's study runs: its seeds, and the folder that lets it resume."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

import pandas as pd
from numpy.random import default_rng

import stepbench as sb
from stepbench.core.fingerprints import folder_of, source_fingerprint, value_fingerprint
from stepbench.core.status import BROKEN
from stepbench.measure.counting import Guard, Work
from stepbench.results.provenance import describe_machine

_SEEDS_PER_SET = 1000
# What evidence depends on, besides its own study and whatever a stored run depends on.
_ALSO_MEASURING = (
    ("claims", "lab.py"),
    ("claims", "powell.py"),
    ("claims", "readings.py"),
    ("reports", "exponents.py"),
    ("reports", "rates.py"),
)


class StudyFailed(Exception):
    """A run broke, so its claim gets no verdict."""


@dataclass(frozen=True)
class Lab:
    """One claim's study on one set of seeds. No two sets share a data set, a start or a walk."""

    folder: Path
    seed_set: int
    _cases: dict[str, tuple[Any, int]] = field(default_factory=dict)

    def seeds(self, count: int) -> range:
        first = _SEEDS_PER_SET * self.seed_set
        return range(first, first + count)

    def run(
        self,
        part: str,
        cases: Mapping[Any, str],
        solvers: Iterable[Any],
        *,
        datasets: int = 1,
        seeds: int | range = 1,
        settle: float = 0,
        **settings: Any,
    ) -> sb.Results:
        """Run the solvers on `datasets` draws of each case's spec. See `by_case`.

        Only a study that reads gaps needs to `settle` their references.
        """
        draws = {f"{case} #{seed}": (case, seed) for case in cases for seed in self.seeds(datasets)}
        self._cases.update(draws)
        problems = [
            sb.problem(cases[case], data_seed=seed, label=name)
            for name, (case, seed) in draws.items()
        ]
        seeds, out = self.seeds(seeds) if isinstance(seeds, int) else seeds, self.folder / part
        results = sb.run(problems, solvers, seeds=seeds, settle=settle, out=out, **settings)
        for run in results.runs[results.runs.status.isin(BROKEN)].itertuples():
            raise StudyFailed(f"{run.status}: {run.solver} on {run.problem}: {run.message}")
        return results

    def by_case(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Runs or traces from `run`, with each one's `case` and `dataset`."""
        draws = frame.problem.map(self._cases)
        return frame.assign(case=draws.str[0], dataset=draws.str[1])

    def solve(self, problem: sb.Problem, solver: Any, **settings: Any) -> Any:
        """One run in this process, for a study that chooses its start or reads its point."""
        run = sb.solve(problem, solver, **settings)
        if run.status in BROKEN:
            raise StudyFailed(f"{run.status}: {run.message}")
        return run

    def start(self, problem: sb.Problem, seed: int) -> Any:
        """As in a measured run. `default_rng(seed)` would redraw the data's planted solution."""
        return self.solve(problem, "pgd", seed=seed, iterations=0).point

    def iterates(
        self, problem: sb.Problem, solver: str, count: int, *, start: Any = None, seed: int = 0
    ) -> Iterator[Any]:
        """The start and the next `count` points, for a study that does its own measuring."""
        method, rng = sb.solver(solver), default_rng(seed)
        start = self.start(problem, seed) if start is None else start
        view = Guard(problem, problem, Work(problem.kinds), {}, seals=False).view()
        yield start
        yield from islice(method.function(view, start, rng, **method.options), count)

    def evidence(self, measure: Callable[[Self], pd.DataFrame]) -> pd.DataFrame:
        """The claim's evidence: measured, or stored by the same code on the same machine."""
        # A study ends where its `judge` begins, so a new figure or wording costs no rerun.
        study = Path(inspect.getfile(measure)).read_bytes().partition(b"\ndef judge(")[0]
        shared = [(folder_of(package) / name).read_bytes() for package, name in _ALSO_MEASURING]
        machine = json.dumps(describe_machine())
        key = value_fingerprint([study, shared, source_fingerprint(), machine, self.seed_set])
        stored = self.folder / f"evidence-{key}.parquet"
        if not stored.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            unfinished = stored.with_suffix(".unfinished")
            measure(self).to_parquet(unfinished, index=False)
            unfinished.replace(stored)
        return pd.read_parquet(stored)
