"""Whole commands on small repositories. Checkouts stand in for asv's builds, which are slow."""

import json
import os
import re
import sys

import pytest
from typer.testing import CliRunner

from stepbench.cli import app
from stepbench.core.errors import InputError
from stepbench.gate import timing
from stepbench.gate.builds import Builder
from stepbench.gate.probes import Failed, Launch
from stepbench.gate.rendering import render
from tests.gate.repositories import commit, git, write

CONFIG = {"version": 1, "repo": ".", "environment_type": "virtualenv", "env_dir": ".asv"}
PROBLEM = """
import numpy as np
import library
import stepbench as sb

class Bowl(sb.Problem):
    def start(self, rng):
        return np.ones(2000)

    def objective(self, x):
        return float(np.mean(self.weights * x**2))

def bowl():
    return Bowl().changed(weights=np.full(2000, library.WEIGHT))
"""
LIBRARY = """
import time
import numpy as np

WEIGHT = {weight}

def {name}(problem, x, iterations, seed):
    held = np.ones({held})
    time.sleep(iterations * {sleep})
    problem.log(inner={inner})
    return x * {rate}**iterations
"""
GLUE = """
from library import fit as theirs

def fit(problem, start, iterations, seed):
    return theirs(problem, start, iterations, seed)
"""


def library(**changes):
    usual = {"name": "fit", "rate": 0.8, "held": 10_000, "weight": 1.0, "sleep": 0, "inner": 1}
    return {"library.py": LIBRARY.format(**usual | changes)}


def gate(solver="'library:fit'", fields="", problem="'problem.py:bowl'", imports=""):
    case = f"Case({problem}, {solver}, target=0.01, budget=20, {fields})"
    suite = f"from stepbench import Case\nfrom stepbench.gate.suite import asv_suite\n{imports}\n"
    return {
        "asv.conf.json": json.dumps(CONFIG),
        "benchmarks/__init__.py": render("init.py"),
        "benchmarks/tracked.py": f"{suite}Cases = asv_suite([{case}])",
        "problem.py": PROBLEM,
    }


@pytest.fixture
def run(tmp_path, tmp_path_factory, monkeypatch):
    """Gives the exit status, the output, and the findings other than `unchanged` by metric."""
    builds, out = tmp_path_factory.mktemp("builds"), tmp_path_factory.mktemp("out")

    def build(builder, revision):
        if not (checkout := builds / revision / "project").exists():
            git(tmp_path, "clone", "--quiet", "--shared", ".", checkout)
            git(checkout, "checkout", "--quiet", revision)
        if (checkout / "unbuildable").exists():
            raise Failed("a download failed")
        places = {"ASV_ENV_DIR": str(checkout.parent), "ASV_CONF_DIR": str(tmp_path)}
        variables = os.environ | places | {"ASV_COMMIT": revision}
        return Launch(sys.executable, variables, builder.suite, checkout, 60)

    monkeypatch.setattr(Builder, "build", build)
    monkeypatch.setattr(Builder, "create_environment", lambda _: None)
    monkeypatch.setattr(timing, "_SECONDS_PER_ROUND", 0)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        ran = CliRunner().invoke(app, [*arguments, "--out", str(out)])
        status = 2 if isinstance(ran.exception, InputError) else ran.exit_code
        report = out / "report.json"
        findings = json.loads(report.read_text())["findings"] if report.exists() else []
        changed = {f["metric"]: f["verdict"] for f in findings if f["verdict"] != "unchanged"}
        return status, ran.stdout, changed

    run.out = out
    return run


def accepting(report):
    entries = re.search(r"(?s)```toml\n(.*?)```", report)[1]
    return {"accepted-regressions.toml": entries.replace('reason = ""', 'reason = "meant"')}


def test_the_first_commit_of_the_gate_needs_no_flag(tmp_path, run):
    commit(tmp_path, {})
    commit(tmp_path, library() | gate())
    assert run("compare", "HEAD~1", "--deterministic")[::2] == (0, {"run": "new"})


def test_a_base_that_does_not_build_passes_only_if_accepted(tmp_path, run):
    base = commit(tmp_path, library() | gate() | {"unbuildable": ""})
    (tmp_path / "unbuildable").unlink()
    commit(tmp_path, {})
    status, report, _ = run("compare", base, "--deterministic", "--allow-incomparable")
    assert (status, "the base does not build" in report) == (2, True)
    commit(tmp_path, accepting(report))
    assert run("compare", base, "--deterministic")[0] == 0


def test_a_rename_hides_no_regression(tmp_path, run):
    base = commit(tmp_path, library() | gate())
    commit(tmp_path, library(name="solve", rate=0.83) | gate("'library:solve'"))
    status, report, _ = run("compare", base, "--deterministic", "--allow-incomparable")
    assert (status, "Removed cases" in report) == (2, True)
    name = "name='library:fit on problem.py:bowl'"
    commit(tmp_path, gate("solve", name, imports="from library import solve"))
    status, _, changed = run("compare", base, "--deterministic")
    assert (status, changed["iterations"]) == (1, "regression")


def test_a_problem_is_its_data_and_not_its_imports(tmp_path, run):
    base = commit(tmp_path, library() | gate())
    commit(tmp_path, library(held=15_000, weight=1 + 1e-14, inner=2))
    found = {"traced memory": "regression", "inner": "regression"}
    assert run("compare", base, "--deterministic")[::2] == (1, found)
    commit(tmp_path, library(weight=0.999))
    status, report, _ = run("compare", base, "--deterministic")
    assert (status, "changed: its weights, the objective at the start" in report) == (2, True)


def test_a_case_chooses_its_metrics_and_a_slip_is_no_pass(tmp_path, run):
    base = commit(tmp_path, library() | gate())
    choices = "metrics=['iterations', 'inner'], thresholds={'inner': 2}"
    commit(tmp_path, library(held=15_000, inner=2) | gate(fields=choices))
    status, report, changed = run("compare", base, "--deterministic")
    assert (status, changed) == (1, {"traced memory": "regression", "inner": "regression"})
    assert "thresholds from {} to {'inner': 2}" in report
    commit(tmp_path, library(held=25_000, inner=4))
    assert run("compare", "HEAD~1", "--deterministic")[::2] == (0, {})
    write(tmp_path, gate(fields="metrics=['iteratons']"))
    status, report, _ = run("compare", "HEAD~1", "--deterministic")
    assert (status, "did you mean 'iterations'" in report) == (1, True)


def test_a_case_cannot_drop_a_number_of_its_own_unnoticed(tmp_path, run):
    own = "metrics={'top': lambda problem, x: x.max()}"
    base = commit(tmp_path, library() | gate(fields=own))
    commit(tmp_path, gate())
    status, report, changed = run("compare", base, "--deterministic", "--allow-incomparable")
    assert (status, changed) == (1, {"top": "removed"})
    assert 'metric = "top"' in report


def test_an_adapter_that_follows_a_new_convention_hides_no_regression(tmp_path, run):
    before_the_gate = commit(tmp_path, library())
    cases = gate("'glue/g.py:fit'", "adapter=True", "'glue/p.py:bowl'")
    base = commit(tmp_path, cases | {"glue/g.py": GLUE, "glue/p.py": PROBLEM})
    rescaled = library(rate=0.85)["library.py"].replace("**iterations", "**(iterations * 100)")
    commit(
        tmp_path,
        {"library.py": rescaled, "glue/g.py": GLUE.replace("ns, seed)\n", "ns / 100, seed)\n")},
    )
    status, _, changed = run("compare", base, "--deterministic")
    assert (status, changed["iterations"]) == (1, "regression")
    assert run("compare", before_the_gate, "--deterministic")[::2] == (2, {"run": "not comparable"})


def test_more_iterations_pass_only_in_less_time(tmp_path, run):
    slow = commit(tmp_path, library(sleep=2e-3) | gate())
    fast = commit(tmp_path, library(rate=0.84, sleep=1e-5))
    status, report, changed = run("compare", slow, fast)
    assert (status, changed["iterations"], changed["time"]) == (0, "traded", "improvement"), report
    assert run("compare", slow, fast, "--deterministic")[0] == 1
    status, _, changed = run("compare", fast, slow, "--deterministic")
    assert (status, changed["iterations"]) == (0, "changed")


def test_three_dots_start_at_the_merge_base(tmp_path, run):
    commit(tmp_path, library() | gate())
    git(tmp_path, "branch", "topic")
    better = commit(tmp_path, library(rate=0.7))
    git(tmp_path, "switch", "--quiet", "topic")
    commit(tmp_path, {})
    assert run("compare", f"{better}...topic", "--deterministic")[::2] == (0, {})


def test_history_names_the_commits_from_before_the_gate(tmp_path, run):
    first = commit(tmp_path, library())
    innocent = commit(tmp_path, {})
    unbuilt = commit(tmp_path, {"unbuildable": ""})
    (tmp_path / "unbuildable").unlink()
    commit(tmp_path, {})
    commit(tmp_path, library(rate=0.85))
    git(tmp_path, "commit", "--amend", "--message", "<script>odd</script> [a](b)")
    guilty = git(tmp_path, "rev-parse", "HEAD")
    specs = {"solver": "'benchmarks/glue/g.py:fit'", "problem": "'benchmarks/glue/p.py:bowl'"}
    glue = {"benchmarks/glue/g.py": GLUE, "benchmarks/glue/p.py": PROBLEM}
    write(tmp_path, gate(fields="adapter=True", **specs) | glue)

    status, text, _ = run("history", f"{first}..HEAD", "--deterministic")
    assert (status, re.findall(r"^## (\w{7})", text, re.M)) == (0, [guilty[:7]]), text
    assert re.search(r"fit on bowl` +\| iterations +\| 11 +\| 15 ", text)
    assert innocent[:7] not in text
    assert f"{unbuilt[:7]}: the commit does not build" in text
    page = (run.out / "history.html").read_text()
    assert page.count("data:image/svg") == 4
    assert not re.search("<script|<a |https?:", page)

    (tmp_path / "benchmarks/__pycache__").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stepbench.gate.history.compare_subjects", None)
        assert run("history", f"{first}..HEAD", "--deterministic", "--resume")[1] == text
    assert run("history", f"{first}..HEAD", "--deterministic", "--bisect")[1] == text
    assert run("compare", first, innocent, "--deterministic")[::2] == (0, {})
