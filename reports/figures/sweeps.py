"""A metric against an option of the solvers, or against the size of the problem."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from stepbench.core.errors import unknown_name
from stepbench.core.specs import format_spec
from stepbench.reports.details import problem_details
from stepbench.reports.figures.axes import log_axis
from stepbench.reports.figures.style import Panel, style
from stepbench.reports.metrics import Metric, NothingToShow
from stepbench.reports.notes import batch_rules, interval_name
from stepbench.reports.wording import listing

_BLOWN_UP = 10  # a gap


def sensitivity(panel: Panel, option: str | None = None, metric: str = "gap") -> None:
    """Each method's metric against an option on its grid, by default the step."""
    runs = panel.comparison.runs.drop_duplicates("solver").set_index("solver")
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
    cells = panel.comparison.cells(measure := panel.comparison.metric(metric))
    cells = cells[cells.solver.isin(runs.index)]
    cells = cells.assign(
        x=[options[name][option] for name in cells.solver], solver=cells.solver.map(series)
    )
    _draw(panel, cells, measure, runs.problem.iloc[0], option)


def scaling(panel: Panel, x: str | None = None, metric: str = "seconds") -> None:
    """Each solver's metric against the entries in the data, or against the problem option `x`."""
    runs = panel.comparison.runs.drop_duplicates("problem")
    options = runs.problem_options.map(json.loads)
    details = problem_details(panel.comparison.runs)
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
    cells = panel.comparison.cells(measure := panel.comparison.metric(metric))
    cells = cells.assign(x=cells.problem.map(dict(zip(runs.problem, axes[x], strict=True))))
    _draw(panel, cells, measure, listing(runs.family), x)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _varying(options: pd.Series) -> list[str]:
    values: dict[str, set[float]] = {}
    for given in options:
        for name in filter(lambda name: _is_number(given[name]), given):
            values.setdefault(name, set()).add(given[name])
    return [name for name in values if len(values[name]) > 1]


def _draw(panel: Panel, cells: pd.DataFrame, metric: Metric, title: str, x: str) -> None:
    ax = panel.ax
    cells = cells[cells["median"].notna() & ~cells.unused].copy()
    if cells.empty:
        raise NothingToShow(f"no run on {title} has a known {metric.label}")
    if cells.x.min() > 0:
        log_axis(ax, "x", cells.x.min(), cells.x.max())
    cells["missed"] = np.isinf(cells["median"])
    if metric.name in ("gap", "objective", "stationarity", "relative_error"):
        cells["missed"] |= cells.gap > _BLOWN_UP  # a blow-up must not set the scale
    values = cells[~cells.missed][["median", "low", "high"]].to_numpy()
    values = values[np.abs(values) <= 10 * np.abs(values[:, 0]).max(initial=0)]
    if metric.floor is not None:
        values = values[values > metric.floor]
        log_axis(ax, "y", *((values.min(), values.max() * 1.5) if len(values) else (1, 10)))
    elif len(values):
        ax.update_datalim([(cells.x.min(), values.min()), (cells.x.max(), values.max())])
        ax.autoscale_view(scalex=False)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top)
    label = cells.solver.mask(cells.terms != "", cells.solver + " " + cells.terms)
    if metric.is_timed and cells.host.nunique() > 1:  # also where each size has its own machine
        label = label.mask(cells.terms == "", cells.solver + " on " + cells.host)
    spare = len(panel.slots)
    for (name, solver), line in cells.sort_values("x").groupby([label, "solver"]):
        look = style(panel.slots.get(solver, spare)) | {"markevery": None, "clip_on": False}
        spare += solver not in panel.slots
        missed = line.missed
        shown = line[["median", "low", "high"]].clip(bottom, top).mask(missed)
        panel.line(line.x, shown["median"], name, look)
        if shown.low.notna().any():
            panel.band(line.x, shown.low, shown.high, look)
        edge = [top if metric.sign > 0 else bottom] * missed.sum()
        ax.scatter(line.x[missed], edge, marker="x", color=look["color"], s=24, clip_on=False)
    interval = interval_name(cells.draws)
    notes = [f"Median and {interval} over seeds." if interval else "One seed."]
    notes += batch_rules(panel.comparison.runs, metric)
    if panel.comparison.unjudged and (metric.is_cost or metric.name == "gap"):
        notes.append(f"No settled reference: {listing(panel.comparison.unjudged)}.")
    if cells.missed.any():
        notes.append(f"Crosses: {'not reached' if metric.is_cost else 'failed or blew up'}.")
    panel.finish(title, x, metric.title, notes)
