import numpy as np
import pytest
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.measure.budget import checkpoints
from tests.reports.fabricated import checkpoint, record, results_of, run
from tests.reports.test_tables import as_frame, rows


def decaying(solver, stationarity, problem="p", **columns):
    trace = [checkpoint(n, stationarity(max(n, 0.5))) for n in (0, *checkpoints(10_000))]
    return record(problem, solver, 0, trace, **columns)


@pytest.fixture(scope="module")
def study():
    return results_of(
        [
            decaying("square", lambda n: n**-0.5),
            decaying("fourth", lambda n: n**-0.25),
            decaying("stalled", lambda n: 1.0),
            run("p", "broken", 0, "error"),
            decaying("square", lambda n: n**-0.5, "q"),
            decaying("fourth", lambda n: 0.999**n, "q"),
        ]
    )


def test_the_table_shows_each_kind_of_fit(study):
    header, _, p, q = rows(study.table("exponent"))[:4]
    assert dict(zip(header, p, strict=True)) == {
        "problem": "p",
        "square": "**2.00** (1/1)",
        "fourth": "4.00 (1/1)",
        "stalled": "no fit [flat; slope 0.00] (1/1)",
        "broken": "- (0/1, 1 error)",
    }
    assert q[header.index("fourth")].startswith("**linear** [0.999")
    assert as_frame(study, "exponent").query("fit == 'power'")["median"].round(3).tolist() == [
        4,
        2,
        2,
    ]


def test_no_fit_is_explained_in_every_view(study, tmp_path):
    stalled = study.select(solvers="stalled")
    stalled.report(tmp_path / "report.html", figures=0)
    for text in (stalled.table("exponent", format="latex"), (tmp_path / "report.html").read_text()):
        assert "flat; slope 0.00" in text
        assert "Flat: stationarity falls more slowly" in text.replace("\n% ", " ")
        assert "Too short" not in text
    assert as_frame(stalled, "exponent").why_empty.item() == "no fit: flat"


def test_the_figure_draws_first_hits_and_the_fit_on_one_line(study):
    ax = study.plot("complexity", ax=Figure().subplots(), problem="p", solvers="square")
    assert [line.get_gid() for line in ax.lines] == ["series", "fit"]
    for x, y in (line.get_xydata().T for line in ax.lines):
        np.testing.assert_allclose(y, x**2, rtol=1e-3, atol=1)


def test_first_hits_pool_no_times_across_machines():
    results = results_of([run("p", "a", seed, 5, machine=f"m{seed}") for seed in range(2)])
    assert len(results.complexity())
    with pytest.raises(sb.InputError, match="several machines"):
        results.complexity("seconds")


def test_a_study_of_skipped_runs_has_an_exponent_table():
    table = results_of([run("p", "a", 0, "skipped")]).table("exponent")
    assert rows(table)[2] == ["p", "skipped"]
