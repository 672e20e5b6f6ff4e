"""Scoring with no pin: on a recipe alone, and on a protocol that a recipe reads."""

import random

import pytest
from support.corpora import dfadd_names

import manilock


@pytest.fixture
def scores(project):
    rng = random.Random(0)
    rows = {name: rng.gauss(name.count("_") == 1, 1) for name in dfadd_names()}
    write(project / "all.txt", rows)
    labels = (f"{name},{'bonafide' if name.count('_') == 1 else 'spoof'}\n" for name in rows)
    (project / "labels.csv").write_text("file_name,label\n" + "".join(labels))
    return rows


def write(file, rows):
    file.write_text("".join(f"/data/wav/{name}.wav {score}\n" for name, score in rows.items()))


def test_a_recipe_gives_the_labels_and_attacks_that_the_names_spell(cli, scores):
    by_recipe = cli.json("score", "DFADD", "all.txt", "--by", "attack")
    assert by_recipe["eer"] == manilock.score("labels.csv", "all.txt").eer
    assert (by_recipe["bonafide"], by_recipe["spoof"], by_recipe["version"]) == (755, 3000, None)
    on_protocol = cli.json("score", "labels.csv", "all.txt", "--recipe", "dfadd", "--by", "attack")
    assert on_protocol["groups"] == by_recipe["groups"]
    assert len(by_recipe["groups"]) == 5


def test_published_clips_that_no_row_names_are_unscored(cli, project, scores):
    write(project / "part.txt", {n: s for n, s in scores.items() if not n.endswith("matcha")})
    result = cli.json("score", "dfadd", "part.txt", status=1)
    assert (result["trials"], result["unscored"]) == (3755, 600)
    assert {"attack": "matcha", "clips": 600, "scored": 0} in result["coverage"]
    assert result["eer_range"] == list(manilock.score("labels.csv", "part.txt").eer_range)


def test_a_recipe_whose_names_give_no_class_asks_for_the_protocol(project):
    (project / "wild.txt").write_text("0.wav 0.5\n1.wav 0.7\n")
    with pytest.raises(manilock.InputError, match="manilock score PROTOCOL wild"):
        manilock.score("in-the-wild", "wild.txt")


def test_a_claim_on_a_recipe_is_recomputed(scores):
    claim = manilock.claim("dfadd", system="Mine", scores="all.txt").claim
    assert (claim.evidence, claim.version, claim.split) == ("recomputed", "unpinned", "test")
    assert float(claim.value) == pytest.approx(manilock.score("dfadd", "all.txt").eer)


def test_diff_reads_protocols_by_a_recipe(project, scores):
    text = (project / "labels.csv").read_text()
    (project / "other.csv").write_text(text.replace("\np227_001_matcha,spoof", ""))
    result = manilock.diff("labels.csv", "other.csv", recipe="dfadd")
    assert "attack" in result.compared
    assert [clip.a for clip in result.clips] == ["p227_001_matcha"]
