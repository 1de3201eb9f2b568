"""The studies' measurements, their storage, the page and the command."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import stepbench as sb
from stepbench.claims import NAMES, get_claims
from stepbench.claims.claim import Check, verdicts
from stepbench.claims.curvature import joint_curvature
from stepbench.claims.lab import Lab, StudyFailed
from stepbench.claims.page import Outcome, summary, write_page
from stepbench.claims.powell import minimize_coordinate
from stepbench.claims.readings import cost_to, exponent, with_share
from tests.claims.test_criteria import lpgd_rate, radius

TINY = {"tiny": "nmf-synthetic[samples=8,features=6,rank=2]"}


def test_the_verdict_names_the_passing_cases_and_ignores_unjudged_ones():
    checks = [Check("a", "", True), Check("b", "", False), Check("c", "", True)]
    assert verdicts([*checks, Check("d", "", None)]) == {
        "": "holds when a, or c, and does not show when b"
    }
    assert verdicts([checks[0], Check("d", "", None, "aside")]) == {"": "holds"}


def test_sets_that_disagree_are_reported_as_such():
    claim, good = get_claims(["lpgd-rate"])["lpgd-rate"], lpgd_rate()
    split = Outcome("lpgd-rate", claim, {0: good, 1: lpgd_rate(apart=1), 2: good})
    assert ": holds (set 0, 2); does not show (set 1). | **no** |" in summary([split])
    assert ": holds. | yes |" in summary([Outcome("lpgd-rate", claim, {0: good, 1: good})])


def test_the_page_keeps_apart_what_is_judged_only_shown_and_not_tested(tmp_path):
    outcome = Outcome("radius", get_claims(["radius"])["radius"], {0: radius()})
    write_page([outcome], tmp_path / "page.md", "a command")
    page = " ".join((tmp_path / "page.md").read_text().split())
    judged, shown = page.partition("## radius")[2].split("**Shown, and not judged.**")
    assert "The plot of the very flat problem: not tested." in summary([outcome])
    assert "**Not tested.**" in judged
    assert "| ✓ " in judged
    assert "`nmf-flat`, after one iteration" in shown
    assert not {"✓", "✗"} & set(shown)


def test_iterates_are_those_of_a_measured_run(tmp_path):
    problem = sb.problem(TINY["tiny"])
    start, *_, last = Lab(tmp_path, 0).iterates(problem, "adaptive-bcd[scale=1.5]", 4)
    run = sb.solve(problem, "adaptive-bcd[scale=1.5]", start=start, iterations=4)
    for ours, measured in zip(last, run.point, strict=True):
        np.testing.assert_allclose(ours, measured, rtol=1e-12)


def test_a_start_is_not_the_planted_solution_of_the_same_seed(tmp_path):
    problem = sb.problem("nmf-flat[decay=0,rank=5,data_seed=3]")
    start, _ = Lab(tmp_path, 0).iterates(problem, "pgd", 1, seed=3)
    assert problem.measure(start)["relative_error"] > 0.1


def test_the_exponent_of_descent_on_the_tail_is_the_known_one():
    run = sb.solve("tail[b=1]", "pgd[step=0.5]", iterations=3000)
    assert exponent(with_share(run.trace.assign(run=0))) == pytest.approx(1.5, abs=0.02)


def test_a_coordinate_of_powells_example_is_minimized_exactly():
    rng = np.random.default_rng(0)
    for old, others, rho, reach in rng.uniform([-2, -4, 1e-3, 0.1], [2, 4, 2, 4], (50, 4)):
        u = np.linspace(max(old - reach, -2), min(old + reach, 2), 4001)
        values = -others * u + np.maximum(abs(u) - 1, 0) ** 2 + rho * (u - old) ** 2 / 2
        found = minimize_coordinate(old, others, rho, reach)
        assert found == pytest.approx(u[values.argmin()], abs=1e-3)


def test_joint_curvature_at_an_exact_fit_is_the_sum_of_the_blocks():
    rng = np.random.default_rng(0)
    W, H = rng.random((9, 2)), rng.random((2, 7))
    expected = np.linalg.norm(W, 2) ** 2 + np.linalg.norm(H, 2) ** 2
    problem = sb.problem("nmf", data=W @ H, rank=2)
    assert joint_curvature(problem, sb.Blocks([W, H])) == pytest.approx(expected, rel=1e-6)


def test_a_cost_between_checkpoints_is_exact_for_a_linear_rate():
    trace = pd.DataFrame({"iteration": [0, 4, 16], "share": [1, 1e-2, 1e-8]})
    assert [cost_to(trace, share) for share in (1, 1e-5, 1e-9)] == pytest.approx([0, 10, math.inf])


def test_sets_share_no_data_and_no_start_and_runs_resume(tmp_path):
    def runs(number):
        lab = Lab(tmp_path / str(number), number)
        return lab.by_case(lab.run("runs", TINY, ["mu"], datasets=2, seeds=2, iterations=2).runs)

    first, second = runs(0), runs(1)
    assert set(first.case) == {"tiny"}
    for column in ("seed", "dataset", "fingerprint"):
        assert first[column].nunique() == 2
        assert not set(first[column]) & set(second[column])
    assert list(runs(0).seconds) == list(first.seconds)


def test_a_broken_run_gives_no_verdict(tmp_path):
    with pytest.raises(StudyFailed, match="skipped: lpgd on tiny"):
        Lab(tmp_path, 0).run("runs", TINY, ["lpgd"])
    with pytest.raises(StudyFailed, match="skipped"):
        Lab(tmp_path, 0).solve(sb.problem(TINY["tiny"]), "lpgd")


def test_evidence_is_kept_until_the_code_changes(tmp_path, monkeypatch):
    calls = []

    def measure(lab):
        calls.append(lab)
        return radius()

    claim = replace(get_claims(["radius"])["radius"], measure=measure)
    for _ in range(2):
        pd.testing.assert_frame_equal(Lab(tmp_path, 0).evidence(claim.measure), radius())
    assert len(calls) == 1
    monkeypatch.setattr("stepbench.claims.lab.source_fingerprint", lambda: "edited")
    Lab(tmp_path, 0).evidence(claim.measure)
    assert len(calls) == 2


def test_the_command_writes_only_into_its_own_folder(command, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/claims.md").write_text("mine")
    ran = command("claims", "curvature")
    assert ran.returncode == 0, ran.stderr
    assert "The joint L is unbounded: holds." in ran.stdout
    assert (tmp_path / "docs/claims.md").read_text() == "mine"
    assert {path.name for path in tmp_path.iterdir()} == {"docs", "results"}
    page = (tmp_path / "results/claims/claims.md").read_text()
    assert "## Verdicts\n\n| Name | Claim | Verdict |" in page
    assert "(images/claims-curvature.png)" in page
    assert (tmp_path / "results/claims/images/claims-curvature.png").stat().st_size


def test_an_unknown_name_gets_the_list_before_anything_runs(command, tmp_path):
    ran = command("claims", "curvature", "radios")
    assert ran.returncode == 2
    assert all(name in ran.stderr for name in NAMES)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("wrong", [("--page", "notes.txt"), ("--set", "-1"), ("--out", "file")])
def test_a_wrong_call_exits_with_2(command, tmp_path, wrong):
    (tmp_path / "file").touch()
    ran = command("claims", "curvature", *wrong)
    assert ran.returncode == 2
    assert "Traceback" not in ran.stderr
