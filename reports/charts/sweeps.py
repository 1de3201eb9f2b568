"""A metric against an option of the solvers, or against the size of the problem."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from stepbench.core.errors import unknown_name
from stepbench.core.specs import format_spec
from stepbench.reports.charts.model import Chart, Series, linear_axis, log_axis
from stepbench.reports.comparison import Comparison
from stepbench.reports.details import problem_details
from stepbench.reports.metrics import Metric, NothingToShow
from stepbench.reports.notes import batch_rules, interval_name
from stepbench.reports.wording import listing

_BLOWN_UP = 10  # a gap


def sensitivity(comparison: Comparison, option: str | None = None, metric: str = "gap") -> Chart:
    """Each method's metric against an option on its grid, by default the step."""
    runs = comparison.runs.drop_duplicates("solver").set_index("solver")
    options = runs.solver_options.map(json.loads)
    varying = [name for _, group in options.groupby(runs.method) for name in _varying(group)]
    if not varying:
        raise NothingToShow("no solver ran with a grid of numbers, such as pgd[step=[0.1,0.01]]")
    option = option or ("step" if "step" in varying else varying[0])
    if option not in varying:
        raise unknown_name("option with a grid", option, set(varying))
    runs = runs[options.map(lambda given: _is_number(given.get(option)))]
    series = {
        run.Index: format_spec(
            run.method, {k: v for k, v in options[run.Index].items() if k != option}
        )
        + (f" @ {run.folder}" if "folder" in runs else "")
        for run in runs.itertuples()
    }
    cells = comparison.cells(measure := comparison.metric(metric))
    cells = cells[cells.solver.isin(runs.index)]
    cells = cells.assign(
        x=[options[name][option] for name in cells.solver], solver=cells.solver.map(series)
    )
    return _chart(comparison, cells, measure, runs.problem.iloc[0], option)


def scaling(comparison: Comparison, x: str | None = None, metric: str = "seconds") -> Chart:
    """Each solver's metric against the entries in the data, or against the problem option `x`."""
    runs = comparison.runs.drop_duplicates("problem")
    options = runs.problem_options.map(json.loads)
    details = problem_details(comparison.runs)
    shapes = [details[problem].get("shape") for problem in runs.problem]
    axes = {"entries in the data": [shape and math.prod(shape) for shape in shapes]}
    axes |= {name: [given.get(name) for given in options] for name in _varying(options)}
    axes.pop("data_seed", None)
    usable = [name for name, at in axes.items() if None not in at and len(set(at)) == len(runs) > 1]
    if not usable or (x and x not in usable):
        raise NothingToShow(
            f"scaling needs problems that each have their own {x or 'size'}, such as "
            "nmf-synthetic[samples=[100,1000]]; choose them with `problem`"
        )
    x = x or usable[0]
    cells = comparison.cells(measure := comparison.metric(metric))
    cells = cells.assign(x=cells.problem.map(dict(zip(runs.problem, axes[x], strict=True))))
    return _chart(comparison, cells, measure, listing(runs.family), x)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _varying(options: pd.Series) -> list[str]:
    values: dict[str, set[float]] = {}
    for given in options:
        for name in filter(lambda name: _is_number(given[name]), given):
            values.setdefault(name, set()).add(given[name])
    return [name for name in values if len(values[name]) > 1]


def _chart(
    comparison: Comparison, cells: pd.DataFrame, metric: Metric, title: str, x: str
) -> Chart:
    cells = cells[cells["median"].notna() & ~cells.unused].copy()
    if cells.empty:
        raise NothingToShow(f"no run on {title} has a known {metric.label}")
    across = (log_axis if cells.x.min() > 0 else linear_axis)(x, cells.x.min(), cells.x.max(), x)
    cells["missed"] = np.isinf(cells["median"])
    if metric.name in ("gap", "objective", "stationarity", "relative_error"):
        cells["missed"] |= cells.gap > _BLOWN_UP  # a blow-up must not set the scale
    values = cells[~cells.missed][["median", "low", "high"]].to_numpy()
    values = values[np.abs(values) <= 10 * np.abs(values[:, 0]).max(initial=0)]
    values = values if metric.floor is None else values[values > metric.floor]
    low, high = values.min(initial=math.inf), values.max(initial=-math.inf)
    if metric.floor is None:
        up = linear_axis(metric.title, low, high, metric.name)
    else:
        up = log_axis(metric.title, low, high * 1.5, metric.name)
    label = cells.solver.mask(cells.terms != "", cells.solver + " " + cells.terms)
    if metric.is_timed and cells.host.nunique() > 1:  # also where each size has its own machine
        label = label.mask(cells.terms == "", cells.solver + " on " + cells.host)
    series = []
    for (name, solver), line in cells.sort_values("x").groupby([label, "solver"]):
        y, *ends = line[["median", "low", "high"]].mask(line.missed, axis=0).to_numpy().T
        at, (below, above) = line.x.to_numpy(float), (None, None) if np.isnan(ends).all() else ends
        series.append(Series(solver, name, at, y, below, above, "points", at[line.missed]))
    interval = interval_name(cells.draws)
    notes = [f"Median and {interval} over seeds." if interval else "One seed."]
    if cells.averaged.any():
        notes = ["Mean and range over folds."]
    notes += batch_rules(comparison.runs, metric)
    if comparison.unjudged and (metric.is_cost or metric.name == "gap"):
        notes.append(f"No settled reference: {listing(comparison.unjudged)}.")
    if cells.missed.any():
        notes.append(f"Crosses: {'not reached' if metric.is_cost else 'failed or blew up'}.")
    return Chart(title, across, up, series, notes, missed_below=metric.sign < 0)
