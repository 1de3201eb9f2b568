import doctest

import pytest

import stepbench as sb
from stepbench.reports import analysis, views


@pytest.mark.parametrize("module", [analysis, views])
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(module)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("name", ["table", "plot", "report", "complexity"])
def test_help_lists_parameters_returns_and_examples(name):
    for section in ("Parameters", "Returns", "Examples"):
        assert f"{section}\n" in getattr(sb.Results, name).__doc__
