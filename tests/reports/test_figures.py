import json
from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import stepbench as sb
from stepbench.reports.figures.style import style
from tests.reports.fabricated import checkpoint, record, results_of, run, runs, save

LONG = "_a $solver^{$ with a long name[first_option=0.001,second_option=1000,third=something]"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Real runs that every kind of figure but the graph can draw."""
    solvers = ["hals", sb.solver("mu", label=LONG), "pgd[step=[0.0001,0.001,1e200]]"]
    out = tmp_path_factory.mktemp("study")
    problems = "nmf-mnist[rank=5,samples=[20,40]]"
    return sb.run(problems, solvers, seeds=2, iterations=30, save_points=True, out=out)


def curves(ax):
    return {line.get_label(): line for line in ax.lines if line.get_gid() == "series"}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("convergence", {"x": "seconds"}),
        ("convergence", {"x": "blocks", "y": "objective"}),
        ("complexity", {}),
        ("performance-profile", {}),
        ("data-profile", {}),
        ("sensitivity", {}),
        ("scaling", {"metric": "memory"}),
        ("atoms", {}),
    ],
)
def test_nothing_is_clipped_or_covered(study, kind, options):
    figure = study.plot(kind, **options).figure
    figure.draw_without_rendering()
    boxes = [ax.get_tightbbox() for ax in figure.axes]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    for ax in filter(lambda ax: ax.get_legend(), figure.axes):
        assert ax.get_legend().get_window_extent().y1 < ax.xaxis.label.get_window_extent().y0


def test_a_figure_is_saved_in_three_formats(study, tmp_path):
    for suffix, magic in [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")]:
        study.plot("data-profile", out=tmp_path / f"figure.{suffix}")
        assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(magic)
    assert b"/Type3" not in (tmp_path / "figure.pdf").read_bytes()


def test_a_solver_keeps_its_look_in_every_figure(study):
    def look(*arguments, **options):
        line = curves(study.plot(*arguments, **options))[LONG]
        return line.get_color(), line.get_marker(), line.get_linestyle()

    assert look("convergence") == look("data-profile", solvers=LONG) == look("scaling")
    assert look("data-profile", order=["elsewhere", "hals", LONG])[0] == style(2)["color"]


def test_solvers_differ_without_colour():
    assert len({(style(at)["linestyle"], style(at)["marker"]) for at in range(45)}) == 45


def test_convergence_draws_the_median_of_the_traces_on_the_given_axes(study):
    ax, problem = Figure().subplots(), study.runs.problem[0]
    assert study.plot("convergence", ax=ax, problem=problem) is ax
    own = study.traces.query("problem == @problem and solver == 'hals' and iteration > 0")
    expected = own.groupby("iteration").gap.median()
    np.testing.assert_allclose(curves(ax)["hals"].get_xydata(), expected.reset_index())
    assert "(2/2)" in ax.caption


def test_a_slow_or_diverging_solver_leaves_the_others_readable():
    def trace(pace, power):
        return [checkpoint(n, (n + 1.0) ** power, seconds=pace * n) for n in (0, 1, 10, 100)]

    solvers = {"quick": trace(1, -1), "slow": trace(100, -1), "wild": trace(1, 50)}
    results = results_of([record("p", name, 0, rows) for name, rows in solvers.items()])
    ax = results.plot("convergence", x="seconds")
    spread = np.ptp((ax.transData - ax.transAxes).transform(curves(ax)["quick"].get_xydata()), 0)
    assert (spread > 0.35).all()
    assert not ax.collections  # one seed, so no band


def test_finite_sums_plot_against_component_gradients():
    rows = [checkpoint(n, 1 / (n + 1), component_gradients=50.0 * n) for n in range(3)]
    ax = results_of([record("p", "a", 0, rows, details='{"components": 50}')]).plot("convergence")
    assert (ax.get_xlabel(), list(curves(ax)["a"].get_xdata())) == (
        "component gradients",
        [50, 100],
    )


def test_time_curves_keep_machines_apart():
    results = results_of([run("p", "a", seed, 5, machine=f"m{seed}", jobs=0) for seed in range(2)])
    assert list(curves(results.plot("convergence", x="seconds"))) == ["a on m0", "a on m1"]


def test_sensitivity_and_scaling_put_each_cell_at_its_option(study):
    ax = study.plot("sensitivity", problem=study.runs.problem[0])
    gaps = study.runs[:10].query("method == 'pgd'").groupby("solver").gap.median()
    np.testing.assert_allclose(curves(ax)["pgd"].get_xydata().T, [[1e-4, 1e-3, 1e200], gaps])
    memory = study.runs.query("solver == 'hals'").groupby("problem").memory.median() / 2**20
    line = curves(study.plot("scaling", metric="memory"))["hals"]
    np.testing.assert_allclose(line.get_xydata().T, [[20 * 784, 40 * 784], memory])


def test_atoms_come_from_the_saved_point_also_among_folders(study, tmp_path, tmp_path_factory):
    (folder,) = tmp_path_factory.getbasetemp().glob("study[0-9]")
    both, problem = sb.load(save([run("p", "hals", 0, 1)], tmp_path), folder), study.runs.problem[0]
    ax = both.plot("atoms", problem=problem, solvers=f"hals @ {folder.name}", seed=1)
    atom = study.point(problem, "hals", 1)[1][1].reshape(28, 28)
    np.testing.assert_allclose(ax.images[0].get_array()[1:29, 30:58], atom / atom.max())


def test_the_graph_shows_each_node_with_its_visits():
    walk = {"edges": [[0, 1], [1, 2]], "visits": [3, 5, 0], "hitting_time": 4.0}
    ax = results_of([run("p", "a", 0, 1, details=json.dumps(walk))]).plot("graph")
    edges, nodes = ax.collections
    assert (len(edges.get_segments()), list(nodes.get_array())) == (2, [3, 5, 0])
    assert "hitting time 4" in ax.get_title()


def test_a_crowd_is_cut_to_the_best_and_says_so():
    ax = results_of(runs({"p": {f"s{at}": [at] for at in range(1, 21)}})).plot("data-profile")
    assert set(curves(ax)) == {f"s{at}" for at in range(1, 17)}
    assert "16 of 20" in ax.get_legend().get_title().get_text().replace("\n", " ")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("convergance", {}, "did you mean 'convergence'"),
        ("convergence", {"metric": "seconds"}, "unknown option of convergence"),
        ("convergence", {"x": "gap"}, "x must be a cost"),
        ("convergence", {"solvers": ["b"]}, "unknown solver"),
        ("convergence", {"out": "figure.doc"}, "end it with"),
        ("atoms", {}, "saved points"),
        ("sensitivity", {}, "grid"),
        ("scaling", {}, "their own size"),
    ],
)
def test_a_wrong_call_is_named_and_leaves_no_figure(kind, options, message):
    with pytest.raises(sb.InputError, match=message):
        results_of([run("p", "a", 0, 1)]).plot(kind, **options)
    assert not pyplot.get_fignums()
