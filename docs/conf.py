"""Sphinx's settings, and the parts of pages that are made from the code and from the README."""

import inspect
import re
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.ext.napoleon import Config, NumpyDocstring
from typer.testing import CliRunner

import stepbench as sb
from stepbench import cli
from stepbench.catalog import names as catalog
from stepbench.catalog.suites import BUILT_IN, get_suite

DOCS = Path(__file__).parent
FAMILIES = {
    "factorization": "Factorization",
    "manifolds": "Manifolds",
    "networks": "Neural networks",
    "real": "Real data",
    "sampling": "Finite sums",
    "smooth": "Smooth functions",
    "supervised": "Supervised factorization",
    "automatic": "Any problem",
    "block": "Block methods",
    "first_order": "First-order methods",
    "lasso": "L1 logistic regression",
    "riemannian": "Riemannian methods",
    "second_order": "Second-order methods",
}

project = html_title = "stepbench"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
html_static_path = html_css_files = ["style.css"]
smartquotes_action = "D"  # dashes only, since a quote in a formula is a transpose
default_role = "code"
myst_heading_anchors = 3
myst_enable_extensions = ["html_image"]
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries = False


def setup(app: Sphinx) -> None:
    app.connect("source-read", _caption_files)
    app.connect("source-read", _open_with_readme)
    app.connect("source-read", _append_from_code)
    app.connect("autodoc-process-docstring", _keep_bars)


def _append_from_code(app: Sphinx, name: str, source: list[str]) -> None:
    parts = {
        "problems": chain(_registry("problem"), _suites()),
        "solvers": _registry("solver"),
        "commands": _commands(),
        "api": _api(),
    }
    source[0] += "\n".join(parts.get(name, []))


def _open_with_readme(app: Sphinx, name: str, source: list[str]) -> None:
    if name == "index":
        text = (DOCS.parent / "README.md").read_text(encoding="utf-8")
        text = re.sub(r'(?<=[("])docs/', "", text).replace("(CHANGELOG.md", "(changelog.md")
        source[0] = f"{text}\n{source[0]}"


def _keep_bars(app: Sphinx, kind: str, name: str, _: object, __: object, lines: list[str]) -> None:
    lines[:] = map(_plain, lines)


def _plain(text: str) -> str:
    """In a formula, a bar is a norm, and starts no substitution."""
    return re.sub(r"\|(?=\S)", r"\\|", text)


def _caption_files(app: Sphinx, name: str, source: list[str]) -> None:
    """MyST's own way to name a block would not show as code in the repository."""
    titled = r'(?m)^```(\w+) title="(.+)"$'
    source[0] = re.sub(titled, r"```{code-block} \1\n:caption: \2\n", source[0])


def _registry(kind: str) -> Iterator[str]:
    """For each family, a table of its members, and then the docstring of each."""
    places = catalog.registry(kind)
    for family, names in groupby(places, lambda name: places[name].split(".")[2]):
        described = {name: catalog.describe(kind, name) for name in names}
        yield f"\n## {FAMILIES[family]}\n\n| Name | What it is |\n| --- | --- |"
        for name, (_, summary) in described.items():
            yield f"| [`{name}`](#{name}) | {summary.replace('|', '&#124;')} |"
        for name, (spec, _) in described.items():
            function = sb.solver(name).function if kind == "solver" else catalog.lookup(kind, name)
            text = _plain(str(inspect.getdoc(function)))
            yield f"\n### {name}\n\n```text\n{re.sub(',(?=[a-z])', ', ', spec)}\n```\n"
            yield f"```{{eval-rst}}\n{NumpyDocstring(text, Config(napoleon_use_param=False))}\n```"


def _suites() -> Iterator[str]:
    yield "\n## Suites\n\n`stepbench run NAME` runs one.\n\n| Name | What it runs |\n| --- | --- |"
    yield from (f"| `{name}` | {get_suite(name).summary} |" for name in BUILT_IN)


def _commands() -> Iterator[str]:
    for command in cli.app.registered_commands:
        shown = CliRunner().invoke(cli.app, [str(command.name), "--help"], prog_name="stepbench")
        yield f"\n## {command.name}\n\n```text\n{shown.stdout}```"


def _api() -> Iterator[str]:
    for name in sorted(sb.__all__, key=str.swapcase):
        thing = getattr(sb, name)
        kind = "class" if isinstance(thing, type) else "function" if callable(thing) else "data"
        members = "\n   :members:" * (kind == "class")
        members += "\n   :inherited-members:" * (thing is sb.Results)
        yield f"\n## {name}\n\n```{{eval-rst}}\n.. auto{kind}:: stepbench.{name}{members}\n```"
