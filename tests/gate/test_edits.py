import pytest

from stepbench.gate.edits import Edit
from stepbench.gate.probes import Subject
from stepbench.gate.verdict.findings import Finding


def case(timed=False, metrics=None, thresholds=(), **settings):
    settings = {"target": -1.0, "budget": 100, "seeds": 4, "stride": 1} | settings
    return Subject("c", "case", [], [], 60, settings, timed, metrics, dict(thresholds))


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ({}, {"target": -0.5}),
        ({}, {"seeds": 2}),
        ({"timed": True}, {}),
        ({}, {"metrics": ["accuracy"]}),
        ({"metrics": ["accuracy", "iterations"]}, {"metrics": ["accuracy"]}),
        ({"thresholds": {"time": 1.2}}, {"thresholds": {"time": 1.5}}),
        ({"thresholds": {"iterations": 1.01}}, {}),
    ],
)
def test_only_the_looser_direction_needs_the_bases_settings(strict, loose):
    edit = Edit(case(**strict), case(**loose))
    assert (edit.is_looser, Edit(case(**loose), case(**strict)).is_looser) == (True, False)
    assert not Edit(case(**strict), edit.undone()).changes


@pytest.mark.parametrize("other", [{"budget": 50}, {"stride": 10}, {"thresholds": {"time": 2}}])
def test_some_edits_can_hide_a_regression_in_either_direction(other):
    assert Edit(case(), case(**other)).is_looser
    assert Edit(case(**other), case()).is_looser


def test_the_bases_settings_add_only_what_blocks_and_is_not_yet_shown():
    today = [Finding("c", metric, "regression", ratio=1.2) for metric in ("iterations", "values")]
    former = [
        Finding("c", "iterations", "regression", ratio=1.2),
        Finding("c", "values", "regression", ratio=1.5),
        Finding("c", "run", "failing"),
        Finding("c", "accuracy", "improvement", ratio=0.5),
        Finding("another", "time", "regression", ratio=2),
    ]
    (found,) = Edit(case(), case(target=3.0)).hidden(former, today)
    assert (found.metric, "target from -1.0 to 3.0" in found.note) == ("values", True)
