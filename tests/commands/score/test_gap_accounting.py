import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict

from manilock.commands.diff.gap.explain import explain_gap
from manilock.commands.diff.views.gap import format_gap
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.manifest import Manifest
from manilock.model.scores import ScoreSettings
from manilock.project.project import Project
from manilock.results.diff import ClipDiff, Diff, DiffCounts, Side

ATTACKS = [None, "A1", "A2"]
LABELS = {f"c{n:02}": "spoof" if n % 3 else "bonafide" for n in range(18)}
IDS = list(LABELS)
SCORES = {id: n + (9.5, 0, -20)[n % 3] for n, id in enumerate(IDS)}
# The first three clips are left alone, so that both classes always remain.
some_ids = st.sets(st.sampled_from(IDS[3:]))
any_scores = st.fixed_dictionaries(dict.fromkeys(IDS, st.integers(0, 12)))
rules = st.sampled_from(["asvspoof", "interpolated"])


def side(name, labels, hashed=True):
    columns = {"id": list(labels), "path": list(labels), "label": list(labels.values())}
    columns["attack"] = [ATTACKS[int(id[1:]) % 3] for id in labels]
    columns |= {"role": ["clip"] * len(labels), "sha256": ["0" if hashed else None] * len(labels)}
    return OpenRendition(name=name, manifest=Manifest.from_columns(columns))


def account(*scores, a=LABELS, b=LABELS, clips=(), hashed=True, **options):
    unnamed = Side(name="", clips=0)
    diff = Diff(same=not clips, a=unnamed, b=unnamed, counts=DiffCounts(), clips=tuple(clips))
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{n}.txt" for n in range(len(scores))]
        for file, values in zip(files, scores, strict=True):
            Path(file).write_text("".join(f"{id} {s}\n" for id, s in values.items()))
        sides = side("a", a), side("b", b, hashed)
        claimed = options.pop("claimed", None)
        settings = ScoreSettings(**{"bootstrap": 0, "column": "2"} | options)
        return explain_gap(*sides, diff, files, claimed, settings, Project(Path(files[0]).parent))


def changed(ids, audio="replaced", **more):
    return [ClipDiff(a=id, b=id, audio=audio, **more) for id in ids]


def relabelled(ids):
    other = {"spoof": "bonafide", "bonafide": "spoof"}
    return LABELS | {id: other[LABELS[id]] for id in ids}


def without(values, ids):
    return {id: value for id, value in values.items() if id not in ids}


def assert_all_in(gap, part):
    assert asdict(gap.parts) == dict.fromkeys(asdict(gap.parts), 0) | {part: gap.gap}


@given(any_scores, any_scores, st.lists(some_ids, min_size=6, max_size=6), rules)
def test_the_parts_add_up_to_the_gap(old, new, picked, rule):
    removed, added, unscored, flipped, altered, unknown = picked
    clips = changed(altered, "altered", causes=("gain",)) + changed(unknown - altered, "unknown")
    gap, _ = account(
        without(old, unscored),
        new,
        a=without(LABELS, added),
        b=without(relabelled(flipped), removed),
        clips=clips,
        rule=rule,
    )
    assert gap.gap == gap.eer_b - gap.eer_a == pytest.approx(sum(asdict(gap.parts).values()))
    for shares in (gap.audio_by_attack, gap.audio_by_cause):
        assert sum(share.points for share in shares) == pytest.approx(gap.parts.audio)
    assert list(format_gap(gap))[-1].count(". ") == 0


@given(any_scores, some_ids, some_ids, rules)
def test_a_change_of_labels_alone_is_all_labels(scores, flipped, unknown, rule):
    labels = relabelled(flipped) | dict.fromkeys(unknown, "music")
    assert_all_in(account(scores, scores, b=labels, rule=rule)[0], "labels")


@given(any_scores, any_scores, rules)
def test_one_attack_s_audio_alone_is_all_that_attack(old, other, rule):
    new = old | {id: other[id] for id in IDS[1::3]}
    gap, _ = account(old, new, clips=changed(IDS[1::3]), rule=rule)
    assert_all_in(gap, "audio")
    assert [(s.name, s.clips, s.points) for s in gap.audio_by_attack] == [("A1", 6, gap.gap)]
    assert [(s.name, s.points) for s in gap.audio_by_cause] == [("replaced", gap.gap)]


@given(any_scores, any_scores, st.lists(some_ids, min_size=4, max_size=4), rules)
def test_no_scores_for_the_changed_clips_leave_reachable(old, other, picked, rule):
    replaced, added, removed, flipped = picked
    sides = {"a": without(LABELS, added), "b": without(relabelled(flipped), removed)}
    sides |= {"clips": changed(replaced), "rule": rule}
    actual = account(old, old | {id: other[id] for id in replaced | added}, **sides)[0].eer_b
    gap, _ = account(old, claimed=actual, **sides)
    assert gap.reachable[0] - 1e-9 <= actual <= gap.reachable[1] + 1e-9
    assert gap.verdict != "impossible"


def test_equal_data_allows_only_the_recomputed_figure():
    eer = account(SCORES)[0].eer_a
    for offset, verdict in ((0, "possible"), (-0.01, "possible"), (0.02, "impossible")):
        gap, _ = account(SCORES, claimed=eer + offset)
        assert (gap.reachable, gap.verdict) == ((eer, eer), verdict)
        assert gap.conclusion.startswith("The data is the same")
    assert "asvspoof rule" in "".join(format_gap(gap))
    with pytest.raises(UsageError, match="in percent"):
        account(SCORES, claimed=3905)


def test_audio_that_was_never_compared_rules_out_nothing():
    gap, _ = account(SCORES, claimed=39.05, hashed=False)
    assert (gap.reachable, gap.verdict) == ((0, 100), "uninformative")
    assert_all_in(account(SCORES, SCORES | {"c00": 99, "c09": 98}, hashed=False)[0], "unknown")


def test_equal_data_with_other_scores_is_unexplained():
    gap, plots = account(SCORES, SCORES | {"c00": 99, "c03": 50}, bootstrap=200)
    assert gap.gap < 0 and gap.interval.low < 0
    assert_all_in(gap, "unexplained")
    assert [(clip.b, clip.score_b) for clip in gap.moved] == [("c00", 99), ("c03", 50)]
    assert "the data does not account for that" in gap.conclusion
    assert (len(plots.curves), plots.ids, plots.scores_b[0]) == (2, IDS, 99)


def test_a_missing_attack_is_unscored_or_absent_and_counts_as_membership():
    subset = without(SCORES, IDS[2::3])
    for labels, unscored in ((LABELS, 6), (without(LABELS, IDS[2::3]), 0)):
        gap, _ = account(SCORES, subset, b=labels)
        assert gap.gap != 0
        assert_all_in(gap, "membership")
        assert (gap.unscored_b, gap.shared, gap.shared_eer_a) == (unscored, 12, gap.eer_b)
    assert "A2 0 of 6" in "".join(format_gap(account(SCORES, subset)[0]))


def test_renamed_clips_keep_their_scores_and_a_bare_side_takes_the_labels():
    new = {id: "x" + id[1:] for id in IDS}
    clips = [ClipDiff(a=id, b=new[id], audio="repacked") for id in IDS]
    gap, _ = account(SCORES, b=dict.fromkeys(new.values()), clips=clips)
    assert gap.reachable == (gap.eer_a, gap.eer_a)
    assert gap.notes == ("b has no labels, so it takes those of a.",)


def test_scores_that_were_only_rounded_have_not_moved():
    scores = {id: number / 7 for number, id in enumerate(LABELS)}
    gap, _ = account(scores, {id: round(score, 6) for id, score in scores.items()})
    assert (gap.gap, gap.part_clips["unexplained"]) == (0, 0)


@given(any_scores, any_scores)
def test_the_shares_do_not_depend_on_the_groups_names(old, new):
    def shares(causes):
        clips = [
            clip
            for start, cause in enumerate(causes)
            for clip in changed(IDS[start::3], "altered", causes=(cause,))
        ]
        points = {s.name: s.points for s in account(old, new, clips=clips)[0].audio_by_cause}
        return [points[cause] for cause in causes]

    assert shares(["gain", "lossy", "padded"]) == pytest.approx(shares(["padded", "gain", "lossy"]))
