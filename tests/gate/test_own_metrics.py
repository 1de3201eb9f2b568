"""The gate judges a user's metrics, a problem's extra measures and logged scores."""

from dataclasses import replace

import pytest

import stepbench as sb
from stepbench.gate.verdict.rules import Judge
from tests.reports.test_own_metrics import BOWL, FAST, SLOW, first


def verdicts(base, head, **choices):
    case = sb.Case(BOWL, base, target=0.5, budget=4, **choices)
    judge = Judge(case.name, case.thresholds, case.scores)
    sides = ([it.outcome()] for it in (case, replace(case, solver=head)))
    return {it.metric: it for it in judge.outcomes(0.5, *sides) if it.metric in case.scores}


@pytest.mark.parametrize(
    ("choices", "name", "values"),
    [
        ({"metrics": {"first": first}}, "first", (0.5**4, 0.75**4)),
        ({"metrics": ["height"]}, "height", (0.5**4, 0.75**4)),
        ({"thresholds": {"closeness": 1.2}}, "closeness", (1 - 0.5**4, 1 - 0.75**4)),
    ],
)
def test_a_worse_value_at_the_budget_is_a_regression(choices, name, values):
    worse, gain = verdicts(FAST, SLOW, **choices), verdicts(SLOW, FAST, **choices)
    assert set(worse) == {name, "closeness"}  # which the problem's class gives a direction
    assert (worse[name].verdict, worse[name].base, worse[name].head) == ("regression", *values)
    assert gain[name].verdict == "improvement"
    assert verdicts(FAST, FAST, **choices)[name].verdict == "unchanged"


def test_a_direction_turns_the_verdict_and_makes_a_log_a_score():
    found = verdicts(FAST, SLOW, better={"height": "higher", "sweeps": "higher"})
    assert (found["height"].verdict, found["sweeps"].head) == ("improvement", 12)


def test_rounding_is_no_change_and_a_lost_value_is_no_pass():
    judge, row = Judge("c", scores={"m": (1, 1e-9)}), {"objective": 0.0, "reached": 1.0}
    for after, verdict in [(3e-16, "unchanged"), (float("nan"), "not comparable")]:
        assert judge.outcomes(1, [row | {"m": 1e-16}], [row | {"m": after}])[1].verdict == verdict


def test_a_measure_of_the_zoo_is_judged_only_on_request():
    case = sb.Case("nmf-synthetic[samples=9,features=8,rank=2]", "mu", target=0)
    assert (case.scores, replace(case, thresholds={"recovery": 2}).scores["recovery"][0]) == (
        {},
        -1,
    )
