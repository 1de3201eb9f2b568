"""The user's code as one study meets it: its digests, and workers that hold it likewise."""

import importlib
import json
import pickle
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields, replace
from functools import partial
from typing import Any

from stepbench.core import pickling
from stepbench.core.errors import InputError
from stepbench.core.fingerprints import code_fingerprint, value_fingerprint
from stepbench.core.points import as_point
from stepbench.core.solvers import Solver
from stepbench.measure.own_columns import Metrics, check_metrics
from stepbench.measure.stepping import random_stream
from stepbench.measure.user_state import UserState
from stepbench.protocols.problem import Problem
from stepbench.results.record import Record
from stepbench.study.dependence import run_time_globals, watch
from stepbench.study.dependence.dependencies import ABSENT, Dependency, Kind
from stepbench.study.dependence.reach import Place, Reach
from stepbench.study.workers.pools import Answers, Pool, Task
from stepbench.study.workers.variables import Variables
from stepbench.study.workers.worker import WorkerFailed


class Sources:
    """A pool that wraps another. Its `problems` are copies, with fingerprints taken now."""

    def __init__(
        self, pool: Pool, problems: list[Problem], solvers: list[Solver], metrics: Metrics
    ) -> None:
        importlib.invalidate_caches()
        self._pool, self._caches = pool, frozenset[str]()
        self.problems = [problem.changed() for problem in problems]
        self._of_problem = {p.name: Reach(p.changed(name="", options=())) for p in self.problems}
        self._of_solver: dict[Any, tuple[Solver, Reach]] = {}
        self._versions: dict[Any, str] = {}
        reaches = [*self._of_problem.values(), *(self._code(solver)[1] for solver in solvers)]
        self._of_metric = {name: Reach(function) for name, function in metrics.items()}
        reaches += self._of_metric.values()
        self._is_foreign = any(reach.is_foreign for reach in reaches)
        self._modules = frozenset(name for reach in reaches for name in reach.sources)
        read = [reach.variables() for reach in reaches if reach.is_foreign]
        self._variables = [(variables, variables.current()) for variables in read]
        self.assigned = pickle.dumps([])
        values = {place: value for reach in reaches for place, value in reach.values.items()}
        self._changed = run_time_globals.changed(values, self._fresh_digests)
        self.assigned = pickling.dumps([(tuple(at), values[at]) for at in self._changed])
        # Taken now, so that they describe what runs, and what cannot run is refused first.
        for solver in solvers:
            self.version(solver)
        fingerprints = [_leaving_no_state(p, lambda p: p.fingerprint) for p in self.problems]
        for problem in self.problems if metrics else ():
            _leaving_no_state(problem, partial(_try_metrics, metrics), tuple(metrics.values()))
        digests = {name: code_fingerprint(it, libraries=False) for name, it in metrics.items()}
        #: JSON: a digest of each metric.
        self.metrics = json.dumps(
            {name: self._digest(it, self._of_metric[name], []) for name, it in digests.items()}
        )
        self.instances = {problem.name: _instance(problem) for problem in self.problems}
        opened = self._opened_by_problems()
        for at, problem in enumerate(self.problems):
            reach = self._of_problem[problem.name]
            vars(problem)["fingerprint"] = self._digest(fingerprints[at], reach, opened.get(at, []))

    def version(self, solver: Solver) -> str:
        """A digest of its code. Plain options are left out: with others, it is the same code."""
        code, reach = self._code(solver)
        if code not in self._versions:
            try:
                self._versions[code] = self._digest(code.fingerprint, reach, [])
            except InputError as error:
                raise InputError(f"solver {solver.name}: {error}") from None
        return self._versions[code]

    def learn_from(self, stored: Iterable[str | None]) -> None:
        """Take the caches that stored runs name in their `dependencies`: they are still full."""
        used = [Dependency.parse(name) for text in stored for name in json.loads(text or "{}")]
        self._caches |= {name for kind, name in used if kind == Kind.CACHE}

    def watched(self, work: Any, problem: Problem, solvers: Collection[Solver]) -> Any:
        """The work, made to report what it depends on, unless all its code is ours."""
        reaches = {self._of_problem[problem.name], *(self._code(solver)[1] for solver in solvers)}
        reaches |= set(self._of_metric.values() if solvers else ())
        if not (reaches := {reach for reach in reaches if reach.is_foreign}):
            return work
        modules = frozenset(name for reach in reaches for name in reach.sources)
        is_dynamic = any(reach.is_dynamic for reach in reaches)
        unrelated = frozenset() if is_dynamic else self._modules - modules
        named = frozenset(file for reach in reaches for file in reach.files)
        return watch.Watched(work, modules, unrelated, named, self._caches)

    def map(self, tasks: Iterable[Task], meanwhile: Callable[[], object]) -> Answers:
        return self._pool.map(self._prepared(tasks) if self._is_foreign else tasks, meanwhile)

    def close(self) -> None:
        self._pool.close()

    def _prepared(self, tasks: Iterable[Task]) -> Iterable[Task]:
        """A worker loads a problem before any job, so the globals travel with it."""
        last, packed = None, b""
        for task in tasks:
            if task.problem is not last:
                last = task.problem
                packed = pickle.dumps(_OnLoad(_load_problem, self._variables, self.assigned, last))
            yield task._replace(problem=packed)

    def _code(self, solver: Solver) -> tuple[Solver, Reach]:
        """What the points of a grid share."""
        options = {key: value for key, value in solver.options.items() if not _is_plain(value)}
        # A text may name a file or a module.
        texts = sorted(value for value in solver.options.values() if isinstance(value, str))
        ids = [id(solver.function), *map(id, options.values())]
        key = (solver.is_black_box, solver.in_epochs, *ids, *options, *texts)
        if key not in self._of_solver:
            code = replace(solver, options=options)
            self._of_solver[key] = code, Reach((solver.function, options, texts))
        return self._of_solver[key]

    def _digest(self, fingerprint: str, reach: Reach, files: list[str]) -> str:
        changed = sorted(item for item in self._changed.items() if item[0] in reach.values)
        state = [changed, reach.environment() if reach.is_foreign else {}, files]
        return value_fingerprint([fingerprint, json.dumps(state)]) if any(state) else fingerprint

    def _fresh_digests(self, places: list[Place]) -> dict[Place, str]:
        # Done while the job loads, since imports do not count towards a run's timeout.
        job = _OnLoad(partial, _first, _OnLoad(run_time_globals.fresh_digests, places))
        ((_, answer),) = self.map([Task(0, pickle.dumps(job), pickle.dumps(None))], _nothing)
        return {} if isinstance(answer, WorkerFailed) else answer

    def _opened_by_problems(self) -> dict[int, list[str]]:
        """Per problem, the digests of the files that judging a point reads: they are part of it."""
        tasks = (
            Task(at, pickling.dumps(self.watched(_judge_start, p, [])), pickling.dumps(p))
            for at, p in enumerate(self.problems)
            if self._of_problem[p.name].is_foreign
        )
        opened = {}
        for at, answer in self.map(tasks, _nothing):
            found = (
                {} if isinstance(answer, WorkerFailed) else json.loads(answer[0]["dependencies"])
            )
            opened[at] = sorted(
                digest
                for name, digest in found.items()
                if Dependency.parse(name).kind not in (Kind.MODULE, Kind.PACKAGE)
                and digest != ABSENT
            )
        return opened


class _OnLoad:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _instance(problem: Problem) -> str:
    """A name says that a problem is still the same one. With none, only its data can."""
    if problem.name != Problem.name:
        return ""
    own = {field.name for field in fields(problem)} - {field.name for field in fields(Problem)}
    data = {name: value for name in sorted(own) if not callable(value := getattr(problem, name))}
    return value_fingerprint([type(problem).__name__, data])


def _load_problem(
    environment: list[tuple[Variables, dict[str, str]]], assigned: bytes, problem: bytes
) -> Any:
    for variables, values in environment:
        variables.adopt(values)
    watch.install()
    run_time_globals.assign(pickle.loads(assigned))
    return pickle.loads(problem)


def _judge_start(problem: Problem) -> list[Record]:
    _leaving_no_state(problem.changed(), lambda p: p.verdict(p.start(random_stream(0, "start"))))
    return [{}]


def _try_metrics(metrics: Metrics, problem: Problem) -> None:
    own = problem.changed().for_seed(0)
    check_metrics(metrics, own, as_point(own.start(random_stream(0, "start"))))


def _leaving_no_state(problem: Problem, use: Callable[[Problem], Any], code: Any = None) -> Any:
    """A cache or a counter that the objective fills would pass for a global that was set."""
    state = UserState(code, problem)
    try:
        return use(problem)
    finally:
        state.restore()


def _is_plain(option: Any) -> bool:
    """Whether a spec writes it out in full."""
    items = option if isinstance(option, tuple) else [option]
    return option is None or all(isinstance(item, int | float | str) for item in items)


def _first(value: Any, _: Any) -> Any:
    return value


def _nothing() -> None:
    pass
