"""Where a claim's study runs: its seeds, and the folder that lets it resume."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

import stepbench as sb
from stepbench.core.fingerprints import folder_of, source_fingerprint, value_fingerprint
from stepbench.core.status import Status
from stepbench.results.provenance import describe_machine

_SEEDS_PER_SET = 1000
# Unlike a run that diverges, these say nothing about the method.
_BROKEN = (Status.ERROR, Status.TIMEOUT, Status.SKIPPED)
# What evidence depends on, besides its own study and whatever a stored run depends on.
_ALSO_MEASURING = (
    ("claims", "lab.py"),
    ("claims", "readings.py"),
    ("reports", "complexity.py"),
    ("reports", "exponents.py"),
    ("reports", "rates.py"),
    ("catalog", "suites/complexity.toml"),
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
        seeds: int = 1,
        **settings: Any,
    ) -> sb.Results:
        """Run the solvers on `datasets` draws of each case's spec. See `by_case`."""
        draws = {f"{case} #{seed}": (case, seed) for case in cases for seed in self.seeds(datasets)}
        self._cases.update(draws)
        problems = [
            sb.problem(cases[case], data_seed=seed, label=name)
            for name, (case, seed) in draws.items()
        ]
        results = sb.run(
            problems, solvers, seeds=self.seeds(seeds), out=self.folder / part, **settings
        )
        for run in results.runs[results.runs.status.isin(_BROKEN)].itertuples():
            raise StudyFailed(f"{run.status}: {run.solver} on {run.problem}: {run.message}")
        return results

    def by_case(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Runs or traces from `run`, with each one's `case` and `dataset`."""
        draws = frame.problem.map(self._cases)
        return frame.assign(case=draws.str[0], dataset=draws.str[1])

    def solve(self, problem: sb.Problem, solver: Any, **settings: Any) -> Any:
        """One run in this process, for a study that chooses its start or reads its point."""
        run = sb.solve(problem, solver, **settings)
        if run.status in _BROKEN:
            raise StudyFailed(f"{run.status}: {run.message}")
        return run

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
