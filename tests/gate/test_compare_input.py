"""Bad input is refused in one line, before anything is built."""

import json
import re

import pytest

from stepbench.gate.comparison import Selection
from stepbench.gate.probes import Subject
from tests.gate.repositories import commit, git

CONFIG = {"version": 1, "repo": ".", "environment_type": "virtualenv"}


def assert_refused(ran, message):
    assert (ran.returncode, ran.stdout) == (2, "")
    assert message in ran.stderr
    assert len(ran.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["nonsense"], "unknown commit 'nonsense'"),
        ({}, ["HEAD"], "`stepbench init` writes one"),
        ({}, ["HEAD", "--bench", "a["], "no regular expression"),
        ({}, ["HEAD", "--micro", "absent.json"], "cannot read pytest-benchmark results"),
        ({"asv.conf.json": "{"}, ["HEAD"], "asv.conf.json: "),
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
    subject = Subject("a on b", "case", names, timeout=60)
    selection = Selection([re.compile(pattern)] if pattern else [])
    assert (selection.includes(subject), selection.times(subject)) == (included, timed)
