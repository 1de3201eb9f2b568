"""Measured runs, as DataFrames."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stepbench.errors import InputError, unknown_name
from stepbench.points import Point
from stepbench.referee import FEASIBLE
from stepbench.saved_points import unpack_point
from stepbench.store import point_reader, read_folder

KEY = ["problem", "solver", "seed"]
SUCCESSES = ("converged", "budget")
_PROVENANCE = ["machine", "processor", "backend", "threads", "commit", "dirty", "versions"]
_LEADING = [*KEY, "status", "message", "iterations", "seconds", "objective", "stationarity"]


class Results:
    """What `stepbench.run` and `stepbench.load` return."""

    def __init__(self, table: pa.Table, read_point: Callable[[str], bytes]) -> None:
        self._table = table
        self._read_point = read_point

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run, with its last measures, its gap, its settings and its provenance."""
        runs = self._runs.join(self.traces.groupby("run").gap.last(skipna=False))
        runs["reference"] = self._reference
        leading = [*_LEADING, "gap"]
        return runs[[*leading, *runs.columns.drop(leading)]]

    @cached_property
    def traces(self) -> pd.DataFrame:
        """A row per checkpoint. `run` is the index of its run in `runs`.

        gap = (objective - reference) / (objective at the run's start - reference).
        """
        traces = self._checkpoints
        runs = self._runs
        reference = self._reference.to_numpy()[traces.run]
        known = runs.optimum.notna().to_numpy()[traces.run]
        room = traces.groupby("run").objective.transform("first") - reference
        gap = (traces.objective - reference) / room.where(room > 0)
        # A start that nothing improved on has made no progress, unless it is the known optimum.
        stuck = np.where(known & (traces.objective <= reference), 0.0, 1.0)
        gap = gap.where((room > 0) | traces.objective.isna(), stuck)
        keys = runs[KEY].take(traces.run).reset_index(drop=True)
        return pd.concat([keys, traces.assign(gap=gap)], axis=1)

    @cached_property
    def references(self) -> pd.DataFrame:
        """Per problem and variant, the `value` that gaps start from, and whether it is `known`.

        Unless the optimum is known, it is the best feasible value of any run that did not fail.
        """
        runs, traces = self._runs, self._checkpoints
        sound = runs.status.isin(SUCCESSES).to_numpy()[traces.run] | (traces.iteration == 0)
        eligible = traces[sound & (traces.infeasibility <= FEASIBLE)]
        best = eligible.groupby("run").objective.min()
        problems = runs.assign(best=best).groupby(["problem", "variant"])[["optimum", "best"]].min()
        value = problems.optimum.fillna(problems.best)
        return pd.DataFrame({"value": value, "known": problems.optimum.notna()})

    @property
    def provenance(self) -> pd.DataFrame:
        """Each distinct setting in which these runs were measured."""
        return self._runs[_PROVENANCE].drop_duplicates(ignore_index=True)

    def costs(self, metric: str, target: float | None = None) -> pd.Series:
        """Per run, a trace column at the first feasible checkpoint with a gap within `target`.

        It is infinite for a run that failed or never got there. The default target is each
        problem's own.
        """
        runs, traces = self.runs, self.traces
        goal = runs.target.to_numpy()[traces.run] if target is None else target
        hits = traces[(traces.gap <= goal) & (traces.infeasibility <= FEASIBLE)]
        first = hits.drop_duplicates("run").set_index("run").get(metric, pd.Series(dtype=float))
        reached = runs.index.isin(hits.run) & runs.status.isin(SUCCESSES)
        return first.reindex(runs.index).astype(float).where(reached, np.inf)

    def point(self, problem: Any, solver: Any, seed: int = 0) -> Point:
        """The final point of a run made with `save_points`. Takes names, or the things named."""
        runs = self._runs
        for column, wanted in zip(KEY, (problem, solver, seed), strict=True):
            name = getattr(wanted, "name", getattr(wanted, "__name__", wanted))
            if not (runs[column] == name).any():
                raise unknown_name(column, name, map(str, runs[column].unique()))
            runs = runs[runs[column] == name]
        if not (file := runs.point.iloc[0]):
            raise InputError("this run kept no point: it failed, or ran without save_points")
        return unpack_point(self._read_point(file))

    def table(
        self, metric: str | None = None, target: float | None = None, format: str = "markdown"
    ) -> str:
        """One metric as problems by solvers, or with no metric, an overview of each problem."""
        from stepbench.reports.tables import render_table

        return render_table(self, metric, target, format)

    @cached_property
    def _runs(self) -> pd.DataFrame:
        return self._table.drop_columns("trace").to_pandas()

    @property
    def _reference(self) -> pd.Series:
        return self._runs.join(self.references.value, on=["problem", "variant"]).value

    @cached_property
    def _checkpoints(self) -> pd.DataFrame:
        nested = self._table["trace"].combine_chunks()
        if not len(rows := nested.flatten()):
            columns = ["iteration", "seconds", "objective", "stationarity", "infeasibility"]
            return pd.DataFrame(columns=columns, dtype=float).assign(run=np.array([], int))
        frame = pa.Table.from_struct_array(rows).to_pandas()
        return frame.assign(run=pc.list_parent_indices(nested).to_numpy())

    def __repr__(self) -> str:
        problems, solvers = (self._runs[column].nunique() for column in ("problem", "solver"))
        return f"<{len(self._runs)} runs of {solvers} solvers on {problems} problems>"


def load(folder: str | os.PathLike[str]) -> Results:
    """The runs that a results folder holds."""
    if not Path(folder).is_dir():
        raise InputError(f"there is no results folder at {folder}")
    table = read_folder(Path(folder))
    if table is None:
        raise InputError(f"{folder} holds no runs")
    return Results(table, point_reader(Path(folder)))
