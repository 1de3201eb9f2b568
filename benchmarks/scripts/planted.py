"""Plant changes in a scratch clone, and count the gate's verdicts and asv's own.

    python -m benchmarks.scripts.planted FOLDER

Finished trials are kept in the folder, and the same command goes on from there.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Annotated, Any

import typer
from tabulate import tabulate

from benchmarks.scripts.plants import FRESH_SEEDS, HALS, PLANTS, Plant

_ASV_VERDICTS = {0: "passes", 1: "alarm", 2: "error"}


def git(folder: Path, *arguments: str | Path) -> str:
    call = ["git", "-c", "user.name=planted", "-c", "user.email=planted@example.org", *arguments]
    return subprocess.check_output(call, cwd=folder, text=True).strip()


def commit(clone: Path, tag: str, parent: str, edits: list[tuple[str, str, str]]) -> str:
    """Tag the edits on top of the parent, unless that was done before."""
    if not git(clone, "tag", "--list", tag):
        git(clone, "checkout", "--quiet", "--force", "--detach", parent)
        for name, old, new in edits:
            text = (clone / name).read_text()
            if text.count(old) != 1:
                sys.exit(f"{name} has changed, and the plant {tag} must follow it")
            (clone / name).write_text(text.replace(old, new))
        git(clone, "commit", "--quiet", "--all", "--message", tag)
        git(clone, "tag", tag)
    return tag


def trial(clone: Path, judge: str, plant: Plant, head: str, number: int) -> dict[str, Any]:
    def run(*arguments: str) -> int:
        call = [sys.executable, "-m", *arguments, "--bench", re.escape(f"'{plant.case}'")]
        # A deterministic case has its target set for the first seed.
        variables = os.environ | {"PLANTED_SEEDS": "0" if plant.case == HALS else str(number)}
        return subprocess.run(call, cwd=clone, env=variables, capture_output=True).returncode

    if judge == "asv":
        return {"verdict": _ASV_VERDICTS[run("asv", "continuous", "base", head)]}
    quick = [] if plant.timed else ["--deterministic"]
    status = run("stepbench", "compare", "base", head, "--out", "../report", *quick)
    findings = json.loads((clone.parent / "report/report.json").read_text())["findings"]
    ratios = {finding["metric"]: finding["ratio"] for finding in findings}
    verdict = findings[0]["verdict"] if status == 2 else ["passes", "alarm"][status]
    return {"verdict": verdict, "ratio": ratios.get("time" if plant.timed else "iterations")}


def summary(records: list[dict[str, Any]]) -> str:
    rows = []
    for name in PLANTS:
        ours, asv = (
            [record for record in records if (record["plant"], record["judge"]) == (name, judge)]
            for judge in ("stepbench", "asv")
        )
        ratios = [record["ratio"] for record in ours if record["ratio"]]
        tallies = [Counter(record["verdict"] for record in some) for some in (ours, asv)]
        rows.append(
            [
                name,
                *(
                    ", ".join(f"{verdict}: {n}" for verdict, n in tally.items())
                    for tally in tallies
                ),
                f"{median(ratios):.2f}" if ratios else "",
                f"{median(record['seconds'] for record in ours):.0f}" if ours else "",
            ]
        )
    header = ["planted", "stepbench compare", "asv continuous", "median ratio", "median seconds"]
    return tabulate(rows, header, tablefmt="github", disable_numparse=True)


def main(
    folder: Path,
    only: Annotated[str, typer.Option(help="A regular expression for the plants' names.")] = "",
    trials: Annotated[int, typer.Option(help="At most this many of each plant.")] = 20,
    asv_trials: Annotated[int, typer.Option(help="The same, for asv's verdict.")] = 20,
    seconds: Annotated[float, typer.Option(help="Begin no trial after this long.")] = float("inf"),
) -> None:
    end = perf_counter() + seconds
    folder.mkdir(parents=True, exist_ok=True)
    clone, log = folder.resolve() / "clone", folder / "trials.jsonl"
    if not clone.exists():
        git(folder, "clone", "--quiet", Path(__file__).resolve().parents[2], clone)
    subprocess.run([sys.executable, "-m", "asv", "machine", "--yes"], capture_output=True)
    commit(clone, "base", "HEAD", [FRESH_SEEDS])
    log.touch()
    records = list(map(json.loads, log.read_text().splitlines()))
    for name, plant in PLANTS.items():
        head = commit(clone, re.sub(r"\W+", "-", name), "base", plant.edits)
        for judge, most in [("stepbench", trials), ("asv", asv_trials)]:
            done = sum((record["plant"], record["judge"]) == (name, judge) for record in records)
            for number in range(done, min(most, plant.trials) if re.search(only, name) else 0):
                if (began := perf_counter()) > end:
                    sys.exit("out of time; the same command goes on from here")
                record = {"plant": name, "judge": judge} | trial(clone, judge, plant, head, number)
                records.append(record | {"seconds": round(perf_counter() - began, 1)})
                with log.open("a") as file:
                    print(json.dumps(records[-1]), file=file)
                print(records[-1], file=sys.stderr)
    print(summary(records))


if __name__ == "__main__":
    typer.run(main)
