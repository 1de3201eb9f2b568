"""Sphinx's settings, and the pages that are made from the code and from the files at the top."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from sphinx.application import Sphinx
from typer.testing import CliRunner

import stepbench as sb
from stepbench import cli
from stepbench.catalog import names as catalog
from stepbench.catalog.suites import BUILT_IN, get_suite
from stepbench.reports.escaping import markdown_text

DOCS = Path(__file__).parent

project = html_title = "stepbench"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 3
myst_enable_extensions = ["html_image"]
autodoc_typehints = "none"
napoleon_use_ivar = True


def setup(app: Sphinx) -> None:
    pages = {
        "problems": [*_registry("problem"), *_suites()],
        "solvers": _registry("solver"),
        "commands": _commands(),
        "api": _api(),
    }
    (DOCS / "made").mkdir(exist_ok=True)
    for name, lines in pages.items():
        (DOCS / "made" / f"{name}.md").write_text("\n".join(lines), encoding="utf-8")
    app.connect("source-read", _caption_files)
    app.connect("source-read", _open_with_readme)
    app.connect("autodoc-process-docstring", _keep_bars)


def _open_with_readme(app: Sphinx, name: str, source: list[str]) -> None:
    if name == "index":
        text = (DOCS.parent / "README.md").read_text(encoding="utf-8")
        text = re.sub(r'(?<=[("])docs/', "", text).replace("(CHANGELOG.md", "(changelog.md")
        source[0] = f"{text}\n{source[0]}"


def _keep_bars(app: Sphinx, kind: str, name: str, _: object, __: object, lines: list[str]) -> None:
    """They are norms here, and no substitutions."""
    lines[:] = [re.sub(r"\|(?=\S)", r"\\|", line) for line in lines]


def _caption_files(app: Sphinx, name: str, source: list[str]) -> None:
    """MyST's own way to name a block would not show as code in the repository."""
    titled = r'(?m)^```(\w+) title="(.+)"$'
    source[0] = re.sub(titled, r"```{code-block} \1\n:caption: \2\n", source[0])


def _registry(kind: str) -> Iterator[str]:
    yield f"# All {kind}s\n\nOptions go in brackets after the name. These are their defaults."
    places = catalog.registry(kind)
    for family, names in groupby(places, lambda name: places[name].split(".")[2]):
        yield f"\n## {family.replace('_', ' ').capitalize()}\n"
        yield "| Name | What it is | Options |\n| --- | --- | --- |"
        for name in names:
            spec, summary = catalog.describe(kind, name)
            options = re.sub(r",(?=[a-z])", ", ", spec.partition("[")[2][:-1])
            yield f"| `{name}` | {summary.replace('|', '&#124;')} | {markdown_text(options)} |"


def _suites() -> Iterator[str]:
    yield "\n## Suites\n\n`stepbench run NAME` runs one.\n\n| Name | What it runs |\n| --- | --- |"
    yield from (f"| `{name}` | {get_suite(name).summary} |" for name in BUILT_IN)


def _commands() -> Iterator[str]:
    yield "# Commands"
    for command in cli.app.registered_commands:
        shown = CliRunner().invoke(cli.app, [str(command.name), "--help"], prog_name="stepbench")
        yield f"\n## {command.name}\n\n```text\n{shown.stdout}```"


def _api() -> Iterator[str]:
    yield "# Python API\n\n```{eval-rst}\n.. currentmodule:: stepbench\n"
    for name in sorted(sb.__all__, key=str.swapcase):
        if isinstance(thing := getattr(sb, name), type):
            yield f".. autoclass:: {name}\n   :members:\n"
        else:
            yield f".. auto{'function' if callable(thing) else 'data'}:: {name}\n"
    yield "```"
