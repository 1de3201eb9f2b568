"""A kind of call that a user's problem declares is a metric like any of ours."""

import math

import pytest

import stepbench as sb
from tests.reports.fabricated import checkpoint, record, results_of, run
from tests.reports.test_mixed_studies import drawn
from tests.reports.test_tables import as_frame, rows


def multiplying(solver, rate, problem="p", **columns):
    trace = [checkpoint(n, 10.0**-n, matvecs=rate * n) for n in range(4)]
    return record(problem, solver, 0, trace, kinds=["gradients", "matvecs"], **columns)


@pytest.fixture(scope="module")
def study():
    solvers = {"lean": 3.0, "heavy": 30.0, "peeks": math.nan}
    return results_of([*map(multiplying, solvers, solvers.values()), run("other", "lean", 0, 5)])


def test_it_is_tabled_and_may_be_unknown_while_other_kinds_are_known(study):
    header, _, *body = rows(study.table("matvecs").partition("Ranking")[0])
    assert [dict(zip(header, row, strict=True)) for row in body] == [
        {"problem": "p", "lean": "**6** (1/1)", "heavy": "60 (1/1)", "peeks": "unknown (1/1)"}
    ]
    assert as_frame(study, "gradients").query("solver == 'peeks'")["median"].item() == 4
    with pytest.raises(sb.InputError, match="did you mean 'matvecs'"):
        study.table("matvec")


@pytest.mark.parametrize(
    ("kind", "option"),
    [
        ("convergence", "x"),
        ("complexity", "metric"),
        ("performance-profile", "metric"),
        ("data-profile", "metric"),
    ],
)
def test_it_is_drawn(study, kind, option):
    ax, notes = drawn(study, kind, problem="p", **{option: "matvecs"})
    assert "matvecs" in ax.get_xlabel() + ax.get_ylabel()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["heavy", "lean"]
    assert "peeks" in notes


def test_it_is_in_the_report(study, tmp_path):
    study.report(tmp_path / "r.html", figures=0)
    assert "<summary>Matvecs to target</summary>" in (tmp_path / "r.html").read_text()
