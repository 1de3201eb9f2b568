"""Mends for asv 0.6, which loads this module through `plugins` in its configuration."""

import json
import math
import os
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from time import monotonic
from typing import Any

from asv import environment, runner, util
from asv.console import log
from packaging.requirements import InvalidRequirement, Requirement

_SECONDS_BETWEEN_LINES = 10.0


@cache
def setup() -> None:
    """asv calls this on a plugin."""
    _keep_requirements_whole()
    _follow_pins_on_install()
    _tell_existing_environment()
    _show_progress()


def requirement_files(conf: Any) -> list[Path]:
    """Those that the install command of `init` reads from the working tree."""
    folder = Path.cwd()  # asv works in the folder of its configuration
    files = (place / "requirements.txt" for place in (folder, folder / conf.benchmark_dir))
    return [file for file in files if file.is_file()]


def follow_pins(env: Any, conf: Any, site: Path | None = None) -> None:
    """Install again what is pinned to another git revision than the environment has.

    pip would keep the old one, as long as the version is the same. The project's own requirements
    are read from its metadata in `site`, or else in the environment.
    """
    installed = [str(path) for path in Path(env._path).glob("lib/python*/site-packages")]
    lines = [line for file in requirement_files(conf) for line in file.read_text().splitlines()]
    for project in distributions(name=conf.project, path=[str(site)] if site else installed):
        lines += project.requires or []
    for name, url in _git_pins(lines):
        for found in distributions(name=name, path=installed):
            record = json.loads(found.read_text("direct_url.json") or "{}")
            revision = record.get("vcs_info", {}).get("requested_revision")
            if not url.partition("#")[0].endswith(f"@{revision}"):
                command = ["-m", "pip", "install", "--no-deps", "--force-reinstall", url]
                env.run_executable("python", command, cwd=env._path)


def _git_pins(lines: list[str]) -> Iterator[tuple[str, str]]:
    wanted = filter(None, (_requirement(re.sub(r"(^|\s)#.*", "", line)) for line in lines))
    pins = {
        entry.name: entry.url
        for entry in wanted
        if entry.url
        and re.match(r"git\+\w+://[^/]*/.*@", entry.url)
        and (entry.marker is None or entry.marker.evaluate())
    }
    yield from pins.items()


def _requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def _keep_requirements_whole() -> None:
    """asv's own parser reads a marker as a version, and `name >=3,<4` as `name==3`."""

    class Declaration(util.ParsedPipDeclaration):  # type: ignore[misc]
        def _parse_declaration(self, declaration: str) -> None:
            if _requirement(declaration):
                self.path = declaration.strip()  # which goes to pip as it is
            else:
                super()._parse_declaration(declaration)

    util.ParsedPipDeclaration = Declaration


def _follow_pins_on_install() -> None:
    install = environment.Environment.install_project

    def install_project(env: Any, conf: Any, *arguments: Any) -> None:
        install(env, conf, *arguments)
        follow_pins(env, conf)

    environment.Environment.install_project = install_project


def _tell_existing_environment() -> None:
    """With `--python=same` asv withholds its variables, by which a case finds the user's files."""
    run = environment.ExistingEnvironment.run

    def run_with_variables(existing: Any, arguments: list[str], **settings: Any) -> Any:
        variables = {**settings.pop("env", os.environ), **existing._global_env_vars}
        return run(existing, arguments, env=variables, **settings)

    environment.ExistingEnvironment.run = run_with_variables


def _show_progress() -> None:
    """asv prints nothing until a benchmark has run with all of its parameters."""
    run, latest = runner._run_benchmark_single_param, monotonic()

    def run_with_progress(benchmark: Any, spawner: Any, index: int, **settings: Any) -> Any:
        nonlocal latest
        if monotonic() > latest + _SECONDS_BETWEEN_LINES and (choices := benchmark["params"]):
            latest, each = monotonic(), math.prod(map(len, choices[1:]))
            number = index // each
            log.info(f"{benchmark['name']}: {number + 1}/{len(choices[0])} {choices[0][number]}")
        return run(benchmark, spawner, index, **settings)

    runner._run_benchmark_single_param = run_with_progress
