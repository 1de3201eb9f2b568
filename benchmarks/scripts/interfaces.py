"""One run through Python, the command line and asv: `python -m benchmarks.scripts.interfaces`.

All three should report the same time. asv must know the machine: `asv machine --yes`.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

import stepbench as sb
from benchmarks.cases import CASES
from benchmarks.scripts.timing import show
from stepbench.tracking import Case

_RUNS = 3


def _through_asv(cases: list[Case], folder: Path) -> dict[str, float]:
    settings = json.loads(Path("asv.conf.json").read_text())
    settings |= {"repo": str(Path.cwd()), "benchmark_dir": str(Path("benchmarks").resolve())}
    (folder / "asv.conf.json").write_text(json.dumps(settings))
    names = "|".join(re.escape(case.name) for case in cases)
    chosen = ["--python=same", "--set-commit-hash=HEAD", f"--bench=time_to_target..({names})'"]
    _call("asv", "run", *chosen, folder=folder)
    (file,) = folder.glob(".asv/results/*/*-existing*.json")
    seconds, (all_names,), *_ = json.loads(file.read_text())["results"][
        "tracked.Cases.time_to_target"
    ]
    return dict(zip((name.strip("'") for name in all_names), seconds, strict=True))


def _call(*arguments: object, folder: Path) -> None:
    call = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(call, cwd=folder, check=True, capture_output=True)


def _row(case: Case, folder: Path) -> list[Any]:
    """The best of a few runs, of the first seed and as many iterations as reach the target."""
    problem, iterations, out = sb.problem(str(case.problem)), case.iterations, folder / "results"
    runs = [sb.solve(problem, case.solver, iterations=iterations) for _ in range(_RUNS)]
    study = ["-p", case.problem, "-s", case.solver, "--seeds", 1, "--iterations", iterations]
    reported, walls = [], []
    for attempt in range(_RUNS):
        began = perf_counter()
        _call("stepbench", "run", *study, "--out", out / case.name / str(attempt), folder=folder)
        walls.append(perf_counter() - began)
        reported.append(sb.load(out / case.name / str(attempt)).runs.seconds.iloc[0])
    return [1e3 * min(run.rows[-1]["seconds"] for run in runs), 1e3 * min(reported), min(walls)]


def main() -> None:
    cases = [case for case in CASES.values() if case.timed and case.backend == "numpy"]
    with tempfile.TemporaryDirectory() as name:
        by_asv = _through_asv(cases, Path(name))
        rows = []
        for case in cases:
            in_python, by_command, wall = _row(case, Path(name))
            rows.append([f"`{case.name}`", in_python, by_command, 1e3 * by_asv[case.name], wall])
    header = ["case", "`sb.solve`, ms", "`stepbench run`, ms", "asv, ms", "the whole command, s"]
    show("Reported time to the target", header, rows)


if __name__ == "__main__":
    main()
