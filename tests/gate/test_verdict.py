import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scipy import stats

from stepbench.core.errors import InputError
from stepbench.gate.timing import undisturbed
from stepbench.gate.verdict import acceptances, rules
from stepbench.gate.verdict.estimates import paired_ratio
from stepbench.gate.verdict.findings import Finding, Report, conclude
from stepbench.gate.verdict.markdown import render
from stepbench.gate.verdict.micro import read_micro


def regression(case="c", metric="iterations", ratio=1.2, **fields):
    return Finding(case, metric, "regression", 10, 10 * ratio, ratio, ratio, ratio, 1, **fields)


def entry(ratio=1.3, reason="intended", extra=""):
    return f'[[accept]]\ncase = "c"\nratio = {ratio}\nreason = "{reason}"\n{extra}\n'


def outcomes(iterations, objective=0.0, **calls):
    return [
        {"reached": float(n < 100), "objective": objective, "iterations": n, **calls}
        for n in iterations
    ]


def verdicts(base, head, target=1.0):
    return {f.metric: f.verdict for f in rules.judge_outcomes("c", target, base, head)}


def test_the_interval_is_that_of_the_paired_t_test():
    base, head = np.random.default_rng(0).normal(10, 1, (2, 9))
    expected = stats.ttest_rel(head, base).confidence_interval(0.99)
    assert paired_ratio(base, head, 0.99, scale=2)[3:] == pytest.approx(1 + np.array(expected) / 2)
    assert paired_ratio(np.exp(base), np.exp(head), 0.99)[3:] == pytest.approx(np.exp(expected))


@given(st.floats(-1e9, 1e9), st.floats(1e-4, 1))
def test_accuracy_is_ordered_for_any_sign_of_the_objective(objective, share):
    depth = share * (abs(objective) or 1)

    def verdict(change):
        sides = outcomes([5], objective), outcomes([5], objective + change)
        return verdicts(*sides, target=objective + depth)["accuracy"]

    changes = (depth / 20, objective * 1e-12, -depth / 20)
    assert list(map(verdict, changes)) == ["regression", "unchanged", "improvement"]


def test_a_faster_commit_with_a_wrong_answer_is_a_regression():
    findings = rules.judge_outcomes("c", 1.0, outcomes([50]), outcomes([20], objective=0.5))
    assert conclude(findings)[0] == "regression"


def test_calls_that_become_unknown_are_no_improvement():
    sides = outcomes([5], gradients=5), outcomes([5], gradients=math.nan)
    assert verdicts(*sides)["gradients"] == "not comparable"


def test_each_kind_of_call_is_judged_by_itself():
    base = outcomes([5], own=5, blurred=5, dropped=5, unused=0)
    head = outcomes([5], own=6, blurred=math.nan, added=5, idle=0)
    assert verdicts(base, head) == {
        "accuracy": "unchanged",
        "iterations": "unchanged",
        "own": "regression",
        **dict.fromkeys(["blurred", "dropped", "added"], "not comparable"),
    }


def test_one_unlucky_seed_is_no_regression_but_many_are():
    base = outcomes([60, 70] * 8)
    assert verdicts(base, outcomes([70, 60] * 7 + [70, 100]))["iterations"] == "unchanged"
    assert verdicts(base, outcomes([100] * 16))["iterations"] == "regression"


def test_new_draws_of_one_distribution_rarely_raise_an_alarm():
    draws = np.random.default_rng(0).lognormal(3, 0.3, (1000, 2, 16)).round()
    alarms = [rules.COUNTS.judge("c", "n", *sides.tolist()).verdict for sides in draws]
    assert alarms.count("regression") <= 2


def test_a_slow_timing_is_measured_again_before_it_counts():
    early, late = (rules.judge_time("c", [(1, 1.25), (2, 1.26)] * n) for n in (1, 2))
    assert (early.verdict, rules.needs_rounds(early)) == ("unchanged", True)
    assert (late.verdict, rules.needs_rounds(late)) == ("regression", False)


def test_time_drops_interruptions_but_keeps_the_solvers_own_waiting():
    assert undisturbed([(3, 2), (9, 2), (4, 3)]) == [3, 3, 4]
    assert undisturbed([(1, 4), (2, 4)]) == [1, 2]


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ("", entry(), "accepted"),
        ("not toml", entry(), "accepted"),
        (entry(), entry() + entry(reason="again"), "accepted"),
        (entry(), entry(), "regression"),
        ("", entry(ratio=1.1), "regression"),
        ("", entry(extra='metric = "time"'), "regression"),
    ],
)
def test_an_acceptance_covers_only_its_own_change(base, head, verdict):
    findings = [regression(), regression("other"), rules.failure("c", "crashes")]
    acceptances.apply(acceptances.added(base, head), findings)
    assert [finding.verdict for finding in findings] == [verdict, "regression", "regression"]


@pytest.mark.parametrize("text", [entry(reason=" "), entry(0.5), entry(extra="rato = 2"), "[["])
def test_a_wrong_acceptance_is_refused(text):
    with pytest.raises(InputError, match=acceptances.FILE):
        acceptances.added("", text)


@given(st.floats(1.02, 1e6) | st.just(math.inf))
def test_the_suggested_acceptance_works_once_it_has_a_reason(ratio):
    findings = [regression('a "b" \\ é', ratio=ratio)]
    text = acceptances.suggestion(findings).replace('reason = ""', 'reason = "r"')
    acceptances.apply(acceptances.added("", text), findings)
    assert findings[0].verdict == "accepted"


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        (["unchanged", "not comparable", "removed", "accepted"], "no regression"),
        (["improvement", "regression"], "regression"),
        (["not comparable", "new"], "nothing was compared"),
        (["failing", "skipped", "removed"], "nothing was measured"),
        ([], "nothing was measured"),
    ],
)
def test_the_overall_verdict(found, verdict):
    assert conclude([Finding(name, "run", name) for name in found])[0] == verdict


def test_the_report_leads_with_the_worst_and_keeps_text_as_text(tmp_path):
    odd = "<b>a|b</b> `_x_` @someone"
    stats = {"median": 0.002, "q1": 0.001, "q3": 0.003, "rounds": 9}
    (tmp_path / "micro.json").write_text(
        json.dumps({"benchmarks": [{"name": odd, "stats": stats}]})
    )
    findings = [regression("mild"), regression(odd, ratio=3, note=odd, detail="```\n<b>")]
    micro = read_micro(tmp_path / "micro.json")
    text = render(Report("regression", "a" * 40, "b" * 40, "why", findings=findings, micro=micro))
    html = MarkdownIt().enable("table").render(text)
    assert html.startswith("<h1>Performance gate: regression</h1>")
    cell = "<td><code>&lt;b&gt;a|b&lt;/b&gt; `_x_` @someone</code></td>"
    assert html.count(cell) == 3
    assert html.index(cell) < html.index("mild")
    assert "<td>2 ms</td>" in html
    assert "<b>" not in html


def test_a_long_report_fits_a_comment():
    findings = [
        regression(f"case {n} " * 8, detail="x" * 10**5, command=str(n)) for n in range(999)
    ]
    assert len(render(Report("regression", "a", "b", findings=findings))) < 65_536


def test_skipped_cases_take_one_row_for_each_reason():
    findings = [Finding(f"case {n}", "run", "skipped", note="no device") for n in range(19)]
    text = render(Report("no regression", "a", "b", findings=findings))
    assert text.count("no device") == 1
    assert "| 19 " in text
