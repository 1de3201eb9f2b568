"""From `init` through an edit to a verdict, with real asv environments."""

import json
import os
import re
import sysconfig

import pytest
import setuptools

import stepbench as sb
from stepbench.core.errors import InputError
from stepbench.gate import first_case
from stepbench.gate.calibration import calibrate
from stepbench.gate.origin import recorded_url, stepbench_url
from stepbench.gate.verdict.rules import reaches
from stepbench.tracking import Case
from tests.gate.repositories import commit, git, write

SMALL = "nmf-synthetic[samples=30,features=20,rank=3]"
PYPROJECT = """
[build-system]
requires = ["setuptools >=61,<999", "tomli; python_version < '3.11'"]
build-backend = "setuptools.build_meta"

[project]
name = "their-package"
version = "1"
dependencies = ["helper @ {helper}"]
"""
FIT = """
from helper import SHARE


def fit(problem, start, iterations, seed):
    x, step = start, SHARE / problem.lipschitz(start)
    for _ in range(iterations):
        x = problem.project(x - step * problem.gradient(x))
    return x
"""


@pytest.fixture
def borrowed_libraries(monkeypatch):
    """asv's environment sees our NumPy, setuptools and the rest, and downloads none again."""
    monkeypatch.setenv("ASV_PYTHONPATH", sysconfig.get_path("purelib"))
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # which pip reads as "isolation: 0"


def findings(folder):
    report = json.loads((folder / "report.json").read_text())
    return {finding["metric"]: finding for finding in report["findings"]}


def assert_took_a_quarter_more(counts):
    """The counts are few if `init` ran on a busy machine, and then rounding shows."""
    assert counts["head"] == pytest.approx(counts["base"] / 0.8, rel=0.05, abs=1)


def test_an_empty_repository(tmp_path, command, borrowed_libraries, tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    git(tmp_path, "init", "--quiet")
    assert command("init").returncode == 0
    assert "stepbench @ file:" in (tmp_path / "benchmarks/requirements.txt").read_text()
    base = commit(tmp_path, {})
    solver = (tmp_path / "my_solver.py").read_text()
    head = commit(tmp_path, {"my_solver.py": solver.replace("step=1.0", "step=0.8")})
    write(tmp_path, {"my_solver.py": "raise SystemExit('the working tree was measured')"})

    ran = command("compare", base, "--deterministic", "--out", out)
    assert ran.returncode == 1, ran.stdout + ran.stderr
    assert ran.stdout == (out / "report.md").read_text()
    assert ran.stdout.startswith("# Performance gate: regression")
    assert "Uncommitted changes were not measured" in ran.stdout
    assert_took_a_quarter_more(findings(out)["iterations"])
    assert git(tmp_path, "status", "--porcelain") == "M my_solver.py"
    assert git(tmp_path, "rev-parse", "HEAD") == head

    cases = tmp_path / "benchmarks/tracked.py"
    cases.write_text(cases.read_text().replace(":my_solver", ":my_solver[step=0.9]"))
    ran = command("compare", base, "--deterministic")
    assert ran.returncode == 1, ran.stdout + ran.stderr
    assert re.search(r"(?s)New cases.*step=0.9.*Removed cases.*:my_solver on", ran.stdout)

    ran = command("compare", base, "--bench", "no such case")
    assert (ran.returncode, "nothing was measured" in ran.stderr) == (2, True)

    # Both commits are built by now, and must be built again for other requirements.
    write(tmp_path, {"benchmarks/requirements.txt": "= no requirement"})
    ran = command("compare", base, "--deterministic")
    assert (ran.returncode, "does not build" in ran.stderr) == (2, True)


def test_a_package_with_a_black_box_and_its_own_asv_files(
    tmp_path, command, borrowed_libraries, tmp_path_factory, monkeypatch
):
    out, helper = tmp_path_factory.mktemp("report"), tmp_path_factory.mktemp("helper")
    write(
        helper,
        {"helper.py": "SHARE = 1.0", "pyproject.toml": '[project]\nname="helper"\nversion="1"'},
    )
    theirs = {
        "pyproject.toml": PYPROJECT.format(helper=helper.as_uri()),
        "theirs/__init__.py": "",
        "theirs/model.py": FIT,
        "asv.conf.json": '{"version": 1, "project": "theirs", "repo": "."}',
        "benchmarks/__init__.py": "def time_nothing(): pass",
    }
    base = commit(tmp_path, theirs)
    # asv's environment does not inherit this.
    monkeypatch.setenv("PYTHONPATH", str(helper), prepend=os.pathsep)
    ran = command("init", "--solver", "theirs.model:fit", "--problem", SMALL)
    assert ran.returncode == 0, ran.stderr
    assert {name: (tmp_path / name).read_text() for name in theirs} == theirs
    assert "set up already" in command("init").stdout

    accepted = f'[[accept]]\ncase = "theirs.model:fit on {SMALL}"\nratio = 2\nreason = "safer"'
    slower = FIT.replace("SHARE /", "0.8 * SHARE /")
    head = commit(tmp_path, {"theirs/model.py": slower, "accepted-regressions.toml": accepted})
    ran = command("compare", base, "--deterministic", "--out", out)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert findings(out)["iterations"]["verdict"] == "accepted"
    assert_took_a_quarter_more(findings(out)["iterations"])

    commit(tmp_path, {"pyproject.toml": theirs["pyproject.toml"].replace('"1"', '"no version"')})
    ran = command("compare", head, "--allow-incomparable")
    assert ran.returncode == 2
    assert ran.stderr.endswith("nothing was measured: the head does not build\n")
    assert git(tmp_path, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--solver", "theirs.py:stuck"], "does not improve on its start"),
        (["--solver", "theirs.py:stuk"], "did you mean 'stuck'"),
        (["--solver", "../elsewhere.py:f"], "outside the repository"),
        (["--adapter", "hals"], "takes FILE.py:FUNCTION"),
        (["--adapter", "textwrap:indent"], "needs an adapter"),
        (["--adapter", "gone.py:fit"], "cannot read the adapter"),
        (["--stepbench-from", "stepbench"], "there is no stepbench at"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, command, arguments, message):
    commit(tmp_path, {"theirs.py": "def stuck(problem, x, rng):\n    while True: yield x"})
    ran = command("init", "--problem", SMALL, *arguments)
    assert (ran.returncode, message in ran.stderr) == (2, True), ran.stderr
    assert git(tmp_path, "status", "--porcelain", "--ignored") == ""


FOREIGN = """
def factorize(X, rank, max_iter=50, init=None, verbose=False):
    W, H = init
    for _ in range(max_iter):
        W = W * (X @ H.T) / (W @ H @ H.T)
        H = H * (W.T @ X) / (W.T @ W @ H)
    return W, H
"""


def test_the_drafted_adapter_runs_and_stays_out_of_the_wheel(tmp_path, command):
    commit(tmp_path, {"theirs/__init__.py": FOREIGN, "setup.py": ""})
    ran = command("init", "--solver", "theirs:factorize", "--problem", SMALL)
    assert (ran.returncode, "--adapter" in ran.stderr) == (2, True), ran.stderr
    write(tmp_path, {"glue.py": ran.stdout})
    ran = command("init", "--adapter", "glue.py:fit", "--problem", SMALL)
    assert (ran.returncode, "running" in ran.stderr) == (0, True), ran.stderr
    assert "adapter=True" in (tmp_path / ".stepbench/benchmarks/tracked.py").read_text()
    assert (tmp_path / ".stepbench/benchmarks/adapters/glue.py").exists()
    assert setuptools.find_namespace_packages(tmp_path) == ["theirs"]


def test_a_solver_that_never_returns_is_given_up(tmp_path, monkeypatch):
    write(tmp_path, {"s.py": "def fit(problem, start, iterations, seed):\n    while True: pass"})
    monkeypatch.setattr(first_case, "_MOST_SECONDS", 0.5)
    monkeypatch.setattr(first_case, "_SECONDS_BETWEEN_LINES", 0.1)
    lines = []
    with pytest.raises(InputError, match="gave up after"):
        first_case.measure(first_case.Request(tmp_path, "rosenbrock", "s.py:fit"), lines.append)
    assert "still" in lines[-1]


def test_the_requirements_name_the_extra_that_an_optimizer_needs(tmp_path, command):
    pytest.importorskip("torch")
    git(tmp_path, "init", "--quiet")
    ran = command("init", "--solver", "torch.optim:SGD[lr=0.01]", "--problem", "quartic")
    assert ran.returncode == 0, ran.stderr
    assert "stepbench[torch] @ file:" in (tmp_path / "benchmarks/requirements.txt").read_text()


def test_stepbench_is_never_installed_by_bare_name(tmp_path):
    record = {"url": "https://example.org/s.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    assert recorded_url(json.dumps(record)) == "git+https://example.org/s.git@abc"
    assert stepbench_url(str(tmp_path)) == tmp_path.as_uri()
    with pytest.raises(InputError, match="--stepbench-from"):
        recorded_url(None)


@pytest.mark.parametrize(
    ("problem", "solver", "marks"),
    [(SMALL, "mu", set()), ("tail-bowl", "psgd", {"seeds", "stride"})],
)
def test_a_calibrated_case_reaches_its_target_on_new_seeds_too(problem, solver, marks):
    fields, _ = calibrate(sb.problem(problem), sb.solver(solver))
    assert fields.keys() - {"target", "budget"} == marks
    case = Case(problem, solver, **fields)
    outcomes = [case.outcome(index) for index in range(2 * case.seeds - 1)]
    assert reaches(outcomes)
    assert outcomes[0]["objective"] < case.trial.problem.measure(case.trial.start)["objective"]
