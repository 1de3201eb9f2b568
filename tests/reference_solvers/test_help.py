"""What `help` says of each solver."""

import inspect
import re

import pytest

import stepbench as sb
from stepbench.catalog.names import registry


@pytest.mark.parametrize("name", registry("solver"))
def test_it_gives_the_update_every_option_and_a_source(name):
    solver = sb.solver(name)
    text, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(solver.function))
    sections = dict(zip(sections[::2], sections[1::2], strict=True))
    summary, _, update = text.partition("\n\n")
    assert "\n" not in summary
    assert update
    assert sections["References"]
    listed = re.findall(r"^(\S.*) : ", sections.get("Parameters", ""), re.MULTILINE)
    assert {option for line in listed for option in line.split(", ")} == set(solver.settings)
