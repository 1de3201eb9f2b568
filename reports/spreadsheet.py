"""Tables as CSV."""

import math
from collections.abc import Mapping

import pandas as pd

from stepbench.core.points import Array
from stepbench.reports.comparison import Comparison
from stepbench.reports.escaping import spreadsheet_text
from stepbench.reports.metrics import FAILURES, Metric
from stepbench.reports.notes import reasons
from stepbench.reports.statistics import LEVEL, coverage
from stepbench.reports.wording import in_order
from stepbench.results.gaps import Basis

_CELL = ["median", "low", "high", "best", "rank", "runs", "reached", "failed", "skipped"]
_REMARKS = ["not_worse", "coverage", "stalled", "failed_later", "reference", "terms", "why_empty"]
_SETTING = ["budget_iterations", "budget_seconds", "tolerance", "backend", "dtype", "threads"]


def as_csv(comparison: Comparison, metrics: list[Metric], places: Mapping[str, int]) -> str:
    """A row per cell, in full precision, with what a caption would say in further columns."""
    parts = (_part(comparison, metric) for metric in metrics)
    ordered = (
        it.sort_values(
            ["problem", "solver"], key=lambda names: _places(names, places), kind="stable"
        )
        for it in parts
    )
    cells = pd.concat(ordered if places else parts, ignore_index=True)
    cells["failed_later"] = cells[[f"{status}_later" for status in FAILURES]].sum(axis=1)
    known = comparison.results.references.known.groupby("problem").all()
    basis = known.map({True: Basis.OPTIMUM.value, False: Basis.SETTLED.value})
    cells["reference"] = cells.problem.map(basis).mask(
        cells.problem.isin(comparison.unsettled), Basis.UNSETTLED.value
    )
    if comparison.goal != "gap":
        cells["target"] = str(comparison.target)
    cells.loc[cells.unused, ["median", "low", "high"]] = math.nan  # or 0 calls would sort first
    setting = comparison.runs.groupby(["problem", "solver"])[_SETTING].first()
    cells = cells.join(setting, on=["problem", "solver"])
    cells["machine"] = cells.host.where(cells.metric == "seconds", "")
    processors = comparison.runs.groupby("host").processor.first()
    cells["processor"] = cells.machine.map(processors)  # these two only for times
    names = ["problem", "solver", "machine", "terms", "why_empty"]
    cells[names] = cells[names].map(spreadsheet_text)
    columns = ["problem", "solver", "metric", *_CELL, "target", *_SETTING, "machine", "processor"]
    columns += _REMARKS
    columns += ["fit", "rate", "slope"] * ("fit" in cells)
    columns += ["averaged"] * bool(cells.averaged.any())
    columns += ["batched"] * bool(cells.batched.any())
    return str(cells[columns].to_csv(index=False)).rstrip("\n")


def _places(names: pd.Series, places: Mapping[str, int]) -> pd.Series:
    return names.map({name: at for at, name in enumerate(in_order(names.unique(), places))})


def _part(comparison: Comparison, metric: Metric) -> pd.DataFrame:
    cells = comparison.cells(metric)
    chance: float | Array
    if metric.name == "exponent":
        chance, why = LEVEL, ("no fit: " + cells.why).where(cells["median"].isna(), "")
    else:
        runs = comparison.runs
        first = reasons(comparison, metric).groupby([runs.problem, runs.solver]).first()
        why = cells.join(first.rename("why"), on=["problem", "solver"]).why
        why = why.fillna("the reference is not settled").mask(cells.shared, "it ran in a batch")
        why = why.where(cells.unknown, "").mask(cells.unused, "unused")
        chance = coverage(cells.draws.to_numpy())
    chances = pd.Series(chance, cells.index).where(
        cells.low.notna() & ~cells.unused & ~cells.averaged
    )
    return cells.assign(metric=metric.name, coverage=chances, why_empty=why)
