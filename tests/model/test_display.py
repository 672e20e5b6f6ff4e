"""Results at a prompt and in a notebook."""

from xml.etree import ElementTree

from support.corpora import clip, labelled, write

import manilock

MARKUP = "<b onclick='x'>$a$&"


def cells(value):
    table = ElementTree.fromstring(value._repr_html_())
    assert {element.tag for element in table.iter()} == {"table", "tr", "th", "td"}
    return [cell.text for cell in table.iter("td")]


def test_a_large_result_is_short_and_says_what_it_leaves_out(project):
    write("a", {f"{n}.wav": clip(n) for n in range(50)})
    result = manilock.diff("a", write("b", {"other.wav": clip("other")}), jobs=1)
    assert repr(result).startswith("Comparison(same=False, status='different', ")
    assert len(repr(result)) < 250
    assert "and 31 more" in cells(result)


def test_a_score_leads_with_its_eer_and_keeps_its_caveat(project):
    manilock.pin("mine", write("data", labelled()), protocol="protocol.txt")
    write(".", {"s.txt": "c0 3\nc1 1\nc2 2\nc3 4\nc4 0\n"})
    text = repr(manilock.score("mine", "s.txt"))
    assert text.startswith("ScoreResult(name='mine', eer=0, ")
    assert "unscored=1" in text


def test_users_text_stays_text(project):
    table = f"file,label,{MARKUP}\n{MARKUP}.wav,spoof,{MARKUP}\n"
    write("data", {f"{MARKUP}.wav": clip(0), "meta.csv": table})
    manilock.pin("mine", "data", protocol="meta.csv")
    assert cells(manilock.load("mine")) == [MARKUP, "spoof", "audio", MARKUP]
    write("data", {f"{MARKUP}.wav": clip(1)})
    assert any(f"{MARKUP}.wav" in (cell or "") for cell in cells(manilock.verify("mine")))
