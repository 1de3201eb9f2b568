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

JUDGE = rules.Judge("c")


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
    return {f.metric: f.verdict for f in JUDGE.outcomes(target, base, head)}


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


@pytest.mark.parametrize("objective", [-0.002, -50])
def test_a_ratio_of_accuracy_is_never_negative(objective):
    found = JUDGE.accuracy(0.0, outcomes([5], -0.001), outcomes([5], objective))
    assert (found.verdict, str(found.ratio), str(found.low)) == ("improvement", "0.0", "0.0")


def test_a_faster_commit_with_a_wrong_answer_is_a_regression():
    findings = JUDGE.outcomes(1.0, outcomes([50]), outcomes([20], objective=0.5))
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
        "added": "new",
        **dict.fromkeys(["blurred", "dropped"], "not comparable"),
    }


def test_one_unlucky_seed_is_no_regression_but_many_are():
    base = outcomes([60, 70] * 8)
    assert verdicts(base, outcomes([70, 60] * 7 + [70, 100]))["iterations"] == "inconclusive"
    assert verdicts(base, outcomes([100] * 16))["iterations"] == "regression"


def test_new_draws_of_one_distribution_rarely_raise_an_alarm():
    draws = np.random.default_rng(0).lognormal(3, 0.3, (1000, 2, 16)).round()
    alarms = [rules.COUNTS.judge("c", "n", *sides.tolist()).verdict for sides in draws]
    assert alarms.count("regression") <= 2


def test_a_slow_timing_is_measured_again_before_it_counts():
    early, late = (JUDGE.time([(1, 1.25), (2, 1.26)] * n) for n in (1, 2))
    assert (early.verdict, JUDGE.needs_rounds(early)) == ("inconclusive", True)
    assert (late.verdict, JUDGE.needs_rounds(late)) == ("regression", False)


def timed(ratio, noise, rng):
    """The verdict on rounds whose noise has heavy tails, as under load."""
    rounds = []
    while not rounds or JUDGE.needs_rounds(JUDGE.time(rounds)):
        rounds.append((1.0, ratio * math.exp(noise * rng.standard_t(3))))
    return JUDGE.time(rounds).verdict


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.2])
def test_noise_makes_a_time_inconclusive_and_not_wrong(noise):
    rng = np.random.default_rng(0)
    same, slower = ([timed(ratio, noise, rng) for _ in range(100)] for ratio in (1, 1.1))
    assert same.count("regression") + slower.count("unchanged") <= 1
    if noise == 0.01:
        assert min(same.count("unchanged"), slower.count("regression")) >= 98
    if noise == 0.2:
        assert min(same.count("inconclusive"), slower.count("inconclusive")) >= 70


def test_two_rounds_that_cancel_do_not_show_that_time_is_unchanged():
    assert JUDGE.time([(1, 1.17), (1, 0.87)] * 2).verdict == "inconclusive"


def test_a_threshold_of_the_cases_own():
    judge = rules.Judge("c", {"traced memory": 1.2, "iterations": 1})
    assert judge.exact("traced memory", 1e6, 1.2e6).verdict == "unchanged"
    assert judge.exact("traced memory", 1e6, 1.21e6).verdict == "regression"
    assert [judge.exact("iterations", 500, n).verdict for n in (500, 501)] == [
        "unchanged",
        "regression",
    ]


def test_time_drops_interruptions_but_keeps_the_solvers_own_waiting():
    assert undisturbed([(3, 2), (9, 2), (4, 3)]) == [3, 3, 4]
    assert undisturbed([(1, 4), (2, 4)]) == [1, 2]


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ("", entry(), "accepted"),
        ("not toml", entry(), "accepted"),
        (entry(), entry() + entry(reason="again"), "accepted"),
        (entry(), entry() * 2, "accepted"),
        (entry(), entry(), "regression"),
        (entry(), entry(reason="reworded"), "regression"),
        (entry() * 2, entry() + entry(reason="reworded"), "regression"),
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
    findings.append(regression(findings[0].case, "time", ratio=1.01))
    acceptances.apply(acceptances.added("", text), findings)
    assert [finding.verdict for finding in findings] == ["accepted", "regression"]


@pytest.mark.parametrize(
    ("ratio", "is_lost"), [("", False), ("ratio=inf", False), ("ratio=9", True)]
)
def test_a_bound_on_a_ratio_does_not_excuse_a_removal(ratio, is_lost):
    findings = [Finding("c", "run", "removed"), rules.failure("c", "crashes")]
    acceptances.apply(acceptances.added("", f'[[accept]]\ncase="c"\nreason="r"\n{ratio}'), findings)
    assert findings[0].is_lost == is_lost
    assert (findings[1].verdict == "accepted") == ("inf" in ratio)


def test_a_refused_case_cannot_be_accepted():
    findings = [Finding("c", "run", "refused"), Finding("d", "iterations", "unchanged")]
    acceptances.apply(acceptances.added("", entry(ratio="inf")), findings)
    assert conclude(findings)[0] == "cases were lost"


def test_a_failure_that_was_accepted_does_not_block_later_commits():
    findings = [Finding(case, "run", "failing") for case in "cd"]
    acceptances.excuse_known_failures(entry(ratio="inf"), findings)
    assert [finding.is_lost for finding in findings] == [False, True]


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        (["unchanged", "new", "fixed", "skipped", "accepted", "traded"], "no regression"),
        (["unchanged", "not comparable"], "cases were lost"),
        (["unchanged", "removed", "inconclusive"], "cases were lost"),
        (["unchanged", "failing"], "cases were lost"),
        (["unchanged", "inconclusive"], "inconclusive"),
        (["unbuilt", "new"], "nothing was compared"),
        (["new"], "nothing was compared"),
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
