"""Count a solver's work from outside: it sees the problem only through what that declares."""

import math
from collections.abc import Callable, Iterable, Mapping
from types import MethodType
from typing import Any

from stepbench.core.errors import MissingOperation
from stepbench.core.points import Array, seal
from stepbench.core.visits import Visits
from stepbench.protocols.operations import Operation, Operations, declared_by, defines
from stepbench.protocols.problem import ONLY_PROX, Problem

# Bounds the memory of a batch, and how far a run can overshoot a budget in seconds.
MOST_VISITS = 2**14


class Work:
    """The calls that one run has made so far."""

    def __init__(self, kinds: Iterable[str]) -> None:
        self.calls: dict[str, Any] = dict.fromkeys(kinds, 0)
        #: The kinds of which the solver may have done more, unseen.
        self.unknown: set[str] = set()
        #: The attributes that it read and that nothing declares, in order.
        self.undeclared: list[str] = []
        #: The count of visits at the next checkpoint, which a batch of them must not pass.
        self.horizon = 0
        #: How many visits the solver drew last, at once.
        self.batch = 0

    def counts(self) -> dict[str, float]:
        return {k: math.nan if k in self.unknown else float(n) for k, n in self.calls.items()}

    def why_unknown(self) -> str:
        """Empty if the solver took the data, which it does knowingly."""
        if not self.undeclared or {"data", "labels"} & {*self.undeclared}:
            return ""
        return f"counts are unknown: it read `{self.undeclared[0]}`, which is not declared"

    def doubt(self, problem: Problem, view: "View") -> str:
        """Whether a solver that declares no needs shows no sign of knowing the nonsmooth part."""
        calls = self.calls
        slopes = calls["gradients"] + calls["component_gradients"] + calls["block_gradients"]
        knows = {"prox", "l1", "nonsmooth"} & vars(view).keys() or calls["block_projections"]
        if problem.nonsmooth and slopes and not knows and not self.unknown:
            return "it never called `prox`, and gradients leave the nonsmooth part out"
        return ""

    def drawing(self, stream: Visits) -> dict[str, Callable[[], Any]]:
        """The operations `visit` and `visits` on this stream."""
        calls = self.calls

        def visit() -> int:
            calls["visits"] += 1
            self.batch = 1
            return int(stream.take(1)[0])

        def visits() -> Array:
            taken = stream.take(min(max(1, self.horizon - calls["visits"]), MOST_VISITS))
            calls["visits"] += len(taken)
            self.batch = len(taken)
            return taken

        return {"visit": visit, "visits": visits}


class View:
    """A problem, or a part of one, as a solver sees it."""

    def __init__(self, fetch: Callable[[str], Any], offers: Callable[[str], bool]) -> None:
        self._fetch, self.offers = fetch, offers

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_":
            raise AttributeError(name)
        value = vars(self)[name] = self._fetch(name)
        return value

    def __repr__(self) -> str:
        return f"<view of {getattr(self, 'name', 'a block')}>"


def lacks(problem: Problem, name: str) -> MissingOperation:
    """Why a solver cannot have that operation."""
    if name in (reasons := problem.withheld()) and defines(problem, name):
        return MissingOperation(f"needs `{name}`, but {problem.name} {reasons[name]}")
    if declared_by(type(problem)).get(name, Operation()).hidden:
        return MissingOperation(f"needs `{name}`, which {problem.name} hides from solvers")
    return MissingOperation(f"needs `{name}`, which {problem.name} does not offer")


class Guard:
    """Hands out the operations of a run's `private` copy of the problem, and counts their use.

    `supplied` are the run's own operations. With `seals`, each point that is passed is sealed.
    """

    def __init__(
        self,
        problem: Problem,
        private: Problem,
        work: Work,
        supplied: Mapping[str, Any],
        seals: bool,
    ) -> None:
        self._problem, self._private, self._work = problem, private, work
        self._offered, self._supplied, self._seals = problem.offered, supplied, seals

    def view(self) -> Any:
        return View(lambda name: self._fetch(name), self._offered.__contains__)

    def _fetch(self, name: str) -> Any:
        if name in self._offered:
            value = self._supplied.get(name) or getattr(self._private, name)
            return self._guarded(self._private, value, self._offered[name])
        if name in declared_by(type(self._problem)):
            raise lacks(self._problem, name)
        return self._undeclared(self._private, name)

    def _undeclared(self, subject: Any, name: str) -> Any:
        value = getattr(subject, name)
        self._work.unknown.update(self._work.calls)
        if name not in self._work.undeclared:
            self._work.undeclared.append(name)
        return value

    def _part(self, part: Any, standard: Operations) -> View:
        kind: type = type(part)
        own = declared_by(kind)
        withheld = ("project", "bounds") if self._problem.nonsmooth else ()

        def offers(name: str) -> bool:
            operation = None if name in withheld else own.get(name) or standard.get(name)
            return operation is not None and not operation.hidden and defines(part, name)

        def fetch(name: str) -> Any:
            if (operation := own.get(name) or standard.get(name)) is None:
                return self._undeclared(part, name)
            if name in withheld:
                raise MissingOperation(
                    f"needs a block's `{name}`, but {self._problem.name} {ONLY_PROX}"
                )
            if not offers(name):
                owner = f"{self._problem.name}'s {type(part).__name__}"
                raise MissingOperation(f"needs `{name}`, which {owner} does not offer")
            return self._guarded(part, getattr(part, name), operation)

        return View(fetch, offers)

    def _guarded(self, owner: Any, value: Any, operation: Operation) -> Any:
        calls, costs, parts = self._work.calls, operation.counts.items(), operation.parts
        self._work.unknown.update(operation.obscures)
        if not (costs or isinstance(value, MethodType)):  # a method would lead to its bare owner
            return value if parts is None else self._part(value, parts)
        if not callable(value) or not operation.counts.keys() <= calls.keys():
            raise TypeError(
                f"{type(owner).__name__} can count only methods, as kinds that its problem counts"
            )

        def call(*arguments: Any, **keywords: Any) -> Any:
            for kind, cost in costs:
                calls[kind] += cost(owner, *arguments, **keywords) if callable(cost) else cost
            if self._seals and arguments:
                seal(arguments[0])
            answer = value(*arguments, **keywords)
            return answer if parts is None else self._part(answer, parts)

        return call
