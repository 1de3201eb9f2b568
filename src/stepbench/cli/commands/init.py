from pathlib import Path
from typing import Annotated

from typer import Option

from stepbench.cli.gate_options import progress
from stepbench.core.errors import InputError


def command(
    solver: Annotated[
        str | None,
        Option(metavar="MODULE:FUNCTION", help="Or FILE.py:FUNCTION.  [default: a new example]"),
    ] = None,
    adapter: Annotated[
        str | None,
        Option(metavar="FILE.py:FUNCTION", help="Instead, glue that calls your library."),
    ] = None,
    problem: Annotated[str, Option(metavar="SPEC", help="What it solves.")] = "nmf-synthetic",
    stepbench_from: Annotated[
        str | None,
        Option(metavar="URL", help="Where asv gets stepbench.  [default: where you got it]"),
    ] = None,
    publish: Annotated[
        bool, Option("--publish", help="Add a workflow that puts asv's pages in gh-pages.")
    ] = False,
) -> None:
    """Set up asv, the gate and a workflow for your solver, overwriting nothing."""
    from stepbench.gate import scaffold
    from stepbench.gate.adapters import NeedsAdapter
    from stepbench.gate.origin import stepbench_url
    from stepbench.gate.repository import Repository

    if solver and adapter:
        raise InputError("give --solver or --adapter, not both")
    repository = Repository(Path.cwd())
    root = repository.root
    options = scaffold.InitOptions(problem, solver or adapter, bool(adapter), progress)
    pages = scaffold.publishing() if publish else {}
    try:
        if suite := scaffold.existing_suite(root):
            case = scaffold.new_case(root, suite, options) if options.solver else None
            print(f"This repository is set up already, and {suite}/tracked.py lists its cases.")
            if case:
                _write(root, case.files)
                print(f"For this one, add the line:\n\n    {case.line},")
                if case.calls:
                    print(f"\nFor asv to draw its counts, `calls` must name {case.calls}.")
                if case.extras:
                    print(f"\n{suite}/requirements.txt must name {case.package}.")
            _write(root, pages)
            return
        url = stepbench_url(stepbench_from)
        _write(root, scaffold.plan(repository, options, url) | pages)
    except NeedsAdapter as error:
        print(error.adapter, end="", flush=True)
        raise
    print("\nCommit these. After your next commit, run: stepbench compare HEAD~1")
    if "file:" in url:
        print(f"asv installs stepbench from {url}")
        print(
            "GitHub cannot reach that: for the workflow, put a git URL in the new requirements.txt."
        )


def _write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        print("wrote" if _create(root / name, text) else "kept ", name)


def _create(path: Path, text: str) -> bool:
    if path.exists() or path.is_symlink():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return True
