import re

import pyarrow.parquet as pq
import pytest

import stepbench as sb
from stepbench.reports.reproduce import reproduction
from tests.reports.fabricated import INF, results_of, run, runs, save


@pytest.mark.parametrize("cost", ["timeout", "skipped", "diverged", INF, 0])
def test_a_report_is_written_when_nothing_went_well(cost, tmp_path):
    results_of(runs({"p": {"a": [cost], "b": [cost]}})).report(tmp_path / "r.html", figures=3)
    page = (tmp_path / "r.html").read_text()
    page = re.sub("<template>.*?</template>", "", page, flags=re.DOTALL)  # the other targets
    assert ("none reached the target" in page) == (cost != 0)
    assert ("No run failed" in page) == (not isinstance(cost, str))


def test_the_python_call_in_a_report_reproduces_the_runs():
    problem = "nmf-synthetic[features=8,rank=2,samples=9]"
    first = sb.run(problem, sb.solver("pgd", step=0.01, label="it's PGD"), seeds=[3], iterations=4)
    (code,), scope = reproduction(first.runs), {}
    exec(code, scope)
    columns = ["problem", "solver", "seed", "iterations", "objective", "version"]
    assert scope["results"].runs[columns].equals(first.runs[columns])


def test_the_commands_take_several_folders(command, tmp_path):
    for name, cost in [("old", 9), ("new", 3)]:
        save([run("p", "a", 0, cost, command=f"stepbench run {name}")], tmp_path / name)
    ran = command("report", "old", "new", "--out", "site/both.html", "--figures", 0)
    assert (ran.returncode, ran.stdout) == (0, "site/both.html\n"), ran.stderr
    page = (tmp_path / "site/both.html").read_text()
    assert all(
        text in page for text in ["a @ old: 3 times", "stepbench run old", "stepbench run new"]
    )
    assert command("plot", "convergence", "old", "new", "--x", "seconds").returncode == 0
    assert (tmp_path / "convergence.pdf").exists()
    assert re.search(
        r"a @ new +\| a @ old", command("table", "old", "new", "--metric", "seconds").stdout
    )


def test_bad_folders_are_refused_and_nothing_is_written(command, tmp_path):
    (tmp_path / "empty").mkdir()
    (file,) = save([run("p", "a", 0, 1)], tmp_path / "newer").glob("*.parquet")
    pq.write_table(pq.read_table(file).replace_schema_metadata({"stepbench.format": "99"}), file)
    for folder, message in [("empty", "holds no runs"), ("newer", "upgrade stepbench")]:
        ran = command("report", folder)
        assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
        assert message in ran.stderr
    assert not list(tmp_path.glob("**/*.html"))
    with pytest.raises(sb.InputError, match="HTML"):
        results_of([run("p", "a", 0, 1)]).report(file)


def test_the_python_calls_make_no_pairing_that_did_not_run():
    costs = {"p": {"a": [1], "b": [1]}, "q": {"a": [1]}, "r": {"a": [1], "b": [1]}}
    (code,) = reproduction(results_of(runs(costs, command="")).runs)
    assert re.findall(r"(\[.*\]),\n +(\[.*\]),", code) == [
        ("['p', 'r']", "['a', 'b']"),
        ("['q']", "['a']"),
    ]


def test_a_list_of_targets_is_offered_as_given(tmp_path):
    results, file = results_of(runs({"p": {"a": [3], "b": [5]}})), tmp_path / "r.html"
    results.report(file, target=[0.5, "objective=0.1"], figures=0)
    assert re.findall("<option>(.*?)<", file.read_text()) == ["gap 0.5", "objective 0.1 or less"]
    with pytest.raises(sb.InputError, match="up to 8 targets"):
        results.report(file, target=list(range(9)))
