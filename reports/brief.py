"""A caption short enough for a paper."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from stepbench.reports.captions import additions, budget_text, target_text
from stepbench.reports.comparison import Comparison
from stepbench.reports.details import problem_details
from stepbench.reports.metrics import Metric
from stepbench.reports.notes import has_dashes, interval_name
from stepbench.reports.wording import counted, listing, natural_order

_LONGEST_LIST = 60


def brief_caption(
    comparison: Comparison, metrics: list[Metric], intervals: bool, labels: Mapping[str, str]
) -> str:
    """What the numbers are, and what the marks mean that the cells have."""
    cells = pd.concat(comparison.cells(metric) for metric in metrics)
    runs = comparison.runs[comparison.runs.problem.isin(cells.problem.unique())]
    first, is_one = metrics[0], len(metrics) == 1
    name = labels.get(first.name, first.label)
    if first.is_cost:
        what = f"{name if is_one else 'cost'} to {_target(comparison, runs, labels)}"
    else:
        what = name + _budget(runs) + "; higher is better" * (first.sign < 0)
    marks = {
        "bold, the best": cells.best.any(),
        "†, not shown to be worse": cells.not_worse.any(),
        f"a dash, {'not reached' if first.is_cost else 'failed'}": has_dashes(cells, intervals),
        f"in parentheses, the seeds that {'got there' if first.is_cost else 'finished'}": is_one
        and (cells.reached < cells.runs - cells.skipped if first.is_cost else cells.failed).any(),
    }
    said = [what, _statistic(cells, first, intervals), "; ".join(k for k, v in marks.items() if v)]
    if cells.unknown.any():
        said.append("unknown: it could not be measured soundly")
    if comparison.unsettled and (first.name == "gap" or (first.is_cost and comparison.unjudged)):
        said.append(f"no settled reference on {listing(comparison.unsettled)}")
    if runs.tuned.str.contains("on the reported start|data that is reported").any():
        said.append("tuned on the reported instance")
    sentences = " ".join(f"{text[0].upper()}{text[1:]}." for text in said if text)
    return sentences + _changes(runs, labels)


def _changes(runs: pd.DataFrame, labels: Mapping[str, str]) -> str:
    """Where a model or an optimizer did not run as it was written."""
    details, problems = problem_details(runs), defaultdict(list)
    for problem, own in runs.groupby("problem"):
        added = own[own.details.str.contains('"additions"')].drop_duplicates(["solver", "details"])
        named = zip((labels.get(name, name) for name in added.solver), added.details, strict=True)
        text = f" {details[problem].get('caption', '')}".rstrip() + additions(named)
        problems[text].append(labels.get(problem, problem))
    return "".join(
        f" On {listing(names)}:" * (len(problems) > 1) + text
        for text, names in problems.items()
        if text
    )


def _target(comparison: Comparison, runs: pd.DataFrame, labels: Mapping[str, str]) -> str:
    problems = runs.groupby("target").problem.unique()
    values = [target_text(comparison, value) for value in problems.index]
    if comparison.goal != "gap":
        return f"{labels.get(comparison.goal, comparison.goal.replace('_', ' '))} {values[0]}"
    each = ", ".join(
        f"{it} on {listing(names)}" for it, names in zip(values, problems, strict=True)
    )
    if len(values) > 1 and len(each) > _LONGEST_LIST:
        return f"each problem's target gap, {' or '.join(values[:4])}" + " or other" * (
            len(values) > 4
        )
    return f"a gap of {values[0] if len(values) == 1 else each}"


def _budget(runs: pd.DataFrame) -> str:
    budgets = runs[runs.iterations.notna()][["budget_iterations", "budget_seconds", "tolerance"]]
    texts = natural_order(budget_text(*row) for row in budgets.drop_duplicates().to_numpy())
    return f" after {texts[0]}" if len(texts) == 1 else ""


def _statistic(cells: pd.DataFrame, metric: Metric, intervals: bool) -> str:
    seeds = listing(cells.runs, " or ")
    if metric.name == "exponent":
        return f"a fit{' [95% interval]' * intervals} to {seeds} seeds"
    plain, folds = cells[~cells.averaged], cells.draws[cells.averaged]
    name = interval_name(plain.draws)
    median = f"median{f' [{name}]' * intervals} of {seeds} seeds" if name else counted(1, "seed")
    mean = f"mean{' [range]' * intervals} of {listing(folds, ' or ')} folds"
    return "; for scores, ".join([median] * bool(len(plain)) + [mean] * bool(len(folds)))
