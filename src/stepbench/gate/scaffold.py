"""Set up asv and the gate in a user's repository."""

import sys
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stepbench.core.errors import InputError
from stepbench.gate.first_case import Request, measure
from stepbench.gate.rendering import render
from stepbench.gate.repository import CONFIGS, SECOND_CONFIG, Repository

# No Python name, so that a build tool does not take it for one of the user's packages.
_SECOND_SUITE = "stepbench-gate/benchmarks"
# A search for packages takes any folder, unless its name has a dot.
_HIDDEN_SUITE = ".stepbench/benchmarks"


@dataclass(frozen=True)
class InitOptions:
    """What `init` was asked for. With no solver, an example is written."""

    problem: str
    solver: str | None
    is_adapter: bool
    progress: Callable[[str], None]


@dataclass(frozen=True)
class NewCase:
    """Its line, its kinds of call, the extras that it needs, and the glue to copy, by its path."""

    line: str
    calls: list[str]
    extras: list[str]
    files: dict[str, str]

    @property
    def package(self) -> str:
        return "stepbench" + f"[{','.join(self.extras)}]" * bool(self.extras)


def existing_suite(root: Path) -> str | None:
    """The folder of the cases, if the repository is set up already."""
    for suite in (_HIDDEN_SUITE, _SECOND_SUITE, "benchmarks"):
        file = root / suite / "tracked.py"
        if file.is_file() and b"asv_suite" in file.read_bytes():
            return suite
    return None


def new_case(root: Path, suite: str, options: InitOptions, example: str = "") -> NewCase:
    """The `Case` for those specs, with a target from a run of the solver."""
    specs = [options.problem, options.solver or f"{root / example}:my_solver"]
    files: dict[str, str] = {}
    if options.is_adapter:
        measured = [_respelt(spec, lambda file: file) for spec in specs]
        listed = [_respelt(spec, lambda file: _copy(file, root, suite, files)) for spec in specs]
    else:
        measured = listed = [_respelt(s, lambda file: _from_root(file, root)) for s in specs]
    is_example = options.solver is None and not (root / example).exists()
    request = Request(root, measured[0], None if is_example else measured[1], options.is_adapter)
    fields, calls, extras = measure(request, options.progress)
    if options.is_adapter and _file_of(specs[1]) is None:  # only now, so that it can get a draft
        raise InputError(f"--adapter takes FILE.py:FUNCTION; give {specs[1]} as --solver")
    fields |= {"adapter": True} if options.is_adapter else {}
    files |= {example: render("solver.py")} if is_example else {}
    line = render("case", problem=listed[0], solver=listed[1], fields=fields)
    return NewCase(line.strip(), calls, extras, files)


def plan(repository: Repository, options: InitOptions, url: str) -> dict[str, str]:
    """The text of each file, by its path from the root."""
    root = repository.root
    settings = _settings(root)
    is_package = bool({"project", "build-system"} & settings.keys()) or (root / "setup.py").exists()
    has_asv = any((root / name).exists() for name in CONFIGS)
    suite = _SECOND_SUITE if has_asv or (root / "benchmarks").exists() else "benchmarks"
    # A second module at the root would stop setuptools from finding a package by itself.
    example = "examples/my_solver.py" if is_package else "my_solver.py"
    if is_package and _searches_for_packages(root, settings):
        suite, example = _HIDDEN_SUITE, ".stepbench/my_solver.py"
    case, config = new_case(root, suite, options, example), SECOND_CONFIG if has_asv else CONFIGS[1]
    remote_head = repository.git("symbolic-ref", "--short", "refs/remotes/origin/HEAD") or ""
    values = {
        "case": case.line,
        "calls": case.calls,
        "config": config,
        "suite": suite,
        "store": ".asv/stepbench" if has_asv else ".asv",
        "project": settings.get("project", {}).get("name", root.name),
        "is_package": is_package,
        "has_requirements": (root / "requirements.txt").is_file(),
        "package": case.package,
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
    }
    files = {path: render(template, **values) for path, template in templates.items()}
    return files | case.files | {f"{values['store']}/.gitignore": "*\n!/.gitignore\n"}


def publishing() -> dict[str, str]:
    """The workflow that publishes, which is a file of its own so that it can come later."""
    return {".github/workflows/stepbench-pages.yml": render("pages.yml")}


def _settings(root: Path) -> dict[str, Any]:
    if not (file := root / "pyproject.toml").is_file():
        return {}
    try:
        return tomllib.loads(file.read_text(encoding="utf-8"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"pyproject.toml: {error}") from None


def _searches_for_packages(root: Path, settings: dict[str, Any]) -> bool:
    """Whether its build may put a folder named `benchmarks` into the wheel."""
    packages = settings.get("tool", {}).get("setuptools", {}).get("packages")
    if isinstance(packages, dict):
        search = packages.get("find", {})
        return "." in search.get("where", ["."]) and "include" not in search
    has_script = any((root / name).is_file() for name in ("setup.py", "setup.cfg"))
    return has_script or settings.get("build-system", {}).get("build-backend") == "pdm.backend"


def _file_of(spec: str) -> Path | None:
    file, separator, _ = spec.partition(".py:")
    return Path(f"{file}.py").resolve() if separator and "[" not in file else None


def _respelt(spec: str, place: Callable[[Path], Path]) -> str:
    """The spec with another path for its file, if it has one."""
    file = _file_of(spec)
    return f"{place(file).as_posix()}:{spec.partition('.py:')[2]}" if file else spec


def _from_root(file: Path, root: Path) -> Path:
    """A file in a spec is looked for in each commit, so its path must start at the root."""
    if not file.is_relative_to(root):
        raise InputError(f"{file} is outside the repository, so no commit holds it")
    return file.relative_to(root)


def _copy(file: Path, root: Path, suite: str, files: dict[str, str]) -> Path:
    """Note the glue among the `files` to write, and give its place beside the cases.

    asv imports every module of the suite, and glue need not import on every commit. So it gets a
    folder that is no package.
    """
    if file.is_relative_to(root / suite):
        return file.relative_to(root)
    try:
        text = file.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read the adapter: {error}") from None
    place = Path(suite, "adapters", file.name)
    known = (root / place).read_text(encoding="utf-8") if (root / place).exists() else text
    if files.setdefault(place.as_posix(), known) != text:
        raise InputError(f"{place} holds another adapter; edit that one, or rename {file.name}")
    return place
