"""The numbers that users add to runs: which there are, and which way is better."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from stepbench.core.errors import unknown_name
from stepbench.core.options import checked
from stepbench.core.status import SCORES
from stepbench.results.schema import SCHEMA, with_columns


@dataclass(frozen=True)
class Declared:
    """What the newest runs on each problem say."""

    #: Problems' extra measures, what solvers logged, and the user's `metrics`.
    columns: tuple[str, ...]
    #: Those that the user's functions gave.
    given: tuple[str, ...]
    #: "higher" or "lower", where somebody said so.
    better: dict[str, str]
    #: Those on which the problems disagree.
    disputed: frozenset[str]

    @property
    def higher(self) -> list[str]:
        return [name for name, way in self.better.items() if way == "higher"]


def declared_in(
    runs: pd.DataFrame, traced: Iterable[str], kinds: Iterable[str], whole: pd.DataFrame
) -> Declared:
    """From the runs, their traces' columns, the kinds of call, and all runs of their folder."""
    whole = whole[whole.problem.isin(runs.problem.unique())]
    taken = {*SCHEMA.names, *kinds, "iteration", "on_grid"}
    columns = tuple(name for name in traced if name not in taken and name in runs)
    ways = _newest(whole, "better").reindex(columns=columns).dropna(axis=1, how="all")
    for name in ways:  # a class may declare a measure that only some of its problems have
        having = ways.index.isin(runs.problem[runs[name].notna()])
        ways[name] = ways[name].where(having | ~having.any())
    better = {name: ways[name].dropna().iloc[-1] for name in ways if ways[name].notna().any()}
    return Declared(
        columns,
        tuple(_newest(whole, "metrics")),
        dict.fromkeys(SCORES, "higher") | better,
        frozenset(name for name in ways if ways[name].nunique() > 1),
    )


def outdated(runs: pd.DataFrame, whole: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each of the user's metrics, the runs whose values come from an earlier version of it."""
    newest, texts = _newest(whole, "metrics"), runs.metrics.fillna("{}")
    found = {}
    for name in newest:
        own = texts.map({text: json.loads(text).get(name) for text in texts.unique()})
        found[name] = (own.notna() & (own != runs.problem.map(newest[name]))).to_numpy()
    return {name: stale for name, stale in found.items() if stale.any()}


def redirected(table: pa.Table, better: Mapping[str, str]) -> pa.Table:
    """The runs, with these directions in place of their own."""
    own = set(table.column_names) - set(SCHEMA.names)
    for name, way in checked("better", better, dict[str, str]).items():
        checked(f"better[{name}]", way, Literal["higher", "lower"])
        if name not in own:
            raise unknown_name("number of your own", name, own)
    said = (json.loads(text or "{}") for text in table["better"].to_pylist())
    return with_columns(table, better=[json.dumps({**ways, **better}) for ways in said])


def _newest(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Problems by names: the last entry for each in a column of JSON."""
    said = runs[["problem", column]].dropna().drop_duplicates(keep="last")
    entries = pd.DataFrame(map(json.loads, said[column]), said.problem)
    return entries.groupby("problem", sort=False).last()
