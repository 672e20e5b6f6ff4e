"""The page in a real browser, opened from a file with the network off."""

import csv
import io
import shutil

import numpy as np
import pytest
import soundfile
from playwright.sync_api import sync_playwright
from support.corpora import clip, labelled, write

import manilock

NAMES = [
    "</script><script>document.title='ran'</script>",
    "<img src=x onerror=document.title='ran'>",
    "\"'><b>&amp; <!-- {{ 7 * 7 }}",
    "__proto__",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )


@pytest.fixture
def opened(browser, project):
    """Write a diff's page and open it. Any request or error fails the test."""
    page, faults = browser.new_page(offline=True), []
    address = (project / "r.html").as_uri()
    page.on("request", lambda r: r.url.startswith(("data:", address)) or faults.append(r.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))

    def open_page(*sides, **options):
        manilock.diff(*sides, html="r.html", **options)
        page.goto(address)
        return page

    yield open_page
    page.close()
    assert not faults


def protocol(name, rows):
    with open(name, "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([("id", "label", "attack"), *rows])
    return name


def column(page, number):
    return page.locator(f"#table td:nth-child({number})").all_text_contents()


def test_names_and_labels_stay_text(opened):
    ids = [name.replace("/", "") for name in NAMES]
    a = protocol("<i>a.csv", [(i, "spoof", name) for i, name in zip(ids, NAMES, strict=True)])
    b = protocol("b.csv", [(i, name, name) for i, name in zip(ids, NAMES, strict=True)])
    page = opened(a, b)
    assert page.title() == "<i>a.csv against b.csv · manilock diff"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert (sorted(column(page, 2)), sorted(column(page, 4))) == (sorted(ids), sorted(NAMES))
    assert page.locator("th[scope=row]").all_text_contents() == ["spoof", *sorted(NAMES)]
    for link, name in zip(page.locator("[data-field=attack]").all(), sorted(NAMES), strict=True):
        link.click()
        assert column(page, 4) == [name]


def test_a_hundred_thousand_rows_filter_sort_and_turn_pages(opened):
    rows = [(f"c{n:06}", "spoof", f"A{n % 10}") for n in range(100_000)]
    changed = [(name, "bonafide", attack) for name, _, attack in rows[:-7]]
    page = opened(protocol("a.csv", rows), protocol("b.csv", changed))
    status = page.locator("#status")
    assert status.text_content() == "Rows 1 to 50 of 100,000"
    assert column(page, 1)[:8] == ["removed"] * 7 + ["fields"]
    assert page.locator("*").count() < 2_000

    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.select_option("[name=attack]", "A3")
    assert status.text_content() == "Rows 1 to 50 of 10,000 that match, among 100,000"
    page.fill("#search", "C012 spoof")
    page.click("#next")
    assert (column(page, 2)[0], page.is_disabled("#next")) == ("c012503", True)
    for _ in range(2):
        page.click("th >> text='clip'")
    assert column(page, 2)[0] == "c012993"
    page.fill("#search", "nothing")
    assert status.text_content() == "No clip matches."
    spent = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    assert 0 < spent["ScriptDuration"] < 2


def test_the_plots_put_scores_where_they_belong(opened, project):
    rows = [(f"c{n}", "spoof" if n < 10 else "bonafide", NAMES[0]) for n in range(20)]
    old = {f"c{n}": n for n in range(20)} | {"c9": 10.5}
    new = old | {"c0": 19, "c1": 18.5, "c2": "inf"}
    write(
        project,
        {f: "".join(f"{c} {s}\n" for c, s in v.items()) for f, v in (("a", old), ("b", new))},
    )
    labels = protocol("labels.csv", rows)
    page = opened(labels, labels, scores=["a", "b"])
    figures = page.locator(".waterfall .n").all_text_contents()
    assert figures == ["10.00%", "0.00", "0.00", "0.00", "+20.00", "0.00", "30.00%"]
    start, rise, end = (page.locator(".track i").nth(n).bounding_box() for n in (0, 4, 6))
    assert (rise["x"], rise["x"] + rise["width"]) == pytest.approx((start["x"], end["x"]), abs=2)
    page.add_style_tag(content="polyline { stroke-dasharray: none !important }")
    on_curve = """({children: [line, eer]}) =>
        line.isPointInStroke(new DOMPoint(eer.cx.baseVal.value, eer.cy.baseVal.value))"""
    for side in "ab":
        assert page.locator(f".curve.{side}").evaluate(on_curve)
    assert page.locator("#scatter circle[cx='0.0'][cy='0.0']").count() == 1
    assert "1 clip with an infinite score" in page.text_content("#scatter")
    assert page.locator("#moved tbody tr").first.locator("td").all_text_contents() == [
        *("c2", "spoof", NAMES[0], "unknown", "2", "inf")
    ]
    page = opened(labels, labels, scores="a", claimed=5)
    assert (page.locator("polyline").count(), page.locator("#scatter").count()) == (1, 0)
    assert "claimed for B" in page.text_content(".waterfall")


def test_pictures_and_players_load_in_both_themes_and_print_light(opened, tmp_path):
    odd = io.BytesIO()
    soundfile.write(odd, np.array([[np.nan, 9.0], [np.inf, 0]]), 96_000, "FLOAT", format="WAV")
    a = write(tmp_path / "a", labelled())
    b = write(
        tmp_path / "b", labelled() | {"wav/c0.wav": clip(0, "FLAC"), "wav/c1.wav": odd.getvalue()}
    )
    page = opened(a, b, protocol=a / "protocol.txt", players=True)
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)") == [320] * 6
    assert "zero throughout" in page.locator(".example").last.text_content()
    player = page.locator("audio").last
    seconds = "a => a.readyState ? a.duration : new Promise(r => a.oncanplay = () => r(a.duration))"
    assert player.evaluate(seconds) == pytest.approx(0.05)

    def ink(**media):
        page.emulate_media(**media)
        return page.evaluate("getComputedStyle(document.body).color")

    assert ink(color_scheme="light") != ink(color_scheme="dark")
    assert ink(media="print", color_scheme="dark") == ink(media="screen", color_scheme="light")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
