"""The asv benchmarks of a list of cases. Lower is better throughout."""

import gc
import json
import math
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from stepbench.catalog.user_code import names_user_code
from stepbench.core.errors import InputError
from stepbench.core.status import KINDS
from stepbench.measure.stepping import Stepper
from stepbench.tracking import Case


def _attributes(**attributes: Any) -> Any:
    def attach(benchmark: Any) -> Any:
        vars(benchmark).update(attributes)
        return benchmark

    return attach


def asv_suite(cases: Iterable[Case], calls: Sequence[str] = KINDS) -> type:
    """The asv benchmarks of some cases, which `stepbench compare` judges too.

    Parameters
    ----------
    cases : iterable of Case
        Each is known by its name, so no two may share one.
    calls : sequence of str
        The kinds of call that asv records, a problem's own and logged ones included. One that is
        not counted, or unknown, shows as n/a. The gate judges every kind, listed or not.

    Returns
    -------
    type
        A class for asv to discover: give it a name in a module of the benchmarks' package.

    Examples
    --------
    >>> Cases = asv_suite([Case("nmf-synthetic", "hals", target=5.0)], calls=["blocks"])
    >>> Cases.params
    (['hals on nmf-synthetic'],)
    """
    cases = list(cases)
    names = [str(case.name) for case in cases]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the case {twice[0]!r} is listed twice")
    by_name = dict(zip(names, cases, strict=True))
    memo = _Memo()
    replays: dict[str, Stepper] = {}
    uses_zoo = any(isinstance(c.solver, str) and not names_user_code(c.solver) for c in cases)
    if "ASV" in os.environ and "discover" not in sys.argv and uses_zoo:
        _preload()

    class Cases:
        #: The gate finds the cases here.
        tracked_cases = by_name
        params = (names,)
        param_names = ("case",)
        # Without a fixed version, any edit to this file would drop the history.
        version = "1"
        timeout = 120
        # A replay can run only once, so each sample needs its own `setup`.
        number = 1
        warmup_time = 0
        repeat = (5, 20, 1.0)

        def setup(self, name: str, *_: str) -> None:
            self.measured = memo.measure(by_name[name])

        @_attributes(unit="iterations")
        def track_iterations(self, name: str) -> float:
            return self.measured["iterations"]

        @_attributes(unit="calls", params=(names, list(calls)), param_names=("case", "kind"))
        def track_calls(self, name: str, kind: str) -> float:
            return self.measured.get(kind) or math.nan  # which asv shows as n/a

        @_attributes(unit="objective")
        def track_accuracy(self, name: str) -> float:
            return self.measured["objective"]

        @_attributes(unit="bytes")
        def track_peak_memory(self, name: str) -> float:
            return self.measured["memory"]

        @_attributes(unit="bytes")
        def track_process_memory(self, name: str) -> float:
            return by_name[name].process_memory()

        @_attributes(setup=lambda name: replays.update({name: by_name[name].replay()}))
        def time_to_target(self, name: str) -> None:
            replays[name].advance(by_name[name].timed_iterations(self.measured))

    if not calls:
        del Cases.track_calls
    return Cases


class _Memo:
    """One measurement for all of a case's benchmarks, which asv runs in a process each.

    Those fork from one server, so they share this nameless file, and it ends with the server.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("a+")  # noqa: SIM115

    def measure(self, case: Case) -> dict[str, float]:
        self._file.seek(0)
        known = dict(map(json.loads, self._file))
        if case.name not in known:
            self._note(case.name, None)  # so that a hang is waited for only once
            known[case.name] = case.lacks() or case.summary()
            self._note(case.name, known[case.name])
        if known[case.name] is None:
            raise RuntimeError("this case failed in an earlier benchmark")
        if isinstance(known[case.name], str):
            raise NotImplementedError(known[case.name])  # which asv takes as a skip
        return known[case.name]

    def _note(self, name: str, result: object) -> None:
        print(json.dumps([name, result]), file=self._file, flush=True)


def _preload() -> None:
    """Pay once, before the forks, for what our own solvers load: most of their running time."""
    import numba
    import scipy.linalg
    import scipy.sparse  # noqa: F401

    numba.njit(lambda: 0)()
    gc.freeze()
