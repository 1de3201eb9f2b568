"""Many runs, two workers and `kill -9`: `python -m benchmarks.scripts.scale [PART]...`."""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import stepbench as sb

_TINY = "-p nmf-synthetic[samples=20,features=10,rank=2] -s mu -s adaptive-bcd --iterations 10"


def _start(arguments: str, out: Path) -> subprocess.Popen[bytes]:
    call = [sys.executable, "-m", "stepbench", "run", *arguments.split(), "--out", str(out)]
    return subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _timed(arguments: str, out: Path) -> tuple[float, list[float]]:
    """The command's seconds, and its memory in MiB over time."""
    began, process, sizes = time.perf_counter(), _start(arguments, out), []
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes.append(psutil.Process(process.pid).memory_info().rss / 2**20)
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"`stepbench run {arguments}` failed")
    return time.perf_counter() - began, sizes


def many(folder: Path) -> None:
    arguments = f"{_TINY} --seeds 5000 --jobs 2"
    seconds, sizes = _timed(arguments, folder)
    course = ", ".join(f"{sizes[len(sizes) * part // 4]:.0f}" for part in (1, 2, 3))
    print(f"10,000 runs: {seconds:.1f} s; MiB at each quarter {course}, peak {max(sizes):.0f}")
    print(f"the same again: {_timed(arguments, folder)[0]:.1f} s")


def workers(folder: Path) -> None:
    sweep = "-p nmf-synthetic -s adaptive-bcd[scale=[0.5,1,1.5,1.9]] --iterations 1000 --seeds 50"
    one, two = (_timed(f"{sweep} --jobs {jobs}", folder / str(jobs))[0] for jobs in (1, 2))
    print(f"200 runs: {one:.1f} s with one worker, {two:.1f} s with two: {one / two:.2f}x")


def kills(folder: Path) -> None:
    rng, lost = random.Random(0), 0
    saved: set[object] = set()
    for _ in range(20):
        process = _start(f"{_TINY} --seeds 5000 --jobs 2", folder)
        before = set(folder.glob("*.parquet"))
        while set(folder.glob("*.parquet")) == before:
            time.sleep(0.01)
        time.sleep(rng.uniform(0, 1))
        process.kill()
        process.wait()
        now = set(sb.load(folder).runs[["solver", "seed", "seconds"]].itertuples(index=False))
        lost, saved = lost + len(saved - now), now
    print(f"20 kills: the folder opened each time, and holds {len(saved)} runs; {lost} were lost")


if __name__ == "__main__":
    parts = {"many": many, "workers": workers, "kills": kills}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
