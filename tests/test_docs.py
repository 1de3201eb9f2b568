"""Every `python` and `console` example in the manual runs. Those of one page form one script.

A block with a `title` is a file of that name, which the script writes when it gets there.
"""

import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from stepbench.core.foreign import EXTRAS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(
    r'^```(?:(python|console)|\w+ title="([^"]+)")\n(.*?)^```', re.DOTALL | re.MULTILINE
)
# A failure of a solver is a status, so an example could fail without raising.
NO_RUN_FAILED = """
for value in list(globals().values()):
    statuses = [value.status] if type(value).__name__ == "Run" else []
    statuses += list(value.runs.status) if type(value).__name__ == "Results" else []
    assert set(statuses) <= {"budget", "converged"}, statuses
"""


def as_python(language, file, example):
    if file:
        return f"import pathlib\npathlib.Path({file!r}).write_text({example!r})"
    if language == "python":
        return example
    calls = [
        [sys.executable, "-m", *shlex.split(line[2:])]
        for line in example.splitlines()
        if line[:2] == "$ "
    ]
    return f"import subprocess\nfor call in {calls}: subprocess.run(call, check=True)"


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    for package in set(re.findall(r"^(?:import|from) (\w+)", page.read_text(), re.MULTILINE)):
        if package in EXTRAS and not find_spec(package):
            pytest.skip(f"needs {package}")
    examples = [as_python(*found) for found in EXAMPLE.findall(page.read_text())]
    (tmp_path / "example.py").write_text("\n".join([*examples, NO_RUN_FAILED]))
    ran = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
