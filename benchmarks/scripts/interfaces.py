"""Each feature through Python, the command line and asv, small and at ten times the size.

python -m benchmarks.scripts.interfaces [FEATURE ...] [--rounds N]

All three should report the same time. asv must know the machine: `asv machine --yes`.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import stepbench as sb
from benchmarks.scripts.timing import command_seconds, show
from stepbench.reports.layout import figures


class Feature(NamedTuple):
    """A solver on a problem whose spec takes a size, with which the work of an iteration grows."""

    problem: str
    size: int
    solver: str
    iterations: int = 30


_NMF = "nmf-synthetic[samples={{}},features=200,{}]".format
_LOGISTIC = "logistic-synthetic[samples={},features=100]"
_LASSO = "logistic-synthetic[samples={},features=100,l1=0.002]"
_WIDE = "logistic-synthetic[samples=2000,features={}]"
_FEATURES = {
    "kl": Feature(_NMF("loss=kl"), 1000, "mu"),
    "holdout": Feature(_NMF("holdout=0.3"), 1000, "hals"),
    "l1": Feature(_NMF("l1=0.5"), 1000, "hals"),
    "nndsvd": Feature(_NMF("start=nndsvd"), 1000, "hals"),
    "inner=exact": Feature(_NMF("rank=10"), 1000, "bcd[inner=exact]", 10),
    "ipalm": Feature(_NMF("rank=10"), 1000, "ipalm"),
    "auto": Feature(_NMF("rank=10"), 1000, "auto"),
    "sparse-cp": Feature("cp-counts[shape=(1000,1000,1000),events={}]", 30_000, "mu"),
    "signed-cp": Feature("cp-synthetic[shape=({},50,30),nonnegative=false]", 200, "als"),
    "lasso": Feature(_LASSO, 3000, "prox-newton", 3),
    "adam": Feature(_WIDE, 100, "adam", 20_000),
    "saga": Feature(_WIDE, 100, "saga", 20_000),
    "svrg": Feature(_WIDE, 100, "svrg", 20_000),
    "network": Feature("mlp-mnist[samples=1000,hidden={}]", 32, "adam", 80),
    "generator": Feature(_LOGISTIC, 3000, "suite/own.py:descent", 100),
    "callback": Feature(_LOGISTIC, 3000, "suite/own.py:loop", 100),
    "torch.optim": Feature("suite/own.py:network[width={}]", 64, "torch.optim:Adam", 40),
    "optax": Feature(_LOGISTIC, 3000, "optax:adam[learning_rate=0.1,full_batch=true]", 100),
    "autodiff=torch": Feature("suite/own.py:valley[size={},library=torch]", 10_000, "pgd-momentum"),
    "autodiff=jax": Feature("suite/own.py:valley[size={},library=jax]", 10_000, "pgd-momentum"),
}
_STUDY = "run -p box-quadratic -s pgd -s pgd-momentum --iterations=30 --out={out}"
#: With no solver's clock: a size, and commands of which the last is timed.
_JOBS = {
    "check": (3000, ["check suite/own.py:descent -p " + _LOGISTIC.format("{n}")]),
    "tune": (6, [_STUDY + " --tune --trials={n}"]),
    "rerun": (25, [_STUDY + " --seeds={n}"] * 2),
    "prune": (25, [_STUDY + " --seeds={n}", _STUDY + " --seeds={n} --force", "prune {out}"]),
}
_HEADER = ["feature", "`sb.solve`, ms", "`run`, times that", "asv, times that", "wait, s", "MiB"]
_SUITE = """from stepbench import Case
from stepbench.gate.suite import asv_suite

Cases = asv_suite([Case(**case) for case in {cases!r}], calls=())
"""


class Timing(NamedTuple):
    """Medians. `case` has the objective that these iterations reach as its target."""

    in_python: float
    by_command: float
    wait: float
    memory: float
    case: dict[str, Any]


def _timing(feature: Feature, size: int, rounds: int) -> Timing:
    spec, solver, iterations = feature.problem.format(size), feature.solver, feature.iterations
    problem, name = sb.problem(spec), f"{solver} on {spec}"
    ends = [sb.solve(problem, solver, iterations=iterations).rows[-1] for _ in range(rounds)]
    if (last := ends[0])["iteration"] != iterations:
        raise RuntimeError(f"{name} ended at iteration {last['iteration']}")
    study = ["run", "-p", spec, "-s", solver, "--seeds=1", f"--iterations={iterations}"]
    outs = [tempfile.mkdtemp(dir=".") for _ in range(rounds)]
    waits = [command_seconds("stepbench", *study, "--settle=0", "--out", out) for out in outs]
    runs = sb.load(*outs).runs
    case = {"problem": spec, "solver": solver, "name": name, "adapter": True}
    target = last["objective"] + 1e-6 * abs(last["objective"])
    case |= {"target": float(target), "budget": iterations, "stride": iterations}
    in_python = median(end["seconds"] for end in ends)
    return Timing(in_python, runs.seconds.median(), median(waits), runs.memory.median(), case)


def _through_asv(cases: list[dict[str, Any]], repository: Path) -> dict[str, float]:
    settings = json.loads((repository / "asv.conf.json").read_text())
    settings |= {"repo": str(repository), "benchmark_dir": "suite"}
    Path("asv.conf.json").write_text(json.dumps(settings))
    Path("suite/__init__.py").touch()
    Path("suite/tracked.py").write_text(_SUITE.format(cases=cases))
    chosen = ["--python=same", "--set-commit-hash=HEAD", "--bench=time_to_target"]
    command_seconds("asv", "run", *chosen, "--attribute=rounds=1", "--show-stderr")
    (file,) = Path().glob(".asv/results/*/*-existing*.json")
    seconds, *_ = json.loads(file.read_text())["results"]["tracked.Cases.time_to_target"]
    return dict(zip((case["name"] for case in cases), seconds, strict=True))


def _rows(names: list[str], rounds: int, repository: Path) -> Iterator[list[str]]:
    pairs = {
        name: [_timing(feature, times * feature.size, rounds) for times in (1, 10)]
        for name in names
        for feature in [_FEATURES[name]]
    }
    by_asv = _through_asv([it.case for pair in pairs.values() for it in pair], repository)
    for name, pair in pairs.items():
        cells = [
            (
                f"{1e3 * it.in_python:.3g}",
                f"{it.by_command / it.in_python:.2f}",
                f"{by_asv[it.case['name']] / it.in_python:.2f}",
                f"{it.wait:.1f}",
                figures(it.memory / 2**20, 2),
            )
            for it in pair
        ]
        yield [f"`{name}`", *map(", ".join, zip(*cells, strict=True))]


def _job_row(name: str) -> list[Any]:
    size, commands = _JOBS[name]

    def wait(n: int) -> float:
        out = tempfile.mkdtemp(dir=".")
        lines = (command.format(n=n, out=out).split() for command in commands)
        return [command_seconds("stepbench", *line) for line in lines][-1]

    return [f"`{name}`", size, wait(size), wait(10 * size)]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("features", nargs="*", help=", ".join([*_FEATURES, *_JOBS]))
    parser.add_argument("--rounds", type=int, default=3)
    options, repository = parser.parse_args(), Path.cwd()
    names = options.features or [*_FEATURES, *_JOBS]
    if unknown := set(names) - {*_FEATURES, *_JOBS}:
        parser.error(f"no such feature: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("suite").mkdir()
        shutil.copy(Path(__file__).with_name("users_code.py"), "suite/own.py")
        if features := [name for name in names if name in _FEATURES]:
            rows = list(_rows(features, options.rounds, repository))
            show("Small, and at ten times the size", _HEADER, rows)
        if jobs := [_job_row(name) for name in names if name in _JOBS]:
            show("With no solver's clock", ["command", "n", "seconds", "at 10 n"], jobs)


if __name__ == "__main__":
    main()
