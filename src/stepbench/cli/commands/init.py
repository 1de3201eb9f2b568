from pathlib import Path
from typing import Annotated

from typer import Option

from stepbench.core.errors import InputError


def command(
    solver: Annotated[
        str | None,
        Option(metavar="MODULE:FUNCTION", help="Or FILE.py:FUNCTION.  [default: a new example]"),
    ] = None,
    problem: Annotated[str, Option(metavar="SPEC", help="What it solves.")] = "nmf-synthetic",
    stepbench_from: Annotated[
        str | None,
        Option(metavar="URL", help="Where asv gets stepbench.  [default: where you got it]"),
    ] = None,
) -> None:
    """Set up asv, the gate and a workflow for your solver, overwriting nothing."""
    from stepbench.gate import scaffold
    from stepbench.gate.origin import stepbench_url
    from stepbench.gate.repository import Repository

    repository = Repository(Path.cwd())
    if listing := scaffold.existing_suite(repository.root):
        print(f"This repository is set up already, and {listing} lists its cases.")
        if solver:
            line = scaffold.case_line(repository.root, problem, solver)
            print(f"For this one, add the line:\n\n    {line},")
        return
    url = stepbench_url(stepbench_from)
    for name, text in scaffold.plan(repository, problem, solver, url).items():
        print("wrote" if _create(repository.root / name, text) else "kept ", name)
    print("\nCommit these. After your next commit, run: stepbench compare HEAD~1")
    if "file:" in url:
        print(f"asv installs stepbench from {url}")
        print(
            "GitHub cannot reach that: for the workflow, put a git URL in the new requirements.txt."
        )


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
