"""Set up asv and the gate in a user's repository."""

import json
import runpy
import sys
import tomllib
from contextlib import chdir
from pathlib import Path
from typing import Any

import jinja2

from stepbench.catalog import names as catalog
from stepbench.core.errors import InputError
from stepbench.gate.calibration import calibrate
from stepbench.gate.repository import CONFIGS, SECOND_CONFIG, Repository
from stepbench.tracking.checkout import load_problem, load_solver

_TEMPLATES = Path(__file__).with_name("templates")
# No Python name, so that no build tool takes it for one of the user's packages.
_SECOND_SUITE = "stepbench-gate/benchmarks"


def render(template: str, **values: Any) -> str:
    # GitHub's expressions and asv's commands have braces of their own.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    return environment.get_template(f"{template}.jinja").render(values)


def existing_suite(root: Path) -> str | None:
    """The file that lists the cases, if the repository is set up already."""
    for suite in (_SECOND_SUITE, "benchmarks"):
        file = root / suite / "tracked.py"
        if file.is_file() and b"asv_suite" in file.read_bytes():
            return f"{suite}/tracked.py"
    return None


def case_line(root: Path, problem: str, solver: str, *, example: bool = False) -> str:
    """The `Case` for those specs, with a target from a run of the solver."""
    problem, solver = (_from_root(spec, root) for spec in (problem, solver))
    sys.dont_write_bytecode = True
    with chdir(root):
        if example:
            loaded = catalog.solver(runpy.run_path(f"{_TEMPLATES}/solver.py.jinja")["my_solver"])
        else:
            loaded = load_solver(solver)
        fields = calibrate(load_problem(problem), loaded)
    return render("case", problem=problem, solver=solver, fields=fields).strip()


def plan(repository: Repository, problem: str, solver: str | None, url: str) -> dict[str, str]:
    """The text of each file, by its path from the root."""
    root = repository.root
    has_asv = any((root / name).exists() for name in CONFIGS)
    suite = _SECOND_SUITE if has_asv or (root / "benchmarks").exists() else "benchmarks"
    config = SECOND_CONFIG if has_asv else "asv.conf.json"
    package = _package_name(root)
    # A second module at the root would stop setuptools from finding a package by itself.
    example = "examples/my_solver.py" if package else "my_solver.py"
    is_example = solver is None and not (root / example).exists()
    solver = solver or f"{root / example}:my_solver"
    remote_head = repository.git("symbolic-ref", "--short", "refs/remotes/origin/HEAD") or ""
    values = {
        "case": case_line(root, problem, solver, example=is_example),
        "config": config,
        "suite": suite,
        "store": ".asv/stepbench" if has_asv else ".asv",
        "project": package or root.name,
        "is_package": bool(package),
        "has_requirements": (root / "requirements.txt").is_file(),
        "url": url,
        "branch": remote_head.partition("/")[2]
        or repository.git("branch", "--show-current")
        or "main",
        "install": f"-r {suite}/requirements.txt 'asv<0.7' virtualenv",
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "micro": "",
    }
    templates = {
        config: "asv.conf.json",
        f"{suite}/__init__.py": "init.py",
        f"{suite}/tracked.py": "tracked.py",
        f"{suite}/requirements.txt": "requirements.txt",
        ".github/workflows/stepbench.yml": "workflow.yml",
    } | ({example: "solver.py"} if is_example else {})
    files = {path: render(template, **values) for path, template in templates.items()}
    return files | {f"{values['store']}/.gitignore": "*\n!/.gitignore\n"}


def _package_name(root: Path) -> str | None:
    """None if pip has nothing to build there."""
    settings: dict[str, Any] = {}
    if (file := root / "pyproject.toml").is_file():
        try:
            settings = tomllib.loads(file.read_text(encoding="utf-8"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"pyproject.toml: {error}") from None
    if {"project", "build-system"} & settings.keys() or (root / "setup.py").is_file():
        return settings.get("project", {}).get("name", root.name)
    return None


def _from_root(spec: str, root: Path) -> str:
    """A file in a spec is looked for in each commit, so its path must start at the root."""
    file, separator, rest = spec.partition(".py:")
    if not separator or "[" in file:
        return spec
    if not (path := Path(f"{file}.py").resolve()).is_relative_to(root):
        raise InputError(f"{file}.py is outside the repository, so no commit holds it")
    return f"{path.relative_to(root).as_posix()}:{rest}"
