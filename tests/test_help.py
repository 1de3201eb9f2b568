"""`help()` is a manual: every public name is documented, and its examples run."""

import doctest
import inspect

import pytest

import stepbench as sb
from stepbench.catalog import names as catalog


@pytest.mark.parametrize("name", sb.__all__)
def test_a_public_name_has_its_sections_and_its_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = getattr(sb, name)
    text = inspect.getdoc(thing)
    if inspect.isfunction(thing):
        assert "Returns\n-------" in text
        documented = text.partition("Parameters\n----------")[2]
        assert [p for p in inspect.signature(thing).parameters if p not in documented] == []
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried
    assert not failed


@pytest.mark.parametrize("name", catalog.registry("problem"))
def test_a_problem_states_its_objective(name):
    assert "Minimize" in inspect.getdoc(catalog.lookup("problem", name))
