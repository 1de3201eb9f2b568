"""Run a stored study again, in a process that has none of the user's present code."""

import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from stepbench.catalog import names as catalog
from stepbench.core.errors import InputError, explain
from stepbench.results.studies import ARRAYS, OBJECTS, StoredStudy, read_studies
from stepbench.study import runner
from stepbench.study.archiving.archive import PYTHON
from stepbench.study.archiving.arguments import decode, unpickled
from stepbench.study.dependence import run_time_globals
from stepbench.study.reproducing.stage import Stage


class Rerun(NamedTuple):
    #: The ids of the new runs.
    runs: set[str]
    #: The stored name of each problem, by its new one, which may hold the path of a moved file.
    names: dict[str, str]
    #: Why problems or solvers were left out.
    obstacles: list[str]


def rerun(stage: Stage, solvers: set[str], out: Path) -> Rerun:
    """Run into `out` what can be run. Other solvers than these may be left out."""
    study = stage.study
    if study.obstacle:
        raise InputError(f"it could not be kept: {study.obstacle}")
    if study.bytecode not in ("", PYTHON):
        raise InputError(f"it holds functions as objects, which only Python {study.bytecode} loads")
    with tempfile.TemporaryDirectory(prefix="stepbench-") as scratch:
        root, failure = Path(scratch, "files").resolve(), Path(scratch, "failure")
        moved = stage.build(root)
        search_path = [str(stage.below(root, name)) for name in study.search_path]
        order = (stage.kept.absolute(), study, moved, search_path, solvers, out.absolute(), failure)
        # Less the folder that Python puts first, which may hold the user's present code.
        ours = [at for at in sys.path if Path(at).absolute() != Path.cwd()]
        ours += [str(Path(__file__).parents[3])]
        boot = f"import sys; sys.path[:] = {ours!r}; from {__name__} import serve; serve()"
        ended = subprocess.run(
            [sys.executable, "-c", boot],
            input=pickle.dumps(order),
            cwd=stage.below(root, study.working_folder),
            stdout=2,
        )
        said = failure.read_text() if failure.exists() else ""
    if ended.returncode:
        raise InputError(said or f"its process ended with status {ended.returncode}")
    again = read_studies(out)[0]
    is_whole = len(again.problems) == len(study.problems)
    names = again.problems if is_whole else map(_replacing(moved), study.problems)
    return Rerun(set(again.runs), dict(zip(names, study.problems, strict=True)), said.splitlines())


def serve() -> None:
    """The other process."""
    kept, study, moved, search_path, wanted, out, failure = pickle.load(sys.stdin.buffer)
    sys.path[:0] = search_path
    try:
        failure.write_text("\n".join(_run(kept, study, _replacing(moved), wanted, out)))
    except Exception as error:
        failure.write_text(str(error) if isinstance(error, InputError) else explain(error))
        sys.exit(2)


def _run(
    kept: Path, study: StoredStudy, moved: Callable[[str], str], wanted: set[str], out: Path
) -> list[str]:
    """Returns why problems or solvers were left out."""
    file = kept / OBJECTS
    objects = unpickled(file, kept.parents[1] / ARRAYS) if file.exists() else []
    stored = dict(study.arguments)
    run_time_globals.assign(decode(stored.pop("globals", []), objects, str))

    def moved_code(spec: str) -> str:
        """A solver's options are part of its name."""
        location, bracket, options = spec.partition("[")
        return moved(location) + bracket + options if ":" in location else spec

    def usable(items: list[Any], use: Callable[[Any], Any]) -> list[Any]:
        found = []
        for item in items:
            try:
                found.append(use(item))
            except InputError as error:
                obstacles[str(error)] = None
        if not found:
            raise InputError("; ".join(obstacles))
        return found

    obstacles: dict[str, None] = {}
    problems = usable(stored.pop("problems"), lambda it: decode(it, objects, moved))
    solvers = catalog.solvers(
        usable(stored.pop("solvers"), lambda it: decode(it, objects, moved_code))
    )
    arguments = {key: decode(value, objects, moved) for key, value in stored.items()}
    if not arguments["tune"]:  # where the largest grid sets the trials of all
        solvers = [solver for solver in solvers if solver.name in wanted] or solvers
    run = partial(
        runner.run, solvers=solvers, **arguments, out=out, force=True, command=study.command
    )
    try:
        run(problems=problems)
    except InputError:
        # Only now, since it builds each problem once more.
        built = usable(problems, lambda it: catalog.problems([it]) and it)
        if len(built) == len(problems):
            raise
        run(problems=built)
    return list(obstacles)


def _replacing(paths: dict[str, str]) -> Callable[[str], str]:
    if not paths:
        return str
    longest_first = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w./~-])(?:{longest_first})(?![\w./-])")
    return lambda text: pattern.sub(lambda found: paths[found[0]], text)
