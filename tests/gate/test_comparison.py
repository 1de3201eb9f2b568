"""Plant one change per case in a pair of checkouts, and measure them through real probes."""

import os
import re
import sys
from contextlib import closing

import pytest

from stepbench.gate import survey
from stepbench.gate.comparison import Selection, compare_subjects
from stepbench.gate.probes import Launch
from stepbench.gate.sides import Side
from tests.gate.repositories import write

SOLVERS = """
import mmap, os, time
import numpy as np
import stepbench as sb


class Bowl(sb.Problem):
    def __init__(self, height):
        vars(self)["height"] = height

    def start(self, rng):
        return np.full(4000, self.height)

    def objective(self, x):
        return float(np.mean(x**2)) - 1  # negative near the optimum

    def gradient(self, x):
        return 2 * x / len(x)


def bowl(easier=False):
    return Bowl(0.5 if easier and HEAD else 1.0)


def descend(problem, x, rng, *, plant):
    plant = plant if HEAD else "raises" if plant in ("fixed", "broken", "unfixed") else None
    held = np.ones(1200 if plant == "memory" else 1)
    if plant == "hidden_memory":
        pages = mmap.mmap(-1, 10**7)
        np.frombuffer(pages, np.uint8)[:] = 1
    rate = {"iterations": 0.0475, "faster": 0.06, "misses": 0.01, "unfixed": 0.01}.get(plant, 0.05)
    for count in range(10**9):
        if plant == "calls":
            problem.objective(x)
        if plant == "sleeps":
            time.sleep(1e-3)
        if count == 90:
            if plant in ("raises", "broken"):
                raise ValueError("planted")
            if plant == "exits":
                os._exit(3)
            while plant == "hangs":
                pass
            x = x * np.nan if plant == "nan" else x
        if not (plant == "stalls" and count > 60):
            x = x - rate * len(x) / 2 * problem.gradient(x)
        yield x


def jitter(problem, x, rng, *, plant):
    if HEAD and plant == "reordered":
        rng.random(3)
    while True:
        x = x * (1 - rng.uniform(0, 0.083 if HEAD and plant == "slower" else 0.1))
        yield x


globals()["added" if HEAD else "dropped"] = descend
"""
SUITE = """
import os
from asv_runner.benchmarks.mark import SkipNotImplemented
from stepbench.gate.suite import asv_suite
from stepbench.tracking import Case

HEAD = os.environ["ASV_ENV_DIR"].endswith("head")
PLANTS = "same iterations faster misses calls stalls memory hidden_memory sleeps nan raises"
PLANTS += " exits hangs fixed broken unfixed"


def case(solver, problem="bowl", **fields):
    return Case(f"s.py:{problem}", f"s.py:{solver}", target=-0.997, budget=100, **fields)


Cases = asv_suite([
    *(case(f"descend[plant={p}]", timed=p == "sleeps") for p in PLANTS.split()),
    *(case(f"jitter[plant={p}]", seeds=3) for p in ("reordered", "slower")),
    case("added[plant=added]"),
    Case("s.py:bowl", "s.py:added[plant=hopeless]", target=-2, budget=9),
    Case("s.py:bowl", "s.py:descend[plant=idle]", target=0, budget=9),
    case("dropped[plant=dropped]"),
    case("descend[plant=easier]", "bowl[easier=true]"),
    case("descend[plant=gpu]", backend="cupy"),
])


class Plain:
    params = ["plant=negative", "plant=undefined", "plant=other"]

    def setup_cache(self):
        return -0.9 if HEAD else -1.0

    def fingerprint(self, plant):
        return HEAD and plant == "plant=other"

    def track_value(self, value, plant):
        return float("nan") if HEAD and plant == "plant=undefined" else value


class Exclusive:
    params = ["plant=torn_down", "plant=skips"]

    def setup(self, plant):
        os.mkdir(os.environ["ASV_ENV_DIR"] + "/../held")

    def teardown(self, plant):
        os.rmdir(os.environ["ASV_ENV_DIR"] + "/../held")

    def track_value(self, plant):
        if plant == "plant=skips":
            raise SkipNotImplemented("not here")
        return 1
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """The verdicts other than `unchanged`, by plant and metric."""
    folder = tmp_path_factory.mktemp("planted")
    write(folder, {"suite/__init__.py": "", "suite/cases.py": SUITE})

    def probe(side):
        write(folder, {f"{side}/project/s.py": f"HEAD = {side == 'head'}\n{SOLVERS}"})
        variables = os.environ | {"ASV_ENV_DIR": str(folder / side), "OMP_NUM_THREADS": "1"}
        launch = Launch(sys.executable, variables, folder / "suite", folder, 60)
        return closing(Side(launch, launch))

    with probe("base") as base, probe("head") as head, pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "_SPARE_SECONDS", 2)
        findings = compare_subjects(head.subjects(), base, head, Selection(), print)
    assert not (folder / "suite/__pycache__").exists()
    by_plant = {}
    for finding in findings:
        changes = by_plant.setdefault(re.search(r"plant=(\w+)", finding.case)[1], {})
        if finding.verdict != "unchanged":
            changes[finding.metric] = finding
    return by_plant


@pytest.mark.parametrize("plant", ["same", "reordered", "torn_down"])
def test_no_false_alarm(found, plant):
    assert found[plant] == {}


@pytest.mark.parametrize(
    ("plant", "metric"),
    [
        ("calls", "values"),
        ("stalls", "accuracy"),
        ("memory", "traced memory"),
        ("hidden_memory", "process memory"),
        ("sleeps", "time"),
        ("negative", "value"),
    ],
)
def test_a_change_is_caught_by_its_own_metric(found, plant, metric):
    assert {name: finding.verdict for name, finding in found[plant].items()} == {
        metric: "regression"
    }


def test_counts_follow_the_rate_of_descent(found):
    # The first n with (1 - rate)^(2n) <= 0.003.
    more, fewer = found["iterations"]["iterations"], found["faster"]["gradients"]
    assert (more.verdict, more.base, more.head) == ("regression", 57, 60)
    assert (fewer.verdict, fewer.base, fewer.head) == ("improvement", 57, 47)


def test_a_slower_stochastic_solver_is_caught_over_more_seeds(found):
    finding = found["slower"]["iterations"]
    assert (finding.verdict, finding.samples) == ("regression", 16)
    assert finding.low < 1.21 < finding.high


@pytest.mark.parametrize(
    ("plant", "verdict", "note"),
    [
        ("misses", "regression", "no longer reaches its target"),
        ("nan", "regression", "NaN"),
        ("undefined", "regression", "gives nan"),
        ("raises", "regression", "ValueError: planted"),
        ("exits", "regression", "crashes: it exited with 3"),
        ("hangs", "regression", "hangs"),
        ("fixed", "fixed", "ValueError: planted"),
        ("broken", "failing", "ValueError: planted"),
        ("unfixed", "failing", "misses its target"),
        ("added", "new", "the base lacks it"),
        ("hopeless", "regression", "is new, and misses"),
        ("idle", "refused", "the start already meets"),
        ("dropped", "removed", "unknown function"),
        ("skips", "skipped", "it skips itself"),
        ("easier", "not comparable", "the problem changed: its height, the start"),
        ("other", "not comparable", "the problem changed"),
    ],
)
def test_a_case_that_cannot_be_compared(found, plant, verdict, note):
    finding = found[plant]["run"]
    assert (finding.verdict, note in finding.note) == (verdict, True), finding
    assert "improvement" not in [finding.verdict for finding in found[plant].values()]


def test_a_gpu_case_runs_or_is_skipped(found):
    assert [finding.verdict for finding in found["gpu"].values()] in ([], ["skipped"])
