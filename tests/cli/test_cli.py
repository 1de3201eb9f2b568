import subprocess
import sys

import pytest

from stepbench.catalog import names as catalog

SMALL = "nmf-synthetic[samples=30,features=20,rank=3]"


def test_run_prints_the_table_that_table_prints(command):
    ran = command("run", "-p", SMALL, "-s", "hals", "-s", "pgd[step=[0.01,0.001]]", "--seeds", 2)
    assert ran.returncode == 0, ran.stderr
    assert "6/6" in ran.stderr
    assert "hals" in ran.stdout
    assert command("table", "results").stdout == ran.stdout


def test_a_timeout_exits_with_one(command):
    ran = command("run", "-p", SMALL, "-s", "mu", "--seeds", 1, "--seconds", 60, "--timeout", 0.2)
    assert ran.returncode == 1
    assert "killed after 0.2 s" in ran.stderr


def test_list_names_everything(command):
    listing = command("list").stdout
    assert all(name in listing for kind in ("problem", "solver") for name in catalog.registry(kind))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quik"], "did you mean 'quick'"),
        (["run", "-p", "nmf-mnst", "-s", "mu"], "did you mean 'nmf-mnist'"),
        (["run", "-p", "nmf-mnist[rank=0]", "-s", "mu"], "rank=0"),
        (["run", "-p", SMALL], "-s"),
        (["run", "quick", "--seeds", "0"], "seeds=0"),
        (["table", "nowhere"], "no results folder"),
        (["list", "solver"], "did you mean 'solvers'"),
    ],
)
def test_a_wrong_call_gets_one_line_and_exit_two(command, tmp_path, arguments, message):
    ran = command(*arguments)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert message in ran.stderr
    assert not list(tmp_path.iterdir())


def test_cupy_without_a_device_says_what_is_missing(command, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    ran = command("run", "quick", "--backend", "cupy")
    assert ran.returncode == 2
    assert "the cupy backend needs" in ran.stderr


def test_help_imports_nothing_heavy():
    probe = "import sys, stepbench.cli; sys.exit(bool({'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
