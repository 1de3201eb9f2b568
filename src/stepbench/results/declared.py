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
    whole = whole[["problem", "better", "metrics"]]
    whole = whole[whole.problem.isin(runs.problem.unique())]
    taken = {*SCHEMA.names, *kinds, "iteration", "on_grid"}
    columns = tuple(name for name in traced if name not in taken and name in runs)
    said, better, disputed = _newest(whole, "better"), dict.fromkeys(SCORES, "higher"), set()
    for name in (name for name in said if name in columns):
        # A class may declare a measure that only some of its problems have.
        having = set(runs.problem[runs[name].notna()].unique())
        ways = [way for it, way in said[name].items() if it in having] or [*said[name].values()]
        better[name] = ways[-1]
        disputed |= {name} if len(set(ways)) > 1 else set()
    return Declared(columns, tuple(_newest(whole, "metrics")), better, frozenset(disputed))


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


def _newest(runs: pd.DataFrame, column: str) -> dict[str, dict[str, str]]:
    """By name and then problem, the last entry in a column of JSON."""
    found: dict[str, dict[str, str]] = {}
    said = runs[runs[column].str.len() > len("{}")][["problem", column]]
    for problem, text in said.drop_duplicates(keep="last").to_numpy():
        for name, value in json.loads(text).items():
            found.setdefault(name, {})[problem] = value
    return found
