"""Which clips a report shows, and how `--example` names one."""

import shutil

import pytest
from support.corpora import clip, write

import manilock
from manilock.reports.examples import pick_examples
from manilock.results.diff import ClipDiff


def changed(audio, count, causes=()):
    names = [f"{audio}{''.join(causes)}{n}" for n in range(count)]
    return [ClipDiff(a=name, b=name, audio=audio, causes=causes) for name in names]


CLIPS = [*changed("repacked", 9), *changed("altered", 1, ("gain",)), *changed("altered", 9)]


def picked(limit, **options):
    return [clip.b for clip in pick_examples(CLIPS, limit, **options)]


def test_each_kind_and_cause_is_shown_and_changed_audio_fills_the_rest():
    assert picked(5) == ["altered0", "alteredgain0", "altered1", "altered2", "repacked0"]
    assert picked(5, per_kind=1) == ["altered0", "repacked0"]
    assert len(picked(19, per_kind=1)) == 19


def test_moved_scores_come_first_but_leave_room_for_other_changes():
    moved = {f"repacked{n}": n + 1 for n in range(9)}
    expected = ["altered0", "alteredgain0", "repacked8", "repacked7", "repacked6", "repacked5"]
    assert picked(6, moved=moved) == expected


def test_a_clip_that_cannot_be_used_gives_way_to_another():
    assert picked(2, usable=lambda clip: clip.b[-1] == "7") == ["altered7", "repacked7"]


@pytest.fixture
def folders(project):
    for side in "ab":
        write(
            project / side,
            {f"{name}.wav": clip(side + name) for name in ("x/c1", "y/c1", "zo\u00eb")},
        )


@pytest.mark.usefixtures("folders")
def test_a_name_that_fits_no_clip_or_several_is_refused(cli, project):
    words = ["diff", "a", "b", "--html", "r.html", "--example"]
    for name, why in [
        ("c2", "'c2', but neither side has such a clip. Give an id"),
        ("C1", "Ids that contain it: 'x/c1', 'y/c1'"),
        ("c1.wav", "fits several clips"),
    ]:
        assert why in cli(*words, "x/c1", "--example", name, status=2).stderr
    for options in ({}, {"html": "r.html", "audio": False}):
        with pytest.raises(manilock.UsageError, match="Give --html"):
            manilock.diff("a", "b", example="x/c1", **options)
    assert not (project / "r.html").exists()
    assert not manilock.diff("a", "b", html="r.html", example=["zoe\u0308", "y/c1.wav"]).warnings


@pytest.mark.usefixtures("folders")
def test_an_example_whose_audio_is_gone_gives_a_warning(project):
    for side in "ab":
        manilock.pin(f"pin-{side}", side)
        shutil.rmtree(side)
    (warning,) = manilock.diff("pin-a", "pin-b", html="r.html", example="x/c1").warnings
    assert warning.startswith("The example x/c1 is not in the page. A: The audio")


@pytest.mark.usefixtures("folders")
def test_a_diff_of_every_pin_takes_an_id_with_or_without_its_pin(project):
    for side in "ab":
        manilock.pin(f"pin-{side}", side)
    for name, count in (("x/c1", 2), ("pin-b: x/c1", 1)):
        assert manilock.diff(html="r.html", example=name).same
        assert (project / "r.html").read_text("utf-8").count("<figure") == count


def test_every_named_clip_is_drawn_however_many(project):
    names = [f"c{n}" for n in range(18)]
    write(project / "a", {f"{name}.wav": clip(name) for name in names})
    manilock.diff("a", "a", html="r.html", example=names)
    assert (project / "r.html").read_text("utf-8").count("<figure") == 18
