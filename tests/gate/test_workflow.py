"""Our workflow is the one that `init` writes, and its shell steps really keep a history."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from stepbench.gate.scaffold import render
from tests.gate.repositories import commit, git

WORKFLOW = Path(__file__).parents[2] / ".github/workflows/stepbench.yml"
OURS = {
    "branch": "main",
    "config": "asv.conf.json",
    "store": ".asv",
    "python": "3.11",
    "install": "--constraint constraints.txt '.[test]'",
    "micro": "OMP_NUM_THREADS=1 pytest tests/perf --benchmark-enable",
}


def test_ours_follows_the_template():
    assert WORKFLOW.read_text() == render("workflow.yml", **OURS)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize("changes", [{}, {"micro": "", "branch": "release/1.x"}])
def test_actionlint_finds_nothing(changes):
    text = render("workflow.yml", **OURS | changes)
    linted = subprocess.run(["actionlint", "-"], input=text, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


def test_no_job_that_runs_the_repositorys_code_can_write():
    text = WORKFLOW.read_text()
    workflow = yaml.safe_load(text)
    assert workflow["permissions"] == {}
    assert "pull_request_target" not in text
    assert "secrets." not in text
    running = {name for name, job in workflow["jobs"].items() if "pip install" in str(job)}
    assert running == {"gate", "measure"}
    for name in running:
        assert workflow["jobs"][name]["permissions"] == {"contents": "read"}


def test_results_accumulate_on_their_branch(tmp_path):
    workflow = yaml.safe_load(WORKFLOW.read_text())
    script, branch = workflow["jobs"]["store"]["steps"][-1]["run"], workflow["env"]["HISTORY"]
    origin = tmp_path / "origin"
    main = commit(origin, {"code.py": ""})
    for run in ("first", "second"):
        (tmp_path / run / "results").mkdir(parents=True)
        (tmp_path / run / "results" / f"{run}.json").write_text("{}")
        git(tmp_path / run, "clone", origin, "clone")
        variables = [f"HISTORY={branch}", f"RUNNER_TEMP={tmp_path / run}", f"GITHUB_SHA={main}"]
        subprocess.run(
            ["env", *variables, "bash", "-ec", script], cwd=tmp_path / run / "clone", check=True
        )
    assert git(origin, "ls-tree", "--name-only", branch).split() == ["first.json", "second.json"]
    assert git(origin, "rev-parse", "HEAD") == main
