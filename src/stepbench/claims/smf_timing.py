from collections.abc import Iterator
from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from stepbench.claims import sources
from stepbench.claims.claim import Check, Claim
from stepbench.claims.drawing import GUIDE, legend_below, panels
from stepbench.claims.lab import Lab
from stepbench.claims.readings import final
from stepbench.reports.figures.axes import log_axis
from stepbench.reports.figures.style import style

_DATA = {
    "MNIST": "smf-mnist[xi={xi}]",
    "well-conditioned MNIST": "smf-mnist[xi={xi},ridge={xi},scale=spectral,intercept=false]",
    "the corpus": "smf-simulated-text[xi={xi}]",
}
_XIS = (0.1, 1, 5, 10)
_SOLVERS = {"adaptive-bcd": "BCD", "lpgd": "LPGD", "neural": "neural"}
_DATASETS, _SECONDS = 5, 0.15
_FALLEN, _FLOOR = 0.1, 1e-6


def measure(lab: Lab) -> pd.DataFrame:
    cases = {(data, xi): _DATA[data].format(xi=xi) for data, xi in product(_DATA, _XIS)}
    results = lab.run("runs", cases, list(_SOLVERS), datasets=_DATASETS, seconds=_SECONDS)
    ends = {"fall": results.costs("seconds", _FALLEN), "end": final(results.runs, "gap")}
    traces = lab.by_case(results.traces).join(pd.DataFrame(ends), on="run")
    traces = traces.assign(data=traces.case.str[0], xi=traces.case.str[1])
    return traces[["data", "xi", "solver", "dataset", "seconds", "gap", "fall", "end"]]


def judge(evidence: pd.DataFrame) -> Iterator[Check]:
    runs = evidence.drop_duplicates(["data", "xi", "solver", "dataset"])
    for data, own in runs.groupby("data", sort=False):
        case, medians = (
            f"the data is {data}",
            own.groupby(["xi", "solver"])[["fall", "end"]].median(),
        )
        fall, end = medians.fall.unstack(), medians.end.unstack().clip(lower=_FLOOR)
        first = int((fall.neural < fall.drop(columns="neural").min(axis=1)).sum())
        yield Check(case, f"first at {first} of {len(fall)}", first >= 3, "Neural falls fastest")
        below = list(end.index[end.lpgd < end["adaptive-bcd"] / 2])
        measured = "below at xi = " + ", ".join(f"{xi:g}" for xi in below) if below else "never"
        yield Check(case, measured, below == [10], "LPGD ends below BCD at xi = 10 alone")
        for xi, seconds in fall.iterrows():
            yield Check(f"{data}, xi = {xi:g}", _ranking(seconds), None, "Milliseconds to fall")


def _ranking(seconds: pd.Series) -> str:
    reached = seconds[seconds < float("inf")].sort_values()
    return ", ".join(f"{_SOLVERS[name]} {1e3 * s:.1f}" for name, s in reached.items()) or "none"


def draw(evidence: pd.DataFrame) -> Figure:
    figure, axes = panels(len(_XIS), len(_DATA), height=2.1)
    moved = evidence[evidence.seconds > 0]
    for ax, ((data, xi), own) in zip(axes, moved.groupby(["data", "xi"], sort=False), strict=False):
        for slot, (solver, runs) in enumerate(own.groupby("solver")):
            for at, (_, run) in enumerate(runs.groupby("dataset")):
                look = style(slot) | {"marker": "", "markevery": None, "linewidth": 1}
                label = None if at else solver
                ax.plot(1e3 * run.seconds, run.gap.clip(lower=_FLOOR), label=label, **look)
        ax.axhline(_FALLEN, **GUIDE)
        log_axis(ax, "x", 1e3 * moved.seconds.min(), 1e3 * moved.seconds.max())
        log_axis(ax, "y", _FLOOR, max(own.gap.max(), 1))
        ax.set_title(f"{data}, xi = {xi:g}", fontsize=8.5)
    figure.supylabel("gap, down to 1e-6", fontsize=9.5)
    for ax in axes[-len(_XIS) :]:
        ax.set_xlabel("milliseconds")
    legend_below(figure, axes[0])
    return figure


CLAIM = Claim(
    statement="""In time, the neural variant falls fastest, and LPGD ends below adaptive BCD only at
    xi = 10, of 0.1, 1, 5 and 10.""",
    source=f"The timing plots in {sources.SMF_TALK}",
    study=f"""`smf-mnist`, which is semi-synthetic; the same with `scale=spectral`, `ridge` = `xi`
    and no intercept, which makes L/mu < 3; and `smf-simulated-text`, a simulated **substitute** for
    the authors' job postings. Each solver gets {_SECONDS} s on each of {_DATASETS} draws of the
    data, with its default settings: none is tuned. Gaps are from the best value that any of the
    three found.""",
    criterion=f"""A solver has fallen at a gap of {_FALLEN}, and the neural variant's median time to
    that is the least at three of the four xi or more. LPGD ends below if its median final gap is
    under half of BCD's, with gaps below 1e-6 equal; that is so at xi = 10 and no other.""",
    remark="""These are times of this package's solvers on this package's objective. The authors'
    BCD is a different, slower program, so this is no rerun of their plots. BCD and LPGD first find
    the data's spectral norm, on their clock, which the neural variant does not need. A ranking
    leaves out the solvers that did not fall in time. LPGD's step of 1/L moves the reconstruction by
    2 xi / L, and L grows with the data's squared norm, so its place depends on the scaling. Where
    no solver has converged, the best one's gap drops to zero at its last point by definition.""",
    measure=measure,
    judge=judge,
    draw=draw,
)
