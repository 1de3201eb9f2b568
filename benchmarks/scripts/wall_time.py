"""A study's wall time over its solvers' own clocks: `python -m benchmarks.scripts.wall_time`."""

import argparse
import statistics
import tempfile
from contextlib import chdir
from pathlib import Path

import stepbench as sb
from benchmarks.scripts.timing import command_seconds, show

_BLACK_BOX = """
import scipy.sparse, stepbench as sb
from sklearn.decomposition import non_negative_factorization

@sb.black_box
def fit(problem, start, iterations, seed):
    settings = dict(n_components=problem.rank, init="custom", tol=0, max_iter=iterations)
    return non_negative_factorization(scipy.sparse.csr_array(problem.data), *start, **settings)[:2]
"""
_MNIST = "-p nmf-mnist --iterations 56 --seeds 3"
#: Each command's arguments, and how often it is timed.
_COMMANDS = {
    "Four of our solvers on `nmf-mnist`, 56 iterations, 3 seeds": (
        f"{_MNIST} -s hals-extrapolated -s hals -s adaptive-bcd -s mu",
        3,
    ),
    "`sklearn-cd` on the same": (f"{_MNIST} -s sklearn-cd", 3),
    "The same fit as your own black box": (f"{_MNIST} -s box.py:fit", 1),
    "`stepbench run quick`": ("quick", 1),
}
_BRIEF = " --seeds 1 --iterations 2"


def timed(arguments: str) -> tuple[float, float]:
    """The seconds of the command in a new folder, and those of its solvers."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("box.py").write_text(_BLACK_BOX)
        wall = command_seconds("stepbench", "run", *arguments.split())
        return wall, sb.load("results").runs.seconds.sum(skipna=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="brief runs, to check the code")
    is_brief, rows = parser.parse_args().rehearse, []
    timed("quick" + _BRIEF)  # which fills the cache of kernels
    for name, (arguments, repeats) in _COMMANDS.items():
        times = [timed(arguments + _BRIEF * is_brief) for _ in range(1 if is_brief else repeats)]
        wall, own = map(statistics.median, zip(*times, strict=True))
        rows.append([name, wall, own, wall / own])
    show("Wall time over the solvers' own clocks.", ["command", "wall", "solvers", "ratio"], rows)


if __name__ == "__main__":
    main()
