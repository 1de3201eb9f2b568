import json
import re
import shutil

import pyarrow.parquet as pq
import pytest

import stepbench as sb
from stepbench.reports.reproduce import reproduction
from tests.reports.fabricated import INF, results_of, run, runs, save
from tests.reports.test_profiles import KNOWN

ODD = "</script></textarea><b>|_%"
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_report_works_offline_in_a_browser(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    study = {name: {ODD if s == "b" else s: own[s] for s in own} for name, own in KNOWN.items()}
    results_of(runs(study)).report(file := tmp_path / "report.html", figures=4)
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = driver.chromium.launch(executable_path=BROWSER, args=quiet)
        page = browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"])
        page.set_default_timeout(10_000)
        complaints, requests = [], []
        page.on("console", complaints.append)
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())

        assert page.locator("h2").all_inner_texts()[:2] == ["Who won", "What failed"]
        winners = page.locator("#winners table").first.locator("td:nth-child(2)").all_inner_texts()
        assert winners == ["a", f"{ODD}, level with a", ODD, ODD, "none reached the target"]
        assert page.locator("#failures tbody tr").count() == 3
        assert page.locator("b").count() == 0
        assert page.evaluate("[...document.images].map(it => it.naturalWidth > 0)") == [True] * 4

        times = page.locator("#tables .table").first
        for order in (["p1", "p3", "p2", "p4", "p5"], ["p2", "p3", "p1", "p4", "p5"]):
            times.locator("th", has_text=re.compile("^a$")).click()
            assert times.locator("td:first-child").all_inner_texts() == order
        times.get_by_text("Copy as LaTeX").click()
        times.get_by_text("Copied").wait_for()
        assert r"\toprule" in page.evaluate("navigator.clipboard.readText()")

        page.locator("#profile summary").click()
        page.get_by_role("checkbox", name=ODD).uncheck()
        drawn = [
            json.loads(it.get_attribute("data-steps")) for it in page.locator("[data-steps]").all()
        ]
        assert [[ratio for ratio, _ in steps] for steps in drawn] == [[1, 1, 2], [1, 1, 8]]
        assert [steps[-1][1] for steps in drawn] == pytest.approx([0.6, 0.6])

        for width in (1400, 340):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (complaints, requests) == ([], [file.as_uri()])


@pytest.mark.parametrize("cost", ["timeout", "skipped", "diverged", INF, 0])
def test_a_report_is_written_when_nothing_went_well(cost, tmp_path):
    results_of(runs({"p": {"a": [cost], "b": [cost]}})).report(tmp_path / "r.html", figures=3)
    page = (tmp_path / "r.html").read_text()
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
