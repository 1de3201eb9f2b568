"""Measured exponents and memory, beside what has been proved."""

import math
from itertools import chain
from typing import Any

from tabulate import tabulate

from stepbench.reports.analysis import Analysis
from stepbench.reports.details import problem_details
from stepbench.reports.exponent_cells import no_fit_rules, why_no_fit
from stepbench.reports.metrics import is_batched
from stepbench.reports.notes import precision

_SAMPLING = {"iid": "i.i.d.", "walk": "Markov", "metropolis": "Markov", "reshuffle": "reshuffling"}
#: q in the upper bound N = O(eps^-q) on smooth nonconvex sums. MISO's bounds beyond i.i.d.
#: sampling are proved for its regularized form.
_PROVED = {
    "psgd": {"i.i.d.": "4", "Markov": "4", "reshuffling": "3"},
    "sag": {"i.i.d.": "2", "Markov": "2", "reshuffling": "open"},
    "miso": {"i.i.d.": "2", "Markov": "2 (RMISO)", "reshuffling": "2 (RMISO)"},
}
_MEMORY = {"psgd": "p", "sag": "M p", "miso": "M p"}


def bounds_table(results: Analysis) -> str:
    """A Markdown row for each of `psgd`, `sag` and `miso` under each sampler."""
    groups, details = results.runs.groupby(["problem", "solver"]), problem_details(results.runs)
    rows: dict[str, list[list[str]]] = {method: [] for method in _PROVED}
    for rate in results.exponents().itertuples():
        runs = groups.get_group((rate.problem, rate.solver))
        sampling = _SAMPLING.get(details[rate.problem].get("sampler", ""))
        if (method := runs.method.iloc[0]) in _PROVED and sampling:
            memory = "shared" if is_batched(runs).any() else f"{runs.memory.median() / 1024:.1f}"
            measured = [_measured(rate), _PROVED[method][sampling], memory, _MEMORY[method]]
            rows[method].append([rate.solver, sampling, *measured])
    header = ["solver", "sampling", "exponent [95%]", "proved bound", "KiB", "memory order"]
    reasons = f" {no_fit_rules(results.exponents())}".rstrip()
    return (
        "The exponent q in N ~ eps^-q, for a root mean square gradient norm of eps. A bound is an "
        f"upper bound: a smaller exponent refutes nothing.{reasons}{precision(results.runs)}\n\n"
        + tabulate(chain(*rows.values()), header, tablefmt="pipe", disable_numparse=True)
    )


def _measured(rate: Any) -> str:
    if rate.fit == "no fit":
        return f"no fit {why_no_fit(rate)}"
    if rate.fit == "linear":
        return f"linear, {rate.rate:.6g} a step"
    interval = "" if math.isnan(rate.low) else f" [{rate.low:.2f}, {rate.high:.2f}]"
    return f"{rate.exponent:.2f}{interval}"
