"""Our workflow is the one that `init` writes, and its shell steps really keep a history."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from stepbench.gate.rendering import render
from tests.gate.repositories import commit, git, write

WORKFLOW = Path(__file__).parents[2] / ".github/workflows/stepbench.yml"
OURS = {
    "branch": "main",
    "config": "asv.conf.json",
    "store": ".asv",
    "suite": "benchmarks",
    "python": "3.11",
    "install": "--constraint constraints.txt '.[test]'",
    "micro": "OMP_NUM_THREADS=1 pytest tests/perf --benchmark-enable",
}


def test_ours_follows_the_template():
    assert WORKFLOW.read_text() == render("workflow.yml", **OURS)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize(
    ("name", "changes"),
    [("workflow", {}), ("workflow", {"micro": "", "branch": "release/1.x"}), ("pages", {})],
)
def test_actionlint_finds_nothing(name, changes):
    text = render(f"{name}.yml", **OURS | changes)
    linted = subprocess.run(["actionlint", "-"], input=text, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


def test_no_job_that_runs_the_repositorys_code_can_write():
    text = WORKFLOW.read_text()
    workflow = yaml.safe_load(text)
    assert workflow["permissions"] == {}
    assert "pull_request_target" not in text
    assert "secrets." not in text
    assert "pages" not in text
    running = {name for name, job in workflow["jobs"].items() if "pip install" in str(job)}
    assert running == {"gate", "measure", "nightly"}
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
        variables = {"HISTORY": branch, "RUNNER_TEMP": tmp_path / run, "GITHUB_SHA": main}
        run_step(script, tmp_path / run / "clone", **variables)
    assert git(origin, "ls-tree", "--name-only", branch).split() == ["first.json", "second.json"]
    assert git(origin, "rev-parse", "HEAD") == main


def run_step(script, folder, **variables):
    assignments = [f"{name}={value}" for name, value in variables.items()]
    subprocess.run(["env", *assignments, "bash", "-ec", script], cwd=folder, check=True)


def test_publishing_spares_the_rest_of_a_site(tmp_path):
    steps = yaml.safe_load(render("pages.yml"))["jobs"]["publish"]["steps"]
    origin = tmp_path / "origin"
    main = commit(origin, {"code.py": ""})
    git(origin, "switch", "--orphan", "gh-pages")
    commit(origin, {"index.html": "theirs", "stepbench/index.json": "", "stepbench/stale": ""})
    git(origin, "switch", "--detach", main)
    git(tmp_path, "clone", origin, "clone")
    write(tmp_path, {"charts/index.json": "{}"})
    run_step(steps[2]["run"], tmp_path / "clone", RUNNER_TEMP=tmp_path)
    files = git(origin, "ls-tree", "-r", "--name-only", "gh-pages").split()
    assert files == ["index.html", "stepbench/index.json"]
    assert git(origin, "show", "gh-pages:index.html") == "theirs"


def test_each_commit_of_a_push_is_measured(tmp_path):
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["measure"]["steps"]
    script = next(step["run"] for step in steps if "asv run" in step.get("run", ""))
    script = 'asv() { if [ "$1" = run ]; then git rev-list "${@: -1}" > measured; fi; }\n' + script
    first, *pushed = (commit(tmp_path, {}) for _ in range(3))
    for before, expected in [(first, pushed), ("0" * 40, pushed[1:])]:
        run_step(script, tmp_path, BEFORE=before, HISTORY="absent")
        assert (tmp_path / "measured").read_text().split() == expected[::-1]
