"""Rank a grid of problems, whose objectives cannot be compared, by held-out score."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from stepbench.core.specs import format_spec, format_value
from stepbench.core.status import SUCCESSES, Status
from stepbench.reports.analysis import Analysis
from stepbench.reports.layout import Number, Table, figures
from stepbench.reports.statistics import mean_rows

_SETTINGS = {"xi", "rank", "ridge", "l1", "l2"}
_SCORES = ["f_score", "accuracy", "fair_f_score", "fair_accuracy"]
_COLUMNS = ["problem", "solver", "setting", "rank", *_SCORES, "folds"]


def rank_settings(results: Analysis) -> pd.DataFrame:
    """A row per grid over xi, rank or ridge, solver and setting, best first by mean F-score.

    Solvers go by their fair F-score.
    The best of several scores is too high. So the winner's row also has fair scores: for each
    fold, the setting that does best on the other folds, scored on this one. A failed run scores 0.
    """
    runs = results.runs
    if "f_score" not in runs:
        return pd.DataFrame(columns=_COLUMNS)
    runs = _scored(runs, "f_score")
    scores = runs[["f_score", "accuracy"]].where(runs.status.isin(SUCCESSES)).fillna(-math.inf)
    scores = scores.join(_grids(runs)).assign(solver=runs.solver, fold=runs.variant)
    rows: list[list[Any]] = []
    for pair, grid in scores.groupby(["problem", "solver"], sort=False):
        # Only folds that every setting has met can compare them.
        by_fold = grid.pivot_table(["f_score", "accuracy"], "fold", "setting", "median").dropna()
        if by_fold.empty or by_fold.f_score.shape[1] < 2:
            continue
        fair, means = _fair_scores(by_fold), _means(by_fold)
        for place, setting in enumerate(
            means.f_score.sort_values(ascending=False, kind="stable").index
        ):
            own = [means.f_score[setting], means.accuracy[setting]]
            rows.append(
                [*pair, setting, place + 1, *own, *([None] * 2 if place else fair), len(by_fold)]
            )
    found = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_SCORES, float))
    best = (
        found.fair_f_score.fillna(found.f_score)
        .groupby([found.problem, found.solver])
        .transform("first")
    )
    return found.iloc[np.lexsort((-best, pd.factorize(found.problem)[0]))].reset_index(drop=True)


def _scored(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    """The runs on problems that have this score, failed ones too."""
    has_it = runs.problem.isin(runs.problem[runs[score].notna()].unique())
    return runs[has_it & (runs.status != Status.SKIPPED)]


def _grids(runs: pd.DataFrame) -> pd.DataFrame:
    split = {run.problem: _split(run) for run in runs.drop_duplicates("problem").itertuples()}
    return pd.DataFrame(split, ["problem", "setting"]).T.loc[runs.problem].set_axis(runs.index)


def _split(run: Any) -> tuple[str, str]:
    """The name of a problem's grid, and its setting there."""
    options = json.loads(run.problem_options)
    setting = [
        f"{key}={format_value(options.pop(key))}" for key in sorted(_SETTINGS & options.keys())
    ]
    return format_spec(run.family, options), ",".join(setting) or "default"


def _fair_scores(by_fold: pd.DataFrame) -> list[float | None]:
    """The F-score and the accuracy, with each fold scoring the setting that the others chose."""
    if len(by_fold) < 2:
        return [None, None]
    choices = {fold: _means(by_fold.f_score.drop(fold)).idxmax() for fold in by_fold.index}
    chosen = {
        score: [by_fold[score].at[pair] for pair in choices.items()]
        for score in ("f_score", "accuracy")
    }
    return list(_means(pd.DataFrame(chosen)))


def _means(scores: pd.DataFrame) -> pd.Series:
    """Of each column of folds, where a failure is minus infinity."""
    column = np.tile(np.arange(scores.shape[1]), len(scores))
    losses = mean_rows(-scores.to_numpy().ravel(), column)[0]
    return pd.Series(0.0 - losses, scores.columns)  # since -0.0 would show its sign


def selection_tables(results: Analysis) -> list[Table]:
    """A table for each grid that ran with folds, or with a holdout."""
    return [*_by_folds(results), *_by_holdout(results.runs)]


def _by_holdout(runs: pd.DataFrame) -> Iterator[Table]:
    if "holdout_error" not in runs:
        return
    runs = _scored(runs, "holdout_error")
    errors = runs.holdout_error.where(runs.status.isin(SUCCESSES)).fillna(math.inf)
    named = _grids(runs).assign(solver=runs.solver, name=runs.problem, error=errors)
    for problem, grid in named.groupby("problem", sort=False):
        # One setting under two names is two data sets, or two versions.
        if not 1 < grid.setting.nunique() == grid.name.nunique():
            continue
        medians = grid.groupby(["solver", "setting"]).error.median().sort_values(kind="stable")
        rows: list[list[str | Number]] = [
            [*pair, Number(figures(error), error, bold=error == medians.iloc[0])]
            for pair, error in medians[medians < math.inf].items()
        ]
        caption = f"Settings of {problem}, by median error on the held-out entries."
        yield Table(caption, ["solver", "setting", "holdout error"], rows, "Bold: the least.")


def _by_folds(results: Analysis) -> list[Table]:
    def score(value: float) -> Number:
        return Number("") if pd.isna(value) else Number(figures(value), -value)

    header = ["solver", "setting", "F-score", "accuracy", "fair F-score", "fair accuracy"]
    note = (
        "The best of several scores is too high. Report the fair ones: each fold scores the "
        "setting that the other folds chose."
    )
    return [
        Table(
            f"Settings of {problem}, by mean held-out score over {grid.folds.min()} folds.",
            header,
            [[row.solver, row.setting, *map(score, row[5:9])] for row in grid.itertuples()],
            note,
        )
        for problem, grid in rank_settings(results).groupby("problem", sort=False)
    ]
