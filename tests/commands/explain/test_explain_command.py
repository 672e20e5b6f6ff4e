"""`explain` on score files, runs and published figures."""

import random
import shlex
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_curve
from support import evaluation
from support.corpora import clip, dfadd_names, write

import manilock

NAMES = list(dfadd_names())
IS_REAL = np.array([name.count("_") == 1 for name in NAMES])
IS_MATCHA = np.array([name.endswith("matcha") for name in NAMES])
CLASSES = {name: "bonafide" if real else "spoof" for name, real in zip(NAMES, IS_REAL, strict=True)}
SCORES = np.random.default_rng(3).normal(IS_REAL * 0.5, 1)


def save(file, scores, names=NAMES):
    write(".", {file: "".join(f"{n}.wav {s}\n" for n, s in zip(names, scores, strict=True))})


def eer(scores):
    return evaluation.eer(dict(zip(NAMES, scores, strict=True)), CLASSES)


@pytest.fixture
def files(project):
    save("mine.txt", SCORES)
    save("theirs.txt", np.round(SCORES - IS_MATCHA, 3))


def test_one_attack_is_found_with_no_pin_and_no_audio(cli, files, project):
    result = cli.json("explain", "dfadd", "mine.txt", "theirs.txt", status=1)
    assert (result["verdict"], result["setup"]) == ("subset", [])
    assert result["where"] == [{"field": "attack", "values": ["matcha"]}]
    assert set(result["moved"]) == {name for name in NAMES if name.endswith("matcha")}
    assert result["gap"] == pytest.approx(eer(np.round(SCORES - IS_MATCHA, 3)) - eer(SCORES))
    lines = cli("explain", "dfadd", "mine.txt", "theirs.txt", status=1).stdout.splitlines()
    assert lines[0].startswith("Only the scores of the 600 clips with attack matcha moved")
    assert len(lines) <= 24
    assert sorted(file.name for file in project.iterdir()) == ["mine.txt", "theirs.txt"]


def test_only_the_same_scores_exit_0_and_the_tolerance_is_stated(cli, files):
    save("rounded.txt", np.round(SCORES, 3)[::-1], NAMES[::-1])
    headline = cli("explain", "dfadd", "mine.txt", "rounded.txt").stdout.splitlines()[0]
    assert ("within 0.0005" in headline, "another resampler" in headline) == (True, True)
    assert not manilock.explain("dfadd", "mine.txt", "rounded.txt")


def test_the_gap_is_divided_between_coverage_and_moved_scores(files):
    save("part.txt", (SCORES - IS_MATCHA)[:-500], NAMES[:-500])
    result = manilock.explain("dfadd", "mine.txt", "part.txt")
    assert (result.verdict, result.pattern.only_a) == ("subset", 500)
    assert result.gap_from_coverage + result.gap_from_moved == pytest.approx(result.gap)
    assert result.gap_from_moved < -2


def test_a_group_is_not_given_the_gap_that_the_opposite_sign_causes(files):
    save("negated.txt", IS_MATCHA - SCORES)
    result = manilock.explain("dfadd", "mine.txt", "negated.txt")
    assert (result.verdict, result.gap > 10, result.gap_from_moved) == ("subset", True, None)


def test_every_rule_is_tried_with_the_opposite_sign(files):
    save("negated.txt", -SCORES)
    ours, theirs = (
        {f.name: f.eer for f in manilock.explain("dfadd", file, claimed=1).claimed.tried}
        for file in ("mine.txt", "negated.txt")
    )
    name = next(name for name in ours if "scikit-learn" in name)
    assert theirs[f"{name}, with the opposite sign"] == ours[name]


def test_a_shifted_row_is_named(files):
    save("shifted.txt", SCORES[1:], NAMES[:-1])
    result = manilock.explain("dfadd", "mine.txt", "shifted.txt")
    assert (result.verdict, "1 row below" in result.headline) == ("misaligned", True)


def test_files_of_one_name_and_a_corpus_without_labels(project):
    names = [str(number) for number in range(50)]
    save("a/wild.txt", SCORES[:50], names), save("b/wild.txt", -SCORES[:50], names)
    result = manilock.explain("in-the-wild", "a/wild.txt", "b/wild.txt")
    assert (result.verdict, result.eer_a, result.gap) == ("rescaled", None, None)
    assert [file.name for file in result.files] == ["a/wild.txt", "b/wild.txt"]


def test_diff_draws_on_the_same_pattern(files):
    write(".", {"labels.csv": evaluation.protocol(CLASSES)})
    scores = ["mine.txt", "theirs.txt"]
    gap = manilock.diff("labels.csv", "labels.csv", recipe="dfadd", scores=scores).scores
    assert gap.pattern == manilock.explain("labels.csv", *scores, recipe="dfadd").pattern
    assert "600 clips with attack matcha" in gap.conclusion


@pytest.mark.parametrize("seed", range(8))
def test_scikit_learns_rule_is_matched_exactly(project, seed):
    scores = np.round(np.random.default_rng(seed).normal(IS_REAL * 1.0), 1 + seed % 4)
    save("s.txt", scores)
    tried = manilock.explain("dfadd", "s.txt", claimed=1).claimed.tried
    for dropping, words in ((True, "its defaults"), (False, "drop_intermediate=False")):
        accepted, hits, _ = roc_curve(IS_REAL, scores, drop_intermediate=dropping)
        point = np.abs(1 - hits - accepted).argmin()
        rates = 100 * accepted[point], 100 * (1 - hits[point])
        figures = [figure.eer for figure in tried if words in figure.name][:3]
        assert figures == pytest.approx([np.mean(rates), *rates])


def test_each_groups_range_is_that_of_its_best_and_worst_scores(cli, files):
    claimed = cli.json("explain", "dfadd", "mine.txt", "--claimed", "35.5", status=1)["claimed"]
    assert (claimed["rules"], len(claimed["groups"])) == ([], 9)
    for group in claimed["groups"]:
        value = group["value"]
        members = np.array([value in name.split("_") or CLASSES[name] == value for name in NAMES])
        best = np.where(IS_REAL, 99, -99)
        ends = [eer(np.where(members, extreme, SCORES)) for extreme in (best, -best)]
        assert [group["low"], group["high"]] == pytest.approx(ends)
        assert group["reaches"] == (ends[0] <= 35.5 <= ends[1])


def test_a_subset_that_gives_the_figure_may_be_chance(files):
    figure = manilock.score("dfadd", "mine.txt", where="attack=pflow").eer
    result = manilock.explain("dfadd", "mine.txt", claimed=f"{figure:.4f}")
    assert "only the clips with attack pflow" in result.claimed.rules
    assert "may be chance" in result.headline


def test_an_explanation_is_recorded_against_its_conflict(cli, files):
    manilock.claim("dfadd", system="Mine", scores="mine.txt")
    manilock.claim("dfadd", system="Mine", value=f"{eer(SCORES - IS_MATCHA):.1f}", source="a paper")
    result = cli.json("explain", "dfadd", "theirs.txt", "mine.txt", "--record", status=1)
    conflicts = manilock.conflicts("dfadd")
    (pair,) = conflicts.explained
    assert (pair.resolution.text, pair.resolution.basis) == (result["headline"], "computed")
    assert [group.system for group in conflicts.conflicts] == ["AASIST", "RawNet2"]
    with pytest.raises(manilock.UsageError, match="No open conflict"):
        manilock.explain("dfadd", "theirs.txt", "mine.txt", record=True)


def test_what_explains_nothing_is_not_recorded(files, project):
    save("other.txt", SCORES + np.random.default_rng(0).normal(size=len(SCORES)))
    with pytest.raises(manilock.UsageError, match="Nothing was recorded"):
        manilock.explain("dfadd", "mine.txt", "other.txt", record=True)
    with pytest.raises(manilock.UsageError, match="Nothing was recorded"):
        manilock.explain("dfadd", "mine.txt", claimed="39.05", record=True)
    assert not (project / "runs").exists()


@pytest.mark.parametrize(
    "words",
    [
        "dfadd mine.txt",
        "mine.txt theirs.txt",
        "dfadd mine.txt theirs.txt theirs.txt",
        "dfadd mine.txt theirs.txt --claimed 3",
        "dfadd mine.txt --claimed 120",
        "dfadd mine.txt --claimed nan",
        "dfadd mine.txt absent.txt",
        "dfadd mine.txt mine.txt --record",
        "dfadd mine.txt theirs.txt --html mine.txt",
        "dfadd mine.txt -- python eval.py {audio} {scores}",
    ],
)
def test_a_mistake_exits_2(cli, files, words):
    assert cli("explain", *words.split(), status=2).stderr.startswith("Error: ")


@pytest.fixture
def recorded(project):
    evaluation.set_up()
    evaluation.pin("lab", "lab")
    write(".", {"a.pth": "one", "b.pth": "two"})
    evaluation.run("{data:lab}", "first.txt", pins=["lab"], input="a.pth")


def test_the_records_lead_where_the_checkpoint_differs(recorded):
    evaluation.run("{data:lab}", "second.txt", "--gain", "2", pins=["lab"], input="b.pth")
    Path("second.txt").rename("copy.txt")
    result = manilock.explain("lab", "first.txt", "copy.txt")
    assert (result.setup, result.verdict) == (("checkpoint", "settings"), "everywhere")
    assert result.headline.startswith("The two runs differ in checkpoint and settings")
    Path("first.txt").unlink()
    assert manilock.explain("lab", "last~1", "last").moved == result.moved


def test_equal_files_are_each_traced_to_their_own_run(recorded):
    evaluation.run("{data:lab}", "second.txt", pins=["lab"], input="b.pth")
    result = manilock.explain("lab", "first.txt", "second.txt")
    assert (result.setup, result.verdict) == (("checkpoint",), "same")


def test_runs_on_two_pins_show_whose_audio_changed(cli, recorded):
    changed = {f"c{n}.wav": clip(f"new{n}") for n in random.Random(0).sample(range(62), 5)}
    write("copy", {file.name: file.read_bytes() for file in Path("lab").iterdir()} | changed)
    evaluation.pin("lab@b", "copy")
    evaluation.run("{data:lab@b}", "second.txt", pins=["lab@b"], input="a.pth")
    result = manilock.explain("lab", "first.txt", "second.txt")
    assert (result.setup, result.runs.changed_audio, result.runs.moved_with_audio) == (
        ("data",),
        5,
        5,
    )
    cli(*shlex.split(result.runs.command)[1:], status=1)


def test_the_page_has_a_dot_for_each_clip_and_keeps_ids_as_text(project):
    names = [f"<b>&{number}" for number in range(40)]
    rows = (f"{n},{'spoof' if i % 2 else 'bonafide'},<i>{i % 4}\n" for i, n in enumerate(names))
    write(".", {"labels.csv": "id,label,speaker\n" + "".join(rows)})
    save("a.txt", SCORES[:40], names), save("b.txt", SCORES[:40] + (np.arange(40) % 4 == 1), names)
    for _ in range(2):
        manilock.explain("labels.csv", project / "a.txt", project / "b.txt", html="why.html")
    page = Path("why.html").read_text()
    assert page.count("<circle") == 80
    assert "<title>&lt;b&gt;&amp;7: " in page
    assert "speaker &lt;i&gt;1 (10)" in page
    assert not any(text in page for text in ("<b>&", "<script", "://", str(project)))
