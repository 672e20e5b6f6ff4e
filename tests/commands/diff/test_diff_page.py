"""The page in a real browser, opened from a file with the network off."""

import csv
import io
import shutil
import subprocess
import unicodedata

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
    page.set_viewport_size({"width": 390, "height": 700})
    assert page.locator(".scroll").evaluate_all("a => a.every(s => s.scrollWidth <= s.clientWidth)")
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


def ids(page):
    return page.locator("#table td.is-clip").all_text_contents()


def changed_copy(project, names):
    """Write the folders a and b, in which each name holds another recording."""
    for side in "ab":
        write(project / side, {f"{name}.wav": clip(side + name) for name in names})
    return "a", "b"


def relabelled(names):
    return [
        protocol(f"{side}.csv", [(name, label, f"A{n % 3}") for n, name in enumerate(names)])
        for side, label in (("a", "spoof"), ("b", "bonafide"))
    ]


def drawn(page):
    return page.locator(".example figcaption code").all_text_contents()


def test_examples_fill_the_allowance_with_the_scores_that_moved_most(opened, project):
    names = [f"c{n}" for n in range(42)]
    sides = changed_copy(project, names)
    write(project, {"a/same.wav": clip(1), "b/same.wav": clip(1), "a/gone.wav": clip(2)})
    assert len(drawn(opened(*sides))) == 16
    labels = protocol(
        "labels.csv",
        [(c, ("spoof", "bonafide")[n % 2], "") for n, c in enumerate([*names, "same", "gone"])],
    )
    for side, sign in (("a", 0), ("b", -1)):
        write(project, {f"{side}.txt": "".join(f"c{n} {n / 7 + sign * n}\n" for n in range(42))})
    options = {"protocol": labels, "scores": ["a.txt", "b.txt"], "bootstrap": 0}
    assert drawn(opened(*sides, **options)) == [*names[:26:-1], "gone"]

    page = opened(*sides, **options, example=["c3", "same.wav", "c3", "c41"])
    assert drawn(page)[:4] == ["c3", "same", "c41", "c40"]
    assert page.locator(".example").count() == 16
    assert page.locator(".example .chip").nth(1).text_content() == "unchanged"
    assert page.locator("#table a").count() == 15
    page.click("th >> text='score change'")
    assert ids(page)[:2] == ["c41", "c40"]
    for link in (page.locator("#table a").nth(1), page.locator("#moved a").nth(1)):
        link.click()
        assert page.text_content(":target figcaption code") == "c40"
    page.click(":target figcaption a")
    assert (page.input_value("#search"), ids(page)) == ("c40", ["c40"])


def test_a_row_without_an_example_shows_the_command_that_makes_it(opened, project, cli):
    names = ["plain", "it's $(touch ran) `x` ;&!", "--json", "two\nlines", "=x", "caf\u00e9 *"]
    # The names with "!" sort first, and take every example.
    changed_copy(project, [*(f"!{n}" for n in range(16)), *names])
    (project / "a").rename("my a")
    page = opened("my a", project / "b")
    shown, options = [name.replace("\n", "\\n") for name in names], []
    for name in shown:
        page.fill("#search", name)
        assert page.locator("#table a").count() == 0
        command = page.inner_text("#table .command code")
        shell = ["sh", "-c", 'manilock() { printf "%s\\0" "$@"; }; ' + command]
        words = subprocess.check_output(shell, text=True).split("\0")[:-1]
        assert words == ["diff", "my a", "./b", "--html", "example.html", "--example", name]
        options += words[-2:]
    cli(*words[:-2], *options, status=1)
    shutil.copy("example.html", "r.html")
    page.reload()
    assert drawn(page)[: len(names)] == shown


def test_the_command_keeps_how_the_sides_are_read_but_no_local_folder(opened, tmp_path):
    a, b = (write(tmp_path / side, labelled(n)) for side, n in (("v1", 5), ("v2", 6)))
    page = opened(a, b, protocol=b / "protocol.txt", bonafide="bonafide", audio=False)
    page.fill("#search", "c5")
    assert page.inner_text("#table .command code") == (
        "manilock diff FOLDER/v1 FOLDER/v2 --protocol FOLDER/protocol.txt --bonafide bonafide "
        "--html example.html --example c5"
    )
    assert "Write the local folders" in page.inner_text(".inspector")


def test_search_finds_files_fields_and_either_unicode_form(opened, project):
    composed = "Zo\u00eb_1"
    decomposed = unicodedata.normalize("NFD", composed)
    names = ["aa_c1", "c1", "c10", "C1", composed]
    for side in "ab":
        write(
            project / side,
            {
                f"in{side}/{n}.{'wav' if side == 'a' else 'flac'}": clip(side + n, "WAV")
                for n in names
            },
        )
        rows = [
            f"{n},spoof,{decomposed * (n == 'c10')},room{i}{side},hunter2{side}"
            for i, n in enumerate(names)
        ]
        write(project, {f"{side}.csv": "\n".join(["id,label,text,room,password", *rows])})
    page = opened("a", "b", protocol=["a.csv", "b.csv"])
    for query, found in {
        "c1": ["c1", "C1", "aa_c1", "c10"],
        "C1": ["C1", "c1", "aa_c1", "c10"],
        "c10.wav": ["c10"],
        "inb/aa_c1.flac": ["aa_c1"],
        "/data/v2/c10.flac": ["c10"],
        "room2b": ["c10"],
        "ROOM0A spoof": ["aa_c1"],
        composed: [composed, "c10"],
        decomposed: [composed, "c10"],
    }.items():
        page.fill("#search", query)
        assert ids(page) == found, query
    assert "ina/Zo\u00eb_1.wav" in page.inner_text(".inspector")
    assert "hunter2" not in page.content()


def test_ids_sort_naturally(opened):
    names = ["a9", "a10", "A11", "a100", "b1_2", "b1_10", "b02", "b" + "9" * 30, "b1" + "0" * 30]
    page = opened(*relabelled(sorted(names)))
    assert ids(page) == names
    for expected in (names, names[::-1]):
        page.click("th >> text='clip'")
        assert ids(page) == expected


def test_the_filters_and_the_table_agree_after_back(opened, project):
    page = opened(*relabelled([f"c{n}" for n in range(600)]))

    def view():
        controls = page.input_value("#search"), page.input_value("[name=label]")
        return *controls, page.text_content("#status"), ids(page)

    page.fill("#search", "c1")
    page.select_option("[name=label]", "spoof")
    page.click("th >> text='clip'")
    page.click("th >> text='clip'")
    page.click("#next")
    before = view()
    assert before[:3] == ("c1", "spoof", "Rows 51 to 100 of 111 that match, among 600")

    page.goto((project / "r.html").as_uri() + "?another-document")
    page.go_back()
    assert view() == before
    page.reload()
    assert view() == before
    page.click("[data-value=A2]")
    after = view()
    assert after[:3] == ("", "Any class", "Rows 1 to 50 of 200 that match, among 600")
    page.go_back()
    assert view() == before
    page.go_forward()
    page.click("nav >> text=Breakdown")
    assert view() == after
    page.click("#clear")
    assert page.text_content("#status") == "Rows 1 to 50 of 600"


def test_each_pager_keeps_the_focus_and_its_place(opened):
    page = opened(*relabelled([f"c{n}" for n in range(120)]))
    top, bottom = page.locator(".pager").all()
    assert (
        top.bounding_box()["y"]
        < page.locator("#table").bounding_box()["y"]
        < bottom.bounding_box()["y"]
    )
    for pager in (top, bottom):
        for name, first in ((".next", "c100"), (".previous", "c0")):
            button = pager.locator(name)
            button.focus()
            for _ in range(3):
                page.keyboard.press("Enter")
                assert button.evaluate("b => b === document.activeElement")
                assert 0 <= button.bounding_box()["y"] < page.viewport_size["height"]
            assert ids(page)[0] == first
    top.locator("input").fill("99")
    page.keyboard.press("Enter")
    assert (ids(page)[0], bottom.locator("input").input_value()) == ("c100", "3")


@pytest.fixture
def wide(opened):
    """A table of 47-character ids, long fields and long details."""
    names = [f"librispeech_train_clean_360_{n:04}_hifigan_v1_copy"[:47] for n in range(60)]
    return opened(
        *(
            protocol(
                f"{side}.csv",
                [(name, "spoof", f"tts_models_en_{side}_tacotron2_DDC_ph") for name in names],
            )
            for side in "ab"
        )
    )


@pytest.mark.parametrize("width", [390, 800, 1280])
def test_id_and_detail_are_visible_together(wide, width):
    wide.set_viewport_size({"width": width, "height": 700})
    wide.reload()
    wide.locator("#table tbody button").first.click()
    assert wide.evaluate("document.documentElement.scrollWidth") == width
    for cell in ("td.is-clip code", "td.is-detail", ".command code"):
        box = wide.locator(cell).first.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= width and box["width"] > 150
    if width == 1280:
        assert wide.locator("td.is-clip code").first.evaluate("c => c.getClientRects().length") == 1


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")
def test_a_printed_table_repeats_its_header(wide):
    wide.set_viewport_size({"width": 390, "height": 700})
    text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=wide.pdf(format="A5"))
    sheets = [sheet for sheet in text.decode().split("\f") if "librispeech" in sheet]
    assert len(sheets) > 1
    for sheet in sheets:
        assert ["change", "clip", "class", "attack", "detail"] in map(str.split, sheet.splitlines())
