"""Rank a grid of supervised problems, whose objectives cannot be compared, by held-out score."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import pandas as pd

from stepbench.core.status import SUCCESSES
from stepbench.reports.layout import Number, Table, figures

if TYPE_CHECKING:
    from stepbench.reports.analysis import Analysis

_SETTING = re.compile(r"(?<=[\[,])(?:xi|rank|ridge)=[^,\]]*,?")
_COLUMNS = [
    "problem",
    "solver",
    "setting",
    "rank",
    "f_score",
    "accuracy",
    "fair_f_score",
    "fair_accuracy",
    "folds",
]


def rank_settings(results: Analysis) -> pd.DataFrame:
    """A row per grid over xi, rank or ridge, solver and setting, best first by mean F-score.

    The best of several scores is too high. So the winner's row also has fair scores: for each
    fold, the setting that does best on the other folds, scored on this one. A failed run scores 0.
    """
    runs = results.runs
    if "f_score" not in runs:
        return pd.DataFrame(columns=_COLUMNS)
    scored = runs.problem.isin(runs.problem[runs.f_score.notna()])
    runs = runs[scored & (runs.status != "skipped")]
    scores = runs[["f_score", "accuracy"]].where(runs.status.isin(SUCCESSES)).fillna(0.0)
    scores = scores.assign(
        problem=runs.problem.map(
            lambda name: _SETTING.sub("", name).replace(",]", "]").removesuffix("[]")
        ),
        solver=runs.solver,
        setting=runs.problem.map(
            lambda name: "".join(_SETTING.findall(name)).rstrip(",") or "default"
        ),
        fold=runs.variant,
    )
    rows: list[list[Any]] = []
    for pair, grid in scores.groupby(["problem", "solver"], sort=False):
        # Only folds that every setting has met can compare them.
        by_fold = grid.pivot_table(["f_score", "accuracy"], "fold", "setting").dropna()
        if by_fold.empty or by_fold.f_score.shape[1] < 2:
            continue
        fair = [_fair_score(by_fold, score) for score in ("f_score", "accuracy")]
        means = by_fold.mean()
        for place, setting in enumerate(
            means.f_score.sort_values(ascending=False, kind="stable").index
        ):
            own = [means.f_score[setting], means.accuracy[setting]]
            rows.append(
                [*pair, setting, place + 1, *own, *([None] * 2 if place else fair), len(by_fold)]
            )
    return pd.DataFrame(rows, columns=_COLUMNS).astype(
        {"fair_f_score": float, "fair_accuracy": float}
    )


def _fair_score(by_fold: pd.DataFrame, score: str) -> float | None:
    if len(by_fold) < 2:
        return None
    choices = {fold: by_fold.f_score.drop(fold).mean().idxmax() for fold in by_fold.index}
    return sum(by_fold[score].at[fold, chosen] for fold, chosen in choices.items()) / len(choices)


def selection_tables(results: Analysis) -> list[Table]:
    """A table for each grid of a supervised problem that ran with folds."""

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
