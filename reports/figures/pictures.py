"""One run as a picture: the atoms that it learnt, or the nodes that it visited."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from stepbench.core.points import arrays_of
from stepbench.core.status import SUCCESSES
from stepbench.reports.captions import walk_times
from stepbench.reports.figures.style import Panel, set_title
from stepbench.reports.metrics import NothingToShow

_MOST_ATOMS = 256


def atoms(panel: Panel, seed: int | None = None) -> None:
    """The dictionary of the run with the least gap, each atom scaled to its own peak."""
    runs = panel.comparison.runs
    saved = runs[runs.point != ""]
    run, details = _best_run(saved, seed, "image_shape", "an image problem and saved points")
    point = panel.comparison.results.point(run.problem, run.solver, run.seed)
    block, shape = arrays_of(point)[details["atoms_block"]], details["image_shape"]
    rows = block if block.shape[1] == math.prod(shape) else block.T
    images = rows[:_MOST_ATOMS].reshape(-1, *shape)
    peaks = np.abs(images).reshape(len(images), -1).max(axis=1)
    images = images / np.where(peaks > 0, peaks, 1).reshape(-1, *[1] * len(shape))
    signed = images.min() < 0
    colours = _colour_map("vlag" if signed else "Greys")
    tiles = _mosaic(images.mean(axis=3) if images.ndim == 4 else images)
    shown = {"vmin": -1 if signed else 0, "vmax": 1, "interpolation": "none"}
    panel.ax.imshow(tiles, cmap=colours.with_extremes(bad="0.8"), **shown)
    panel.ax.set_axis_off()
    count = f"{len(images)} of {len(rows)}" if len(images) < len(rows) else len(rows)
    set_title(panel.ax, f"{run.problem}: {count} atoms of {run.solver}, seed {run.seed}")


def _mosaic(images: Any) -> Any:
    count, height, _ = images.shape
    columns = min(count, math.ceil(math.sqrt(count * 1.25)))
    rows = math.ceil(count / columns)
    padding = [(0, rows * columns - count), (0, 1), (0, 1)]
    tiles = np.pad(images, padding, constant_values=np.nan).reshape(rows, columns, height + 1, -1)
    joined = tiles.swapaxes(1, 2).reshape(rows * (height + 1), -1)
    return np.pad(joined, (1, 0), constant_values=np.nan)


def graph(panel: Panel, seed: int | None = None) -> None:
    """The sampling graph, with each node shaded by its visits in one run."""
    import networkx as nx

    runs, ax = panel.comparison.runs, panel.ax
    run, details = _best_run(runs, seed, "visits", "a sampling graph of at most 500 nodes")
    visits, edges = np.array(details["visits"]), np.array(details["edges"], int).reshape(-1, 2)
    network = nx.empty_graph(len(visits))
    network.add_edges_from(edges.tolist())
    layout = (
        nx.kamada_kawai_layout(network) if len(visits) <= 100 else nx.spring_layout(network, seed=0)
    )
    at = np.array([layout[node] for node in network])
    dense = len(edges) > 2000  # as vectors they would swell the file
    faint = {"linewidths": 0.2 if dense else 0.5, "rasterized": dense}
    ax.add_collection(LineCollection(at[edges], colors="0.75", zorder=1, **faint))
    nodes = ax.scatter(
        *at.T,
        c=visits,
        vmin=0,
        s=np.clip(2500 / len(visits), 10, 90),
        cmap=_colour_map("mako_r"),
        edgecolors="black",
        linewidths=0.4,
    )
    strip = ax.inset_axes((0.88, 0.1, 0.03, 0.8))
    ax.figure.colorbar(nodes, cax=strip, label="visits", ticks=MaxNLocator(5, integer=True))
    left, right = ax.get_xlim()
    ax.set_xlim(left, right + 0.18 * (right - left))
    ax.set_axis_off()
    set_title(ax, f"{run.problem}: visits of {run.solver}, seed {run.seed}\n{walk_times(details)}")


def _colour_map(name: str) -> Any:
    import seaborn as sns  # which takes a second, and most reports have no picture

    return sns.color_palette(name, as_cmap=True)


def _best_run(runs: pd.DataFrame, seed: int | None, detail: str, needs: str) -> tuple[Any, Any]:
    """The finished run with the least gap among those with this detail, and its details."""
    runs = runs[runs.status.isin(SUCCESSES) & (seed is None or runs.seed == seed)]
    for run in runs.sort_values(["gap", "seed", "solver"]).itertuples():
        if detail in (details := json.loads(run.details)):
            return run, details
    raise NothingToShow(f"this figure needs a finished run with {needs}")
