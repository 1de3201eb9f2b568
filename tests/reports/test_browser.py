"""The report as its reader meets it: from a file, in Chromium, with no network."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from stepbench.reports.escaping import latex_text
from tests.reports.fabricated import checkpoint, record, results_of, run

playwright = pytest.importorskip("playwright.sync_api")
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")

ODD = "<b>x</b>&amp;%{y}$a$</script>_"
MESSAGE = "</textarea><img src=x> " + "long_" * 30 + " THE END"
MANY = [f"filler-with-a-long-name-{at}" for at in range(7)]
CURVE = "figure[aria-label='convergence p']"


def falling(solver, seed, rate, floor, accuracy):
    rows = [
        checkpoint(k, floor + (1 - floor) * (rate + seed / 100) ** k, accuracy=accuracy)
        for k in range(41)
    ]
    return record("p", solver, seed, rows)


@pytest.fixture(scope="module")
def results():
    """`early` is first at a gap of 0.01, and never gets to 0.0001."""
    solvers = {"early": (0.3, 1e-3, 0.7), ODD: (0.5, 0, 0.9), "slow": (0.95, 0, 0.8)}
    records = [falling(name, seed, *own) for name, own in solvers.items() for seed in range(3)]
    records += [run("p", "broken", 0, "error") | {"message": MESSAGE}]
    return results_of(records + [run("q", name, 0, 10 + at) for at, name in enumerate(MANY)])


@pytest.fixture(scope="module")
def report(results, tmp_path_factory):
    results.report(file := tmp_path_factory.mktemp("report") / "report.html", [0.01, 1e-4], 3)
    return file


@pytest.fixture(scope="module")
def _tab(report):
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = driver.chromium.launch(executable_path=BROWSER, args=quiet)
        tab = browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"])
        tab.set_default_timeout(30_000)
        tab.complaints = []
        tab.on("console", lambda message: tab.complaints.append(message.text))
        tab.on("pageerror", lambda error: tab.complaints.append(error))
        local = ("file:", "blob:", "data:")
        tab.on("request", lambda it: it.url.startswith(local) or tab.complaints.append(it.url))
        yield tab


@pytest.fixture
def page(_tab, report):
    _tab.goto("about:blank")
    _tab.set_viewport_size({"width": 1300, "height": 900})
    _tab.emulate_media(media="null", color_scheme="light")
    _tab.goto(report.as_uri())
    _tab.wait_for_selector("body[data-drawn]")
    yield _tab
    assert _tab.complaints == []


def plotted(page, expression, figure=CURVE):
    return page.locator(f"{figure} .plot").evaluate(f"plot => plot.{expression}")


def expect_shown(page, count):
    shown = "data.filter(it => it.showlegend !== false && it.visible === true).length"
    page.wait_for_function(f'document.querySelector("{CURVE} .plot").{shown} === {count}')


def winners(page):
    return page.locator("#winners tbody").first.locator("tr").first.locator("td").all_inner_texts()


def test_a_target_sets_winners_and_charts_and_back_keeps_them(page, report, results):
    assert report.stat().st_size < 3e6
    said = page.locator("#winners p").first.inner_text()
    assert all(part in said for part in ("gap: 0.01", "Budget: 1,000 iterations", "Seeds: 1"))
    assert (winners(page)[1], winners(page)[4]) == ("early", "broken, slow")
    profile = plotted(page, "data.map(it => it.y.at(-1))", ".chart >> nth=0 >>")
    page.select_option("#target", label="gap 0.0001")
    page.select_option(f"{CURVE} select", label="gap against seconds")
    page.uncheck(f"{CURVE} [name=x]")
    page.locator(f"{CURVE} .legendtoggle").nth(3).click()
    for has_left in (False, True):
        if has_left:
            page.goto("about:blank")
            page.go_back()
            page.wait_for_selector("body[data-drawn]")
        expect_shown(page, 3)
        page.wait_for_function("history.state.hiddenSolvers.some(it => it.has('slow'))")
        assert (winners(page)[1], winners(page)[4]) == (ODD, "broken, early, slow")
        assert plotted(page, "data.map(it => it.y.at(-1))", ".chart >> nth=0 >>") != profile
        assert page.input_value("#target") == "gap 0.0001"
        assert page.input_value(f"{CURVE} select") == "gap against seconds"
        assert not page.is_checked(f"{CURVE} [name=x]")
        across = plotted(page, "layout.xaxis")
        assert (across["title"]["text"], across["type"]) == ("seconds", "linear")
        # The curve meets the target where the table says.
        x, y = np.array(
            plotted(page, "data.filter(it => it.customdata).map(it => [it.x, it.y])[0]")
        )
        median = results.costs("seconds", 1e-4)[results.runs.solver == ODD].median()
        assert x[y <= 1e-4][0] == pytest.approx(median)


def test_the_reader_hides_isolates_reads_zooms_and_saves(page):
    figure = page.locator(CURVE)
    names = figure.locator(".legendtext").all_text_contents()
    assert names == [ODD, "broken", "early", "slow"]
    entry = figure.locator(".legendtoggle")
    entry.nth(3).click()
    expect_shown(page, 3)
    figure.locator("select").select_option(label="gap against seconds")
    expect_shown(page, 3)
    entry.nth(0).dblclick()
    expect_shown(page, 1)

    point = figure.locator(".scatterlayer .point").nth(1).bounding_box()
    page.mouse.move(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2)
    tip = figure.locator(".hovertext").text_content()
    seconds, value = re.fullmatch(
        rf"{re.escape(ODD)}seconds: ([\d.]+)gap: (\S+) \[.*\]", tip
    ).groups()
    assert float(value) == pytest.approx(0.51 ** round(10 * float(seconds)), rel=1e-4)
    assert page.locator("b, img").count() == 0

    whole, box = plotted(page, "layout.xaxis.range"), figure.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 250, box["y"] + 150, steps=3)
    page.mouse.up()
    low, high = plotted(page, "layout.xaxis.range")
    assert whole[0] < low < high < whole[1]
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f'document.querySelector("{CURVE} .plot").layout.font.color > "#a"')
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 27)"
    assert plotted(page, "layout.xaxis.range") == [low, high]

    saved = {}
    for kind in ("SVG", "PNG"):
        with page.expect_download() as download:
            figure.get_by_text(f"Save as {kind}").click()
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    assert saved["convergence-p.png"].startswith(b"\x89PNG")
    assert b"rgb(22, 24, 27)" not in (svg := saved["convergence-p.svg"])
    assert (b"seconds" in svg, b"early" in svg) == (True, False)
    figure.locator("[data-title='Reset axes']").click()
    assert plotted(page, "layout.xaxis.range") == whole
    assert figure.locator("[data-title^=Share]").count() == 0


def test_arrows_follow_the_values_and_latex_follows_the_rows(page):
    table = page.locator("#figures .table").first
    heading = table.locator("th", has_text="accuracy")
    for arrow, order in [
        ("descending", [ODD, "slow", "early"]),
        ("ascending", ["early", "slow", ODD]),
    ]:
        heading.click()
        assert heading.get_attribute("aria-sort") == arrow
        assert table.locator("td:first-child").all_inner_texts() == [*order, "broken"]
        table.locator(".copy").click()
        table.get_by_text("Copied").wait_for()
        source = page.evaluate("navigator.clipboard.readText()")
        body = source.split("\\midrule\n")[1].split("\n\\bottomrule")[0]
        assert len(rows := body.splitlines()) == 4
        assert all(map(str.startswith, rows, [latex_text(name[:9]) for name in order]))
        assert "<b>" not in source
    (heading := table.locator("th", has_text="iterations")).click()
    assert heading.get_attribute("aria-sort") == "ascending"
    assert table.locator("td:first-child").all_inner_texts()[:2] == ["early", ODD]


def beyond(page, selector, width):
    """What is wider than the page, or is cut by its own box."""
    return page.locator(selector).evaluate_all(
        "(all, width) => all.filter(it => it.getBoundingClientRect().right > width"
        " || it.scrollWidth > it.clientWidth + 1).map(it => it.textContent)",
        width,
    )


def test_a_phone_and_paper_cut_nothing_off(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function(f'document.querySelector("{CURVE} .plot").layout.width < 390')
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert beyond(page, "#winners .prose td, #failures td, .plot", 390) == []
    assert page.locator("#failures td").last.inner_text() == MESSAGE

    page.set_viewport_size({"width": 1300, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    assert page.locator("#tables details[open]").count() == 1
    page.set_viewport_size({"width": 680, "height": 800})
    page.emulate_media(media="print")
    page.wait_for_function(f'document.querySelector("{CURVE} .plot").layout.width === 330')
    assert plotted(page, "layout.paper_bgcolor") == "#ffffff"
    assert beyond(page, "td, th, .scroll, .plot", 680) == []
    if shutil.which("pdftotext"):
        text = subprocess.check_output(
            ["pdftotext", "-raw", tmp_path / "report.pdf", "-"], text=True
        )
        text = "".join(text.split())
        assert all(part in text for part in ("THEEND", "Peakmemory(MiB);", "sharesolved"))
        # The last column of a wide table, in a part that was folded.
        assert MANY[-1] in text.split("Peakmemory(MiB);")[1].split("Ranking")[0]
