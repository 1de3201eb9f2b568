import io
from html.parser import HTMLParser

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import stepbench as sb
from stepbench.reports.escaping import markdown_text
from stepbench.reports.layout import figures
from stepbench.results.settled import FILE, Settled, encoded, keyed
from tests.reports.fabricated import INF, checkpoint, record, results_of, run, runs, save

NAMES = [
    "<b>x</b>",
    "a|b",
    "_under_score_",
    "50%",
    "=1+1",
    "[a](b)",
    "*$x$*",
    "\\&#{}~^",
    "naïve β",
]
STUDY = {
    "p": {"fast": [10, 12, 11], "slow": [50, 70, "error"], "stuck": [INF] * 3},
    "q": {"fast": [20, 21, 22], "slow": [5, 6, 7], "stuck": ["skipped"] * 3},
}
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def rows(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def as_frame(results, metric=None, **options):
    return pd.read_csv(io.StringIO(results.table(metric, format="csv", **options)))


@pytest.fixture(scope="module")
def study():
    return results_of(runs(STUDY))


@pytest.fixture(scope="module")
def odd():
    return results_of(runs({name: {name: [1, 2] for name in NAMES} for name in NAMES}))


def test_one_metric_is_problems_by_solvers_with_a_ranking(study):
    table = study.table("iterations")
    assert rows(table)[0] == ["problem", "fast", "slow", "stuck"]
    assert rows(table)[2:4] == [
        ["p", "**11** [10, 12] (3/3)", "70 [50, -] (2/3, 1 error)", "- (0/3)"],
        ["q", "21 [20, 22] (3/3)", "**6** [5, 7] (3/3)", "skipped"],
    ]
    assert rows(table)[-1] == ["stuck", "-", "0/1", "", "0", "0/3", "1 skipped"]
    for fact in ["gap: 0.01", "1,000 iterations", "Seeds: 3", "Test CPU", "1 thread", "mean rank"]:
        assert fact in table


def test_the_overview_puts_each_winner_first_whatever_the_order_of_runs(study):
    table = study.table()
    assert rows(table)[2] == [
        "fast",
        "**1.10** [1, 1.20]",
        "**11** [10, 12]",
        "**0.00100**",
        "3/3",
        "",
    ]
    assert rows(table)[7][0] == "slow"
    assert results_of(runs(STUDY)[::-1]).table() == table


def test_another_target_changes_who_reached_it(study):
    assert as_frame(study, "iterations", target=0.6).reached.tolist() == [3, 2, 3, 3, 3, 0]


def test_every_view_counts_the_same_failures(study):
    for metric in ["seconds", "gap", "memory", "gradients"]:
        assert as_frame(study, metric).failed.tolist() == [0, 1, 0, 0, 0, 0]
        assert study.table(metric).count("1 error") == 1


def test_one_seed_gets_no_interval():
    results = results_of(runs({"p": {"a": [3], "b": [4]}}))
    assert rows(results.table("iterations"))[2] == ["p", "**3** (1/1)", "4 (1/1)"]
    assert "no interval" in results.table()
    assert as_frame(results)[["low", "high"]].isna().all(axis=None)


def test_times_are_never_pooled_across_machines():
    records = [
        run("p", "a", seed, 10 + 90 * (seed > 1), machine=f"m{seed // 2}", jobs=0)
        for seed in range(4)
    ]
    results = results_of([*records, run("p", "a", 4, "timeout", machine="head", jobs=0)])
    times = as_frame(results, "seconds")
    assert times[["machine", "median", "runs"]].to_numpy().tolist() == [["m0", 1, 3], ["m1", 10, 2]]
    assert as_frame(results, "iterations").runs.tolist() == [5]
    assert [row[0] for row in rows(results.table("seconds"))[2:4]] == ["p on m0", "p on m1"]


def test_folders_stand_side_by_side_and_share_a_reference(tmp_path):
    unknown = {"optimum": float("nan")}
    old = save([run("p", "a", 0, INF, **unknown), run("q", "a", 0, 1)], tmp_path / "old")
    new = save(
        [run("p", "a", 0, 5, **unknown), run("q", "a", 0, 1, fingerprint="?")], tmp_path / "new"
    )
    settled = Settled("p", "p", 0, 1e-3, 0.0, 5.0)
    (new / FILE).write_bytes(encoded(keyed([settled])))
    cells = as_frame(sb.load(old, new, old), "iterations")
    assert cells[["problem", "solver", "median"]].to_numpy().tolist() == [
        ["p", "a @ new", 5],
        ["p", "a @ old", INF],
        ["q @ new", "a @ new", 1],
        ["q @ old", "a @ old", 1],
    ]


def test_captions_state_what_differs_and_what_was_tuned():
    walk = '{"hitting_time": 12.5, "target_time": 3.0}'
    records = [
        run("p", "a", 0, 1, tuned='{"step": 0.25}', details=walk, budget_seconds=2.0),
        run("q", "a", 0, 1, target=0.5),
    ]
    table = results_of(records).table("memory")
    for fact in ["0.5 on q", "2 s on p", "step=0.25", "hitting time 12.5", "whole run"]:
        assert fact in table
    fixed = run("p", "a", 0, 1, tuned='{"step": 1, "on the reported start": "the same"}')
    assert "a had tuning on the reported start" in results_of([fixed]).table()


@pytest.mark.parametrize("metric", [None, "seconds"])
def test_names_stay_text_in_markdown_and_html(odd, metric):
    for html in [MARKDOWN.render(odd.table(metric)), odd.table(metric, format="html")]:
        page = Page(html)
        assert set(NAMES) <= set(page.texts)
        assert not page.tags & {"b", "a", "em"}


@given(st.text("ab1 _*`<>&;#[]()!\\|~:", min_size=1).filter(str.strip))
def test_any_name_survives_a_markdown_cell(name):
    html = MARKDOWN.render(f"| {markdown_text(name)} |\n| --- |")
    assert " ".join(name.split()) in Page(html).texts


def test_a_spreadsheet_runs_no_name(odd):
    assert set(as_frame(odd).solver) == {"'=1+1" if name[0] == "=" else name for name in NAMES}


def test_a_notebook_shows_tables(study):
    assert "table" in Page(study._repr_html_()).tags
    assert "<strong>11</strong>" in study.table("iterations")._repr_html_()


@given(st.floats(-1e300, 1e300))
@example(99.97)
def test_a_printed_number_is_within_rounding(value):
    assert float(figures(value)) == pytest.approx(value, rel=5.01e-3)
    assert not figures(value).endswith(".")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "secnds"}, "did you mean 'seconds'"),
        ({"metric": "accuracy"}, "no run here has a held-out accuracy"),
        ({"format": "docx"}, "choose from"),
        ({"target": -1}, "wrong target"),
    ],
)
def test_a_wrong_option_is_named(study, options, message):
    with pytest.raises(sb.InputError, match=message):
        study.table(**options)


def test_the_overview_of_a_finite_sum_shows_who_read_more_components():
    def sampling(name, count):
        trace = [checkpoint(n, 1 - n, component_gradients=count * n) for n in (0, 1)]
        return record("sum", name, 0, trace)

    table = results_of(
        [sampling("fair", 1.0), sampling("peeks", 50.0), run("z", "a", 0, 1)]
    ).table()
    assert [row[3] for row in rows(table)[:5] if "---" not in row[3]] == [
        "component gradients to target",
        "**1**",
        "50",
        "final gap",
    ]
