"""Times from different machines must never meet in one number."""

import pandas as pd

from stepbench.reports.metrics import NothingToShow, is_batched


def hosts(runs: pd.DataFrame) -> pd.Series:
    """The machine of each run, by name, and by processor too where two share a name.

    A run that left no trace has no time to pool, so it joins a machine of its neighbours.
    """
    shared = runs.groupby("machine").processor.transform("nunique") > 1
    host = runs.machine.mask(shared, runs.machine + " (" + runs.processor + ")")
    if host.nunique() == 1:
        return host
    timed = host.where(runs.seconds.notna() | is_batched(runs))
    for keys in (["problem", "solver"], ["problem"]):
        usual = timed.sort_values().groupby([runs[key] for key in keys]).transform("first")
        timed = timed.fillna(usual)
    return timed.fillna(host)


def mixes_machines(runs: pd.DataFrame) -> bool:
    """Whether some problem was timed on several."""
    runs = runs[~is_batched(runs)]
    return bool(hosts(runs).groupby(runs.problem).nunique().max() > 1)


def require_one_machine(runs: pd.DataFrame) -> None:
    if mixes_machines(runs):
        raise NothingToShow("this would mix times from several machines; use iterations")
