"""Name runs by the settings in which they differ, so that no view pools them."""

import json

import pandas as pd

from stepbench.core.specs import format_value
from stepbench.results.record import SETTINGS


def with_settings(runs: pd.DataFrame) -> pd.DataFrame:
    """Add `setting`: what tells a run from others on its problem; empty if all are alike.

    A solver that has several settings on a problem, or several options under one label, gets what
    differs between them in its name.
    """
    pair = [runs.problem, runs.solver]
    words = _words(runs)
    own = _differing(pd.concat([_options(runs), words], axis=1), pair)
    return runs.assign(
        solver=runs.solver.mask(own != "", runs.solver + " (" + own + ")"),
        setting=_differing(words, [runs.problem]),
    )


def _words(runs: pd.DataFrame) -> pd.DataFrame:
    """Each setting that varies, as text; missing where a run did not record it."""
    runs = runs[list(SETTINGS)].assign(tuned=runs.tuned != "", problem=runs.problem)
    runs = runs.assign(default_budget=runs.default_budget.eq(True))
    if runs[list(SETTINGS)].nunique(dropna=False).max() <= 1:
        return pd.DataFrame(index=runs.index)
    shared = runs.groupby("machine").processor.transform("nunique") > 1
    host = runs.machine.mask(shared, runs.machine + ": " + runs.processor)
    # Format 1 does not say which runs came from a cluster.
    spread = host.where(runs.jobs.isna()).groupby(runs.problem).transform("nunique") > 1
    on_cluster = (runs.jobs == 0) | (runs.jobs.isna() & spread)
    iterations = _assigned("iterations", runs.asked_iterations).fillna("")
    words = {
        "iterations": iterations.mask(runs.default_budget, "default " + iterations),
        "seconds": _assigned("seconds", runs.budget_seconds).fillna(""),
        "tolerance": _assigned("tolerance", runs.tolerance),
        "tuned": runs.tuned.map({True: "tuned", False: "untuned"}),
        "start": ("start " + runs.start.fillna("").str[:6]).replace("start ", "default start"),
        "backend": runs.backend,
        "dtype": runs.dtype,
        "threads": _assigned("threads", runs.threads),
        "jobs": _assigned("jobs", runs.jobs.where(~on_cluster)),
        "machine": ("on " + host).mask(on_cluster, "on a cluster"),
    }
    return pd.DataFrame(words)


def _assigned(name: str, values: pd.Series) -> pd.Series:
    texts = {value: f"{name}={format_value(value)}" for value in values.dropna().unique()}
    return values.map(texts).astype(object)


def _options(runs: pd.DataFrame) -> pd.DataFrame:
    """Each option as text, for the solvers whose name stands for several sets of them."""
    pairs = runs.groupby(["problem", "solver"]).solver_options
    varied = runs.solver_options[pairs.transform("nunique") > 1]
    rows = [
        {f"option {key}": f"{key}={format_value(value)}" for key, value in json.loads(text).items()}
        for text in varied
    ]
    return pd.DataFrame(rows, varied.index).reindex(runs.index).fillna("")


def _differing(words: pd.DataFrame, groups: list[pd.Series]) -> pd.Series:
    """Per run, its words in the columns that vary within its group."""
    text = pd.Series("", words.index)
    for name in words:
        word = words[name].where(words[name].groupby(groups).transform("nunique") > 1).fillna("")
        text = text.mask(word != "", text + ", " + word.astype(str))
    return text.str.removeprefix(", ")
