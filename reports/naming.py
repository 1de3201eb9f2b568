"""An author's names for solvers, problems and metrics, and their order."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from typing import Any, TypeVar

from stepbench.core.errors import InputError, unknown_name
from stepbench.reports.metrics import METRICS
from stepbench.reports.wording import natural_order
from stepbench.results.runs import Runs, as_listed

_T = TypeVar("_T")
_Runs = TypeVar("_Runs", bound=Runs)
_NAMED = ("solver", "problem", "solver_label", "problem_label", "method")
HEADINGS = ("solver", "problem", "reached", "notes")


class Naming:
    """A name that the results lack is no error, so that one list can serve several studies."""

    def __init__(
        self, results: Runs, labels: Mapping[Any, str] | None = None, order: Iterable[Any] = ()
    ) -> None:
        self._results = results
        self._names = natural_order([*results.runs.solver.unique(), *results.runs.problem.unique()])
        self._plain = {*results.runs.solver_label.unique(), *results.runs.problem_label.unique()}
        whole = results.whole.runs
        self._known = {name for column in _NAMED for name in whole[column].dropna().unique()}
        self.labels = self.keyed("labels", labels)
        if not all(isinstance(label, str) for label in self.labels.values()):
            raise InputError('labels maps names to texts, as in {"hals": "HALS"}')
        self.order = [self._spelling(it) for it in ([order] if isinstance(order, str) else order)]
        for name in set(self.order) - (known := self._known):
            if get_close_matches(name, known, cutoff=0.75) or known & set(name.split(",")):
                warnings.warn(f"order: {unknown_name('name', name, known)}", stacklevel=4)

    def keyed(self, option: str, given: Mapping[Any, _T] | None) -> dict[str, _T]:
        """The entries under the names that results use, with a warning for each that they lack."""
        if not isinstance(given := given or {}, Mapping):
            raise InputError(f"{option} is a dict whose keys are names, and not {given!r}")
        results = self._results
        found = {self._spelling(name): value for name, value in given.items()}
        known = {*self._known, *METRICS, *results.kinds, *results.declared.columns, *HEADINGS}
        for name in found.keys() - known:
            warnings.warn(f"{option}: {unknown_name('name', name, known)}", stacklevel=5)
        return found

    def label(self, name: str) -> str:
        """What follows a name, as in `hals (float32)`, follows its label."""
        key = self._key(name, self.labels)
        return name if key is None else self.labels[key] + name.removeprefix(key)

    def find(self, name: str, entries: Mapping[str, _T]) -> _T | None:
        """The entry for a name, or for the solver or problem that it is a setting of."""
        return entries.get(self._key(name, entries) or "")

    @cached_property
    def places(self) -> dict[str, int]:
        """By label, the place of each problem and solver that is in `order`."""
        ordered = (
            name for name in self.sorted(self._names) if self._key(name, dict.fromkeys(self.order))
        )
        return {self.label(name): at for at, name in enumerate(ordered)}

    def renamed(self, results: _Runs) -> _Runs:
        """The results with labels for names."""
        for column in ("problem", "solver"):
            self.require_distinct(results, column)
        labels = {name: self.label(name) for name in self._names}
        return results._renamed(labels) if self.labels else results

    def require_distinct(self, results: Runs, column: str) -> None:
        shown = Counter(map(self.label, results.runs[column].unique()))
        for label in (label for label, count in shown.items() if count > 1):
            raise InputError(f"two {column}s would both be called {label!r}")

    def labelled_order(self) -> list[str]:
        return [self.label(name) for name in self.order]

    def sorted(self, names: Iterable[str]) -> list[str]:
        """Those in `order` first. The rest stay as they come."""
        places = {name: at for at, name in enumerate(dict.fromkeys(self.order))}
        return sorted(
            names, key=lambda name: places.get(self._key(name, places) or "", len(places))
        )

    def _spelling(self, thing: Any) -> str:
        name = str(getattr(thing, "name", getattr(thing, "__name__", thing)))
        with suppress(InputError):  # it is no spec
            first, *others = [name] if name in self._known else as_listed(name)
            return name if others else str(first)  # a grid is no one's name
        return name

    def _key(self, name: str, keys: Mapping[str, Any]) -> str | None:
        if name in keys:
            return name
        stems = (key for key in keys if name.startswith(f"{key} ") and key not in HEADINGS)
        return None if name in self._plain else max(stems, key=len, default=None)
