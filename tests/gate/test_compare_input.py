"""Bad input is refused in one line, before anything is built."""

import json
import re

import pytest

from stepbench.core.errors import InputError
from stepbench.gate.comparison import Selection
from stepbench.gate.probes import Subject
from stepbench.tracking.checkout import load_solver
from tests.gate.repositories import commit, git, write

CONFIG = {"version": 1, "repo": ".", "environment_type": "virtualenv"}


def assert_refused(ran, message):
    assert (ran.returncode, ran.stdout) == (2, "")
    assert message in ran.stderr
    assert len(ran.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["nonsense"], "unknown commit 'nonsense'"),
        ({}, ["HEAD...HEAD", "HEAD"], "names both commits already"),
        ({}, ["HEAD"], "`stepbench init` writes one"),
        ({}, ["HEAD", "--bench", "a["], "no regular expression"),
        ({}, ["HEAD", "--micro", "absent.json"], "cannot read pytest-benchmark results"),
        ({"asv.conf.json": "{"}, ["HEAD"], "asv.conf.json: "),
        ({"asv.conf.json": json.dumps(CONFIG | {"matrix": 4})}, ["HEAD"], "asv.conf.json: "),
        (
            {"asv.conf.json": json.dumps(CONFIG | {"pythons": ["3.1"]})},
            ["HEAD"],
            "nothing was measured",
        ),
    ],
)
def test_bad_input(tmp_path, command, files, arguments, message):
    commit(tmp_path, files)
    assert_refused(command("compare", *arguments), message)


def test_acceptances_that_are_no_text(tmp_path, command):
    (tmp_path / "accepted-regressions.toml").write_bytes(b"\xff\xfe")
    commit(tmp_path, {"asv.conf.json": json.dumps(CONFIG)})
    assert_refused(command("compare", "HEAD"), "accepted-regressions.toml: ")


def test_a_solver_from_the_working_tree_is_refused(tmp_path, monkeypatch):
    solver = "def solver(problem, x, rng):\n    yield x"
    write(tmp_path, {"in_the_tree.py": solver, "env/project/in_the_commit.py": solver})
    monkeypatch.setenv("ASV_CONF_DIR", str(tmp_path))
    monkeypatch.setenv("ASV_ENV_DIR", str(tmp_path / "env"))
    monkeypatch.syspath_prepend(tmp_path)
    assert load_solver("in_the_commit:solver").name == "solver"
    with pytest.raises(InputError, match="comes from the working tree"):
        load_solver("in_the_tree:solver")
    write(
        tmp_path, {"env/project/borrows.py": solver.replace("yield", "import in_the_tree; yield")}
    )
    with pytest.raises(InputError, match="in_the_tree comes from the working tree"):
        load_solver("borrows.py:solver")


def test_no_repository(command):
    assert_refused(command("compare", "main"), "no git repository")


def test_a_shallow_clone(tmp_path, tmp_path_factory, command):
    origin = tmp_path_factory.mktemp("origin")
    commit(origin, {})
    commit(origin, {})
    git(tmp_path, "clone", "--depth=1", origin.as_uri(), ".")
    assert_refused(command("compare", "HEAD~1"), "git fetch --unshallow")


@pytest.mark.parametrize(
    ("pattern", "included", "timed"),
    [(None, True, False), ("^a on", True, True), ("track_it", True, False), ("^b", False, False)],
)
def test_selection(pattern, included, timed):
    names = [f"tracked.Cases.{name}('a on b')" for name in ("track_iterations", "time_to_target")]
    subject = Subject("a on b", "case", names, names[1:], timeout=60)
    selection = Selection([re.compile(pattern)] if pattern else [])
    assert (selection.includes(subject), selection.times(subject)) == (included, timed)
