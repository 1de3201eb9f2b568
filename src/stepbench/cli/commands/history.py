from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stepbench.cli import gate_options as shared
from stepbench.core.errors import InputError


def command(
    span: Annotated[str, Argument(metavar="RANGE", help="Such as v1.0..main, or HEAD~20..HEAD.")],
    bench: shared.Bench = None,
    deterministic: shared.Deterministic = False,
    bisect: Annotated[
        bool, Option("--bisect", help="Look only into stretches whose ends differ.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write history.html, .md and .json there.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Keep what --out holds, if the cases are the same.")
    ] = False,
) -> None:
    """Name the commits at which each case's counts, accuracy, memory or time changed."""
    from stepbench.gate import history as measuring
    from stepbench.gate.history_views import markdown, page, series_of
    from stepbench.gate.probes import Failed
    from stepbench.gate.repository import Repository
    from stepbench.gate.workbench import Workbench

    def save(history: measuring.History) -> None:
        shared.write(out, {"history.json": measuring.encode(history)})

    if resume and not out:
        raise InputError("--resume needs the folder of the earlier run, as --out")
    selection = shared.selection(bench, deterministic)
    with shared.own_failures_as_errors():
        repository = Repository(Path.cwd())
        commits, workbench = (
            repository.line(span),
            Workbench(repository, selection, shared.progress),
        )
        earlier = measuring.read(out / "history.json") if out and resume else None
        shared.write(out, {"history.md": "", "history.html": ""})  # earlier ones must not remain
        try:
            history = measuring.Historian(workbench, commits, earlier, save).run(bisect)
        except Failed as failure:
            raise InputError(f"nothing was measured: {failure}\n{failure.detail}".strip()) from None
        print(text := markdown(history), end="")
        if out:
            save(history)
            shared.write(out, {"history.md": text, "history.html": page(history)})
    if not series_of(history) and not any(step.changes for step in history.steps):
        raise InputError("nothing was compared: no case runs on two of these commits")
