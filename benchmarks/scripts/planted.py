"""Plant changes in a small library, and count the gate's verdicts.

    python -m benchmarks.scripts.planted FOLDER idle     # or: loaded, wasteful, redrawn

Each trial is one `stepbench compare`. The first two settings time an unchanged case and a slower
one; the others count visits on a random walk. Finished trials are kept in the folder, and the same
command goes on from there.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Annotated, Any

import typer
from tabulate import tabulate

_LIBRARY = '''
import stepbench as sb


def updates(problem, x, rng, *, planted):
    """Multiplicative updates. Planted, every tenth is computed twice."""
    X, (W, H) = problem.data, x
    for count in range(10**9):
        for _ in range(2 if IS_HEAD and planted and count % 10 == 0 else 1):
            V = W * (X @ H.T) / (W @ (H @ H.T) + 1e-12)
            G = H * (V.T @ X) / ((V.T @ V) @ H + 1e-12)
        W, H = V, G
        yield W, H


class Wasteful:
    """A problem that drops one in six of the visits that it draws."""

    def __init__(self, problem):
        self.problem = problem

    def __getattr__(self, name):
        return getattr(self.problem, name)

    def visits(self):
        return (drawn := self.problem.visits())[: round(len(drawn) / 1.2)]


def miso(problem, x, rng, *, planted):
    solver = sb.solver("miso").function
    yield from solver(Wasteful(problem) if IS_HEAD and planted else problem, x, rng)


def walk():
    """On the head, the same walk with other draws."""
    problem = sb.problem("logistic-graph[graph=lonely]")

    class Redrawn(type(problem.sampler)):
        def stream(self, rng):
            return super().stream(rng.spawn(1)[0] if IS_HEAD else rng)

    problem.sampler.__class__ = Redrawn
    return problem
'''
_CASES = """
import os

from stepbench import Case
from stepbench.gate.suite import asv_suite

NMF, FIRST_SEED = "nmf-synthetic[samples=200,features=100]", 10_000 * int(os.environ["TRIAL"])
TIME = dict(target=1e9, budget=100, own_stop=True, metrics=["time"])
WALK = dict(target=0.61514, budget=20_000, stride=200, seeds=8, seed=FIRST_SEED)
WALK["metrics"] = ["visits"]

Cases = asv_suite([
    Case(NMF, "library:updates[planted=false]", name="time: the same", **TIME),
    Case(NMF, "library:updates[planted=true]", name="time: 10% slower", **TIME),
    Case("library:walk", "library:miso[planted=false]", name="walk: other draws", **WALK),
    Case("library:walk", "library:miso[planted=true]", name="walk: 20% more visits", **WALK),
])
"""


class Setting(StrEnum):
    IDLE = "idle"
    LOADED = "loaded"
    WASTEFUL = "wasteful"
    REDRAWN = "redrawn"


_WALKS = {Setting.WASTEFUL: "more visits", Setting.REDRAWN: "other draws"}


def create(folder: Path, stepbench_from: str) -> None:
    def run(*command: str) -> None:
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    folder.mkdir(parents=True)
    run("git", "init", "--quiet")
    run(sys.executable, "-m", "stepbench", "init", "--stepbench-from", stepbench_from)
    (folder / "benchmarks/tracked.py").write_text(_CASES)
    for is_head in (False, True):
        (folder / "library.py").write_text(f"IS_HEAD = {is_head}\n{_LIBRARY}")
        run("git", "add", "--all")
        run("git", "-c", "user.name=planted", "-c", "user.email=p@example.org", "commit", "-m", "-")


def trial(folder: Path, setting: Setting, number: int) -> list[dict[str, Any]]:
    """For each case, its worst verdict and the finding on time or on visits."""
    is_walk, out = setting in _WALKS, folder.parent / "report"
    options = ["--bench", _WALKS[setting], "--deterministic"] if is_walk else ["--bench", "^time"]
    call = [sys.executable, "-m", "stepbench", "compare", "HEAD~1", "--out", str(out), *options]
    variables = os.environ | {"TRIAL": str(number)}
    ran = subprocess.run(call, cwd=folder, env=variables, capture_output=True, text=True)
    findings = json.loads((out / "report.json").read_text() or "{}").get("findings", [])
    shown = [found for found in findings if found["metric"] == ("visits" if is_walk else "time")]
    if len(shown) != (1 if is_walk else 2):
        sys.exit(ran.stdout + ran.stderr)
    for found in shown:
        verdicts = {other["verdict"] for other in findings if other["case"] == found["case"]}
        order = ["regression", "inconclusive", "improvement", "unchanged"]
        found["verdict"] = next(verdict for verdict in order if verdict in verdicts)
    return shown


def summary(records: list[dict[str, Any]]) -> str:
    rows = []
    for key in dict.fromkeys((record["setting"], record["case"]) for record in records):
        some = [record for record in records if (record["setting"], record["case"]) == key]
        tally = Counter(record["verdict"] for record in some)
        medians = [median(r[name] for r in some) for name in ("ratio", "samples", "seconds")]
        rows.append([*key, ", ".join(f"{word}: {n}" for word, n in tally.items()), *medians])
    header = ["setting", "planted", "verdicts", "ratio", "rounds or seeds", "seconds"]
    return tabulate(rows, header, tablefmt="github", floatfmt=".3g")


def main(
    folder: Path,
    setting: Setting,
    trials: int = 40,
    seconds: Annotated[float, typer.Option(help="Begin no trial after this long.")] = float("inf"),
    stepbench_from: str = str(Path(__file__).resolve().parents[2]),
) -> None:
    end, library, log = perf_counter() + seconds, folder.resolve() / "library", folder / "log.jsonl"
    if not library.exists():
        create(library, stepbench_from)
        trial(library, Setting.IDLE, 0)  # which builds the environment
    log.touch()
    records = list(map(json.loads, log.read_text().splitlines()))
    with ExitStack() as cleanup:
        for _ in range((os.cpu_count() or 1) if setting is Setting.LOADED else 0):
            spin = (
                "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(9999))"
            )
            cleanup.callback(subprocess.Popen([sys.executable, "-c", spin]).kill)
        done = {record["trial"] for record in records if record["setting"] == setting}
        for number in range(len(done), trials):
            if (began := perf_counter()) > end:
                break
            found = trial(library, setting, number)
            facts = {"setting": setting, "trial": number, "seconds": perf_counter() - began}
            new = [row | facts for row in found]
            records += new
            with log.open("a") as file:
                file.writelines(f"{json.dumps(record)}\n" for record in new)
    print(summary(records))


if __name__ == "__main__":
    typer.run(main)
