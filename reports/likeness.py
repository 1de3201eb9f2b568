"""Only like is ranked with like: the terms on which runs met a problem."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from stepbench.reports.metrics import NothingToShow, is_batched
from stepbench.reports.wording import counted, listing

#: A run's value of each term, in words.
_BUDGET: dict[str, Callable[[Any], str]] = {
    "asked": lambda n: f"with {'no iteration limit' if math.isnan(n) else _iterations(int(n))}",
    "budget_seconds": lambda s: "with no time limit" if math.isnan(s) else f"within {s:g} s",
    "tolerance": "to tolerance {:g}".format,
    "start": lambda digest: f"from start {digest[:6]}" if digest else "from the default start",
}
_CLOCK: dict[str, Callable[[Any], str]] = {
    "host": "on {}".format,
    "jobs": lambda n: f"with {counted(int(n), 'job')}" if n else "in a cluster",
    "threads": lambda n: f"with {counted(int(n), 'thread')}",
    "backend": "on {}".format,
    "dtype": "in {}".format,
}
# The columns from which those follow.
_SETTINGS = {*_BUDGET, *_CLOCK, "asked_iterations", "default_budget", "machine", "processor"}
# Folders are set side by side in order to compare these.
_ON_PURPOSE = ("backend", "dtype")
_DEFAULT = -1


def _iterations(number: int) -> str:
    return "the default budget" if number == _DEFAULT else counted(number, "iteration")


def hosts(runs: pd.DataFrame) -> pd.Series:
    """The machine of each run, by name, and by processor too where two share a name.

    A run that left no trace has no time to pool, so it joins a machine of its neighbours.
    """
    if runs.processor.nunique() == runs.machine.nunique() == 1:
        return runs.machine  # the usual case, and far quicker
    shared = runs.groupby("machine").processor.transform("nunique") > 1
    host = runs.machine.mask(shared, runs.machine + " (" + runs.processor + ")")
    timed = host.where(runs.iterations.notna())
    for keys in (["problem", "solver"], ["problem"]):
        usual = timed.sort_values().groupby([runs[key] for key in keys]).transform("first")
        timed = timed.fillna(usual)
    return timed.fillna(host)


def terms(runs: pd.DataFrame, timed: bool) -> pd.Series:
    """What sets each run apart from others on its problem, in words; empty if all are alike.

    Budget and start always matter. What affects the clock does for times, and under a time limit.
    """
    if all(runs[name].nunique(dropna=False) == 1 for name in _SETTINGS if name in runs):
        return pd.Series("", runs.index)  # the usual case, and far quicker
    folder = runs.get("folder", "")
    runs = runs.assign(
        asked=_asked(runs), host=hosts(runs), jobs=runs.jobs.fillna(1), folder=folder
    )
    runs["start"] = runs.start.fillna("")
    groups = runs.groupby(["problem", "folder", *_BUDGET, *_CLOCK], dropna=False)
    if groups.ngroups == runs.problem.nunique():
        return pd.Series("", runs.index)
    distinct = groups.size().reset_index()
    on_clock = timed | distinct.budget_seconds.notna().groupby(distinct.problem).transform("any")
    words = pd.Series("", distinct.index)
    for term, wording in (_BUDGET | _CLOCK).items():
        within = ["problem", "folder"] if term in _ON_PURPOSE else ["problem"]
        values = distinct.groupby(within)[term].transform("nunique", dropna=False)
        differs = (values > 1).groupby(distinct.problem).transform("any")
        if (differs := differs & (term in _BUDGET or on_clock)).any():
            words[differs] += ", " + distinct[term][differs].map(wording)
    return words.str.removeprefix(", ").take(groups.ngroup()).set_axis(runs.index)


def _asked(runs: pd.DataFrame) -> pd.Series:
    """The iterations asked for. A default that is one number for all solvers counts as that."""
    given = runs.budget_iterations.where(runs.default_budget & runs.iterations.notna())
    limits = given.groupby(runs.problem)
    default = limits.transform("first").where(limits.transform("nunique") == 1, _DEFAULT)
    return runs.asked_iterations.mask(runs.default_budget, default)


def require_alike(runs: pd.DataFrame, timed: bool) -> None:
    found = terms(runs[~is_batched(runs)] if timed else runs, timed)
    if len(unlike := found[found != ""]):
        raise NothingToShow(
            f"this would mix runs from several machines or settings ({listing(unlike, '; ')}); "
            "choose solvers that ran alike" + ", or a count such as iterations" * timed
        )
