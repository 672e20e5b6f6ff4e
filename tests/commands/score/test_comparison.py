"""`score --against`: the gap between two systems, its interval and its test."""

import json
import math
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from support.metrics import eer_point, plain_metrics, write_protocol, write_scores

import manilock
from manilock.commands.score.significance import (
    compare_by_clip,
    compare_by_speaker,
    compare_unpaired,
    extra_errors,
    holm,
)
from manilock.commands.score.trials import Trials
from manilock.errors import InputError, UsageError

pytestmark = pytest.mark.usefixtures("project")


def two_systems(seed, handicap=0.0):
    """Return the bona fide and spoof scores of two systems that find the same clips hard."""
    rng = np.random.default_rng(seed)
    common = rng.normal(1, 1, 120), rng.normal(-1, 1, 240)
    a, b = ([s + rng.normal(0, 0.4, len(s)) for s in common] for _ in range(2))
    return a, [b[0] - handicap, b[1]]


def compare(a, b, **options):
    files = write_protocol(*map(len, a)), write_scores(*a)
    return manilock.score(*files, against=write_scores(*b, "b.txt"), **options)


def test_the_test_and_the_interval_agree_with_plain_ones():
    a, b = two_systems(0, 0.6)
    found = compare(a, b, bootstrap=4000).against

    wrong = [(s[0] < (t := eer_point(*s)[2]), s[1] >= t) for s in (a, b)]
    (b1, b2), (s1, s2) = (((y & ~x).sum(), (x & ~y).sum()) for x, y in zip(*wrong, strict=True))
    z = abs((s1 - s2) / 240 + (b1 - b2) / 120) / math.sqrt((s1 + s2) / 240**2 + (b1 + b2) / 120**2)
    assert (found.z, found.p) == pytest.approx((z, math.erfc(z / math.sqrt(2))))
    assert (found.disagreements.only_b, found.disagreements.only_a) == ((b1, s1), (b2, s2))

    def gaps(rows):
        ours, theirs = (
            plain_metrics(s[0][rows[0]].tolist(), s[1][rows[1]].tolist()) for s in (a, b)
        )
        return {name: theirs[name] - ours[name] for name in ours}

    rng = np.random.default_rng(1)
    draws = [gaps([rng.integers(n, size=n) for n in (120, 240)]) for _ in range(700)]
    assert found.gap == found.metrics["eer"].gap > 0
    for name, gap in gaps([slice(None)] * 2).items():
        low, high = np.percentile([draw[name] for draw in draws], [2.5, 97.5])
        row = found.metrics[name]
        assert row.gap == pytest.approx(gap)
        assert (row.interval.low, row.interval.high) == pytest.approx(
            (low, high), abs=(high - low) / 9
        )


@pytest.mark.parametrize(
    ("a", "b", "counts", "z", "unpaired_z"),
    [
        ("rawgat_st", "rawgat_st_add", (299, 234, 36, 29), 1.70615, 1.079693),
        ("rawgat_st", "rawgat_st_cat", (345, 235, 39, 27), 2.87328, 1.889760),
        ("rawgat_st_add", "rawgat_st_cat", (321, 276, 41, 36), 1.10485, 0.811023),
        ("rawgat_st", "oc_softmax", (1341, 625, 153, 71), 10.39858, 10.182781),
    ],
)
def test_released_systems(shared, project, a, b, counts, z, unpaired_z):
    ours, theirs = (shared / f"data/scores/asvspoof2019.{name}.txt" for name in (a, b))
    if b == "oc_softmax":
        rows = [line.split() for line in theirs.read_text().splitlines()]
        theirs = project / "negated.txt"
        theirs.write_text("".join(f"{row[0]} {-float(row[-1])}\n" for row in rows))
    protocol = shared / "data/protocols/ASVspoof2019.LA.cm.eval.trl.txt"
    found = manilock.score(protocol, ours, against=theirs, bootstrap=0).against
    (b1, s1), (b2, s2) = found.disagreements.only_b, found.disagreements.only_a
    assert ((s1, s2, b1, b2), round(found.z, 5)) == (counts, z)
    assert round(found.unpaired_z, 6) == unpaired_z


def test_the_unpaired_test_of_two_published_figures():
    assert compare_unpaired(39.05, 41.87, 755, 3000) == pytest.approx(
        (1.996435, 0.045887), abs=5e-7
    )


@pytest.mark.parametrize(
    ("speaker_effect", "by_clip", "by_speaker"), [(0, (2, 8), (1, 7)), (0.5, (25, 100), (2, 8))]
)
def test_equal_systems_are_called_different_one_time_in_twenty(speaker_effect, by_clip, by_speaker):
    rng, classes, speakers = np.random.default_rng(0), np.arange(1200) // 600, np.arange(1200) % 20
    clips, signs = pa.table({"speaker": speakers.astype(str)}), 1 - 2 * classes
    p_values = []
    for _ in range(400):
        common = rng.normal(signs, 1)
        own = (
            rng.normal(0, 0.5, (2, 1200))
            + signs * rng.normal(0, speaker_effect, (2, 20))[:, speakers]
        )
        a, b = (Trials(clips, classes, common + noise, classes) for noise in own)
        extra = extra_errors(a, b)
        p_values.append([test(a, extra)[1] for test in (compare_by_clip, compare_by_speaker)])
    percents = 100 * (np.array(p_values) < 0.05).mean(axis=0)
    for percent, (low, high) in zip(percents, (by_clip, by_speaker), strict=True):
        assert low <= percent <= high


def test_the_command_names_the_better_system_only_if_the_test_does(cli):
    protocol = write_protocol(120, 240)
    for handicap, verdict in ((1, "a.txt has the lower EER"), (0, "No gap in EER is established")):
        a, b = two_systems(2, handicap)
        files = write_scores(*a), write_scores(*b, "b.txt")
        for first, second in (files, files[::-1]):
            output = cli("score", protocol, first, "--against", second, "--by", "attack").stdout
            assert verdict in output and "EER by attack" in output and "Warning" not in output
    against = json.loads(cli("score", protocol, first, "--against", first, "--json").stdout)[
        "against"
    ]
    assert [against["gap"], against["z"], against["p"], against["interval"]["high"]] == [0, 0, 1, 0]


def test_two_speakers_are_too_few_to_generalise():
    a, b = two_systems(0, 1)
    files = write_protocol(120, 240, lambda n: n % 2), write_scores(*a)
    eers = [plain_metrics(s[0][1::2], s[1][1::2])["eer"] for s in (a, b)]
    by_clip, by_speaker = (
        manilock.score(*files, against=write_scores(*b, "b.txt"), resample=unit)
        for unit in ("clip", "speaker")
    )
    for result in (by_clip, by_speaker):
        assert "only 2 speakers, too few to generalise" in result.warnings[-1]
        assert "{:.2f} and {:.2f} for S1".format(*eers) in result.warnings[-1]
    assert by_clip.against.p < 0.001 < 0.05 < by_speaker.against.p


def test_only_clips_that_both_scored_are_compared_and_the_command_fails(cli):
    a, b = two_systems(0)
    b[1][:100] = np.nan
    result = compare(a, b)
    assert (result.against.trials, result.unscored, result.against.other.unscored) == (260, 0, 100)
    assert result.against.metrics["eer"].a == pytest.approx(plain_metrics(a[0], a[1][100:])["eer"])
    assert (
        "leaves out 100 clips"
        in cli("score", "p.txt", "a.txt", "--against", "b.txt", status=1).stdout
    )
    a[1][100:] = np.nan
    with pytest.raises(InputError, match="do not both score"):
        compare(a, b)
    with pytest.raises(UsageError, match="one file with another"):
        manilock.score("p.txt", "a.txt", "a.txt", against="b.txt")


def test_scores_of_two_levels_are_tested_as_the_decisions_that_they_are():
    a, _ = two_systems(0)
    threshold = eer_point(*a)[2]
    assert compare(a, [np.where(s >= threshold, 2.5, -2.5) for s in a]).against.z == 0


def test_subgroups_are_corrected_by_holms_method():
    assert holm([0.04, 0.01, 0.03, 0.9]).tolist() == pytest.approx([0.09, 0.04, 0.09, 0.9])
    a, b = two_systems(0, 0.6)
    groups = compare(a, b, by="attack").against.groups
    assert [group.holm_p for group in groups] == holm([group.p for group in groups]).tolist()
    assert groups[1].p == compare(a, b, where="attack=A08").against.p


@pytest.mark.parametrize(
    ("speakers", "shift", "warns"), [(2, 2, True), (2, 0, False), (9, 0, False), (10, 2, False)]
)
def test_one_system_warns_of_few_speakers_only_if_they_differ(speakers, shift, warns):
    (bonafide, spoof), other = two_systems(0)
    bonafide[1::2] -= shift
    other[0][1::2] -= shift
    protocol = write_protocol(120, 240, lambda n: n % speakers)
    files = write_scores(bonafide, spoof), write_scores(*other, "b.txt")
    eers = [plain_metrics(bonafide[n::2], spoof[n::2])["eer"] for n in (0, 1)]
    expected = (
        "The clips have only 2 speakers, too few to generalise to other speakers. Their own EERs "
        "run from {:.2f} for S0 to {:.2f} for S1.".format(*eers)
    )
    assert manilock.score(protocol, files[0], bootstrap=0).warnings == (expected,) * warns
    assert len(manilock.score(protocol, *files, bootstrap=0).warnings) == warns


def test_files_of_one_name_are_told_apart_by_their_folders(cli):
    protocol, files = write_protocol(120, 240, lambda n: n % 2), []
    for folder, scores in zip(("out/Net/1", "out/Old/1"), two_systems(0, 1), strict=True):
        Path(folder).mkdir(parents=True)
        files.append(write_scores(*scores, f"{folder}/a.txt"))
    said = cli("score", protocol, files[0], "--against", files[1], "--bootstrap", "0").stdout
    assert "\n  Net/1/a.txt has the lower EER" in said
    assert "The EERs of Net/1/a.txt and Old/1/a.txt are" in said
    seeds = manilock.score(protocol, *files, files[0], bootstrap=0).files
    assert [(file.folder, file.name) for file in seeds[1:]] == [
        ("Old/1", "a.txt"),
        ("Net/1", "a.txt"),
    ]
