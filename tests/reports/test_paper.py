"""Tables and figures that go into a paper as they are."""

import io
import json
import re
import shutil
import subprocess

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from typer.testing import CliRunner

import stepbench as sb
from stepbench.cli import app
from tests.reports.fabricated import INF, results_of, run, runs, save
from tests.reports.test_tables import NAMES, rows

LONG = "nmf-synthetic[conditioning=100,features=2000,rank=30,samples=100000]"
SOLVERS = ["a", "b", "c", "d", "e", "pgd[step=0.5]"]
TUNED = json.dumps({"step": "0.25", "trials": "16", "at the edge of its grid": "step"})
COSTS = {
    problem: {
        name: [(at + 1) * k for k in (11, 12, 13, 14, 15)] + [INF]
        for at, name in enumerate(SOLVERS)
    }
    for problem in ("p", LONG)
}
STYLE = {
    "labels": {"a": r"$\beta$-A & co", "pgd[step=0.5]": "PGD", "p": "Faces", LONG: "Planted"},
    "order": ["pgd[step=0.5]", "c", "p"],
    "colors": {"c": "red"},
}
IN_ORDER = ["PGD", "c", r"$\beta$-A & co", "b", "d", "e"]


@pytest.fixture(scope="module")
def study():
    return results_of(runs(COSTS, tuned=TUNED))


def test_a_table_takes_names_and_order_in_every_format(study):
    cells = pd.read_csv(io.StringIO(study.table("iterations", format="csv", **STYLE)))
    assert (list(cells.solver[:6]), list(cells.problem[::6])) == (IN_ORDER, ["Faces", "Planted"])
    assert list(cells["median"][:3]) == [81, 40.5, 13.5]
    grid = rows(study.table("iterations", transpose=True, intervals=False, **STYLE))
    assert [grid[0], grid[2]] == [["solver", "Faces", "Planted"], ["PGD", "81 (5/6)", "81 (5/6)"]]
    for format in ("markdown", "html", "latex"):
        for metric in (None, "seconds"):
            text = study.table(metric, format=format, **STYLE)
            assert not re.search(r"pgd|nmf|\binf\b|infty", text)


@pytest.mark.parametrize("metric", [None, "seconds"])
def test_latex_is_one_plain_table_and_tuning_has_its_own(study, metric):
    main, tuning = study.table(metric, format="latex", label="tab:x", **STYLE).split("\n\n")
    assert (main.count(r"\begin{tabular}"), "0.25" in main, "step=0.25" in tuning) == (1, 0, 1)
    assert len(re.search(r"\\caption\{(.*)\}\\label\{tab:x\}", main)[1]) < 200
    assert (
        tuning.index("Faces") < tuning.index("PGD") < tuning.index("-A") < tuning.index("Planted")
    )
    bare = study.table(metric, bare=True, **STYLE)
    assert re.fullmatch(r"\\begin\{tabular\}.*\\end\{tabular\}", bare, re.DOTALL)
    assert bare in main


@pytest.mark.skipif(not all(map(shutil.which, ["pdflatex", "pdftotext"])), reason="needs LaTeX")
def test_latex_compiles_fits_and_keeps_names(study, tmp_path):
    odd = results_of(runs({"p": {name: [1, 2] for name in NAMES}}))
    many = results_of(runs({f"p{at}": {"a": [1, 10**7, 9]} for at in range(70)}))
    with pytest.warns(UserWarning, match="longtable"):
        many.table("seconds", format="latex")
    narrow = [study.table(it, format="latex", part="main", **STYLE) for it in ("seconds", "gap")]
    assert all(r"\begin{table}" in table for table in narrow)
    tables = [it.table(by, format="latex") for it in (study, odd) for by in (None, "seconds")]
    signs = "Łoś\N{EN DASH}Erdős “Å” ±≤Δ²µ"
    labels = {"a": r"$x$~\cite{k_1}", "b": "[b]", "c": signs}
    tables.append(study.table("gap", format="latex", labels=labels, caption=r"5%, \ref{tab:gap}"))
    assert ("(U+" in tables[-1], tables[-1].count(r"$x$~\cite{k_1} &")) == (False, 3)
    body = [*narrow, *tables, r"\onecolumn", many.table("seconds", longtable=True)]
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "t.tex").write_text("\n".join([preamble, *body, r"\end{document}"]))
    call = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
    ran = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
    assert not re.findall("Overfull.*|Float too large.*", ran.stdout)
    text = subprocess.check_output(["pdftotext", "t.pdf", "-"], cwd=tmp_path, text=True)
    names = ["<b>x</b>", "a|b", "50%", "=1+1", "[a](b)", "*$x$*", "β-A & co", "p69"]
    assert [name for name in names if name not in text] == []


def test_cross_validated_scores_are_one_mean_in_every_view():
    def scored(xi, seed, score):
        columns = {"variant": seed % 3, "family": "smf", "problem_options": json.dumps({"xi": xi})}
        return run(
            f"smf[xi={xi}]", "s", seed, 5, measures={"accuracy": score, "f_score": score}, **columns
        )

    scores = [1.0, 1.0, 0.7, 1.0, 1.0, 0.58]
    results = results_of([scored(xi, *pair) for xi in (1, 2) for pair in enumerate(scores)])
    for table in (results.table("accuracy", part="main"), results.table(part="settings")):
        assert ("0.880" in table, "mean" in table) == (True, True)
    assert results.curves(y="accuracy")["median"].iloc[-1] == pytest.approx(0.88)


@pytest.mark.parametrize("how", ["new", "constrained", "one by one"])
def test_two_small_panels_share_a_legend_and_follow_the_authors_style(study, how, tmp_path):
    with mpl.rc_context({"font.family": "serif", "font.size": 8, "lines.linewidth": 0.9}):
        figure = Figure((6.5, 2.4), layout="constrained" if how == "constrained" else None)
        if how == "new":
            figure = study.plot(figsize=(6.5, 2.4), out=tmp_path / "f.pdf", **STYLE).figure
        elif how == "constrained":
            study.plot(ax=figure.subplots(1, 2), **STYLE)
        else:
            for ax, problem in zip(figure.subplots(1, 2), COSTS, strict=True):
                study.plot(ax=ax, problem=problem, **STYLE)
            figure.tight_layout()
        figure.draw_without_rendering()
    (legend,), first = figure.legends, figure.axes[0]
    assert [text.get_text() for text in legend.get_texts()] == IN_ORDER
    assert [ax.get_title() for ax in figure.axes] == ["Faces", "Planted"]
    assert (list(figure.get_size_inches()), first.get_position().height > 0.5) == ([6.5, 2.4], True)
    assert legend.get_window_extent().y1 <= first.xaxis.label.get_window_extent().y0
    shown = [text for text in figure.findobj(Text) if text.get_text().strip()]
    assert {(*it.get_family(), it.get_size()) for it in shown} == {("serif", 8)}
    assert not any("Median" in text.get_text() for text in shown)
    line = next(line for line in first.lines if line.get_label() == "c")
    assert (line.get_color(), line.get_linewidth()) == ("red", 0.9)


def test_remarks_on_tuning_name_the_metric_by_its_label_and_still_wrap():
    tuned = json.dumps({"for": "gap", "doubt": "many words " * 5})
    results = results_of(runs({"p": {"a": [1]}}, tuned=tuned))
    assert r"for: $g$; \\" in results.table(part="tuning", bare=True, labels={"gap": "$g$"})


def test_a_figure_takes_the_labels_of_a_table(study):
    ax = study.plot(ax=Figure().subplots(), problem="p", labels={"a": r"$k \le 2$~\cite{key}"})
    assert ax.get_legend().get_texts()[0].get_text() == r"$k \leq 2$"


def test_a_curve_that_another_covers_is_wider():
    twins = results_of(runs({"p": {"a": [50], "b": [50], "c": [500]}}))
    lines = twins.plot(ax=Figure().subplots()).lines
    widths = [line.get_linewidth() for line in lines if line.get_gid() == "series"]
    assert widths[0] > 1.5 * widths[1] == 1.5 * widths[2]


def test_scales_limits_and_bands_can_be_set(study):
    ax = study.plot(
        ax=Figure().subplots(), problem="p", xscale="linear", ylim=(0.1, 2), bands=False
    )
    assert (ax.get_xscale(), ax.get_yscale(), ax.get_ylim()) == ("linear", "log", (0.1, 2))
    assert not ax.collections
    np.testing.assert_array_equal(ax.lines[-1].get_xydata()[0], [0, 1])


def test_the_command_line_takes_the_same_choices(tmp_path):
    folder, out = str(save(runs(COSTS), tmp_path)), tmp_path / "f.svg"
    shared = ["-p", "p", "--name", "pgd[step=0.5]=PGD (s=1)", "--order", "pgd[step=0.5]"]
    table = CliRunner().invoke(app, ["table", folder, "--metric", "seconds", "--bare", *shared])
    assert "\\midrule\nPGD (s=1) & 8.10" in table.stdout
    own = ["--color", "c=#123456", "--x", "seconds", "--x", "gradients", "--figsize", "6.5", "2.4"]
    drawn = CliRunner().invoke(app, ["plot", "convergence", folder, "--out", out, *shared, *own])
    assert drawn.stderr.count("p: Median and 95% interval of 6 seeds.") == 2
    assert all(it in out.read_text() for it in ("#123456", "PGD (s=1)", 'width="468pt"'))


@pytest.mark.parametrize(
    ("view", "options", "message"),
    [
        ("table", {"labels": {"a": "X", "b": "X"}}, "both be called 'X'"),
        ("table", {"labels": ["a"]}, "labels is a dict"),
        ("table", {"label": "a b}"}, "label is a key"),
        ("table", {"part": "settings"}, "no settings table"),
        ("table", {"out": "runs.parquet"}, "a table is text"),
        ("plot", {"labels": {"a": "X", "b": "X"}}, "both be called 'X'"),
        ("plot", {"colors": {"a": "blurple"}}, "no colour"),
        ("plot", {"labels": {"a": r"$\nonsense$"}}, "cannot set the label"),
        ("plot", {"xscale": "sqrt"}, "choose from"),
        ("plot", {"ylim": (0, 1)}, "be positive"),
    ],
)
def test_a_wrong_choice_is_named(study, view, options, message):
    with pytest.raises(sb.InputError, match=message):
        getattr(study, view)(**options)


def test_a_misspelt_name_gets_a_warning(study):
    with pytest.warns(UserWarning, match=r"did you mean 'pgd\[step=0.5\]'"):
        study.table("gap", labels={"pgd[step=0.6]": "PGD"})
