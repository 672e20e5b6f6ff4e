import hashlib
import json
import statistics
from pathlib import Path

import msgspec
import numpy as np
import pytest
from support.corpora import dfadd_clips, dfadd_folder, labelled, write

import manilock
from manilock.commands.demo.synthetic import RATE, harmonicity, synthesize
from manilock.commands.score.view import format_score
from manilock.errors import InputError, UsageError

# One bona fide clip in four scores below one spoof in four.
SCORES = {"b0": 0.9, "b1": 0.8, "b2": 0.7, "b3": 0.35, "s0": 0.6, "s1": 0.3, "s2": 0.2, "s3": 0.1}
PROTOCOL = "".join(
    f"S{int(id[1]) % 2} {id} - " + ("- bonafide\n" if "b" in id else f"A{int(id[1]) // 2} spoof\n")
    for id in SCORES
)


def score_file(scores, name="scores.txt"):
    Path(name).write_text("".join(f"{id} {score}\n" for id, score in scores.items()))
    return name


@pytest.fixture(autouse=True)
def protocol(project):
    write(project, {"p.txt": PROTOCOL})


@pytest.mark.parametrize(
    ("protocol_name", "file", "options", "expected"),
    [
        ("ASVspoof2019.LA.cm.eval.trl", "asvspoof2019.rawgat_st", {}, 1.060135),
        ("ASVspoof2019.LA.cm.eval.trl", "asvspoof2019.oc_softmax", {}, 97.822013),
        ("ASVspoof2019.LA.cm.eval.trl", "asvspoof2019.oc_softmax", {"higher": "spoof"}, 2.177987),
        ("in_the_wild.labels", "in_the_wild.xlsr_mamba", {}, 6.709324),
        ("in_the_wild.labels", "in_the_wild.xlsr_mamba", {"rule": "interpolated"}, 6.707409),
    ],
)
def test_released_score_files(shared, protocol_name, file, options, expected):
    data = shared / "data"
    result = manilock.score(
        data / f"protocols/{protocol_name}.txt", data / f"scores/{file}.txt", **options
    )
    assert (round(result.eer, 6), result.unscored) == (expected, 0)


def test_rows_are_joined_by_id_in_any_order_and_spelling():
    spelt = {f"/data/flac/{id}.flac": score for id, score in reversed(SCORES.items())}
    result = manilock.score("p.txt", score_file(spelt | {"other.flac": 1}))
    assert (result.eer, result.trials, result.unscored, result.unmatched) == (25, 8, 0, 1)
    assert result.warnings == ("p.txt has no clip for 1 row of scores.txt: other.flac.",)


def test_unscored_clips_stay_in_the_total_and_fail_the_command(cli):
    file = score_file({id: s for id, s in SCORES.items() if id != "s0"} | {"b3": "nan"})
    result = json.loads(cli("score", "p.txt", file, "--json", status=1).stdout)
    assert [result[key] for key in ("trials", "unscored", "failed", "eer")] == [8, 2, 1, 0]
    assert (result["unscored_ids"], result["eer_range"]) == (["b3", "s0"], [0, 25])
    assert result["default"]["balanced_accuracy"] == 100
    assert result["default"]["worst_balanced_accuracy"] == 75
    assert (
        "A0 1 of 2, bonafide 3 of 4; all of the rest"
        in cli("score", "p.txt", file, status=1).stdout
    )


@pytest.mark.parametrize("again", ["b0 0.8", "b0.wav 0.9"])
def test_a_repeated_id_is_refused(cli, again):
    with open(score_file(SCORES), "a") as file:
        file.write(f"{again}\n")
    assert "lines 1 and 9" in cli("score", "p.txt", "scores.txt", status=2).stderr


def test_a_reversed_sign_is_hinted_at_and_never_flipped():
    file = score_file({id: -0.5 if "b" in id else 0.5 for id in SCORES})
    result = manilock.score("p.txt", file)
    assert (result.eer, result.reversed_eer) == (100, 0)
    assert "--higher spoof gives 0.00%" in result.warnings[0]
    assert manilock.score("p.txt", file, higher="spoof").eer == 0


def test_ties_are_warned_of_and_the_rule_is_named():
    file = score_file(dict.fromkeys(SCORES, 0.5))
    for rule, expected in (("asvspoof", 100), ("interpolated", 50)):
        result = manilock.score("p.txt", file, rule=rule)
        assert result.eer == expected and f"{rule} rule" in next(format_score(result))
        assert [warning[:11] for warning in result.warnings] == ["Ties matter"]


def test_the_default_and_tuned_thresholds_are_kept_apart():
    result = manilock.score("p.txt", score_file(SCORES), threshold=0.65)
    default, tuned = result.default, result.tuned
    assert (default.false_positive_rate, default.false_negative_rate) == (25, 0)
    assert default.balanced_accuracy == 87.5
    assert default.macro_f1 == pytest.approx(50 * (6 / 7 + 8 / 9))
    assert (tuned.threshold, tuned.basis, tuned.balanced_accuracy) == (
        0.475,
        "on these same scores",
        75,
    )
    # All but 0.3 and 0.35 have a bin to themselves.
    misses = 0.1 + 0.2 + 0.3 + 0.6 + 0.2 + 0.1 + abs(0.3 + 0.35 - 1)
    assert result.calibration_error == pytest.approx(100 * misses / 8)

    flipped = score_file({id: round(1 - score, 2) for id, score in SCORES.items()})
    other = manilock.score("p.txt", flipped, higher="spoof", tuned_threshold=0.35)
    assert (other.default.threshold, other.default.balanced_accuracy) == (0.5, 75)
    assert (other.tuned.false_positive_rate, other.tuned.false_negative_rate) == (25, 0)
    logits = manilock.score("p.txt", score_file({id: s - 0.5 for id, s in SCORES.items()}))
    assert (logits.default.threshold, logits.calibration_error) == (0, None)


def test_three_classes_where_partial_is_predicted(project):
    labels = "file,label\na,real\nb,fake\nc,partial\nd,partial\ne,music\n"
    said = "file,score,prediction\na,3,real\nb,1,fake\nc,2,partial\nd,1,fake\ne,0,fake\n"
    write(project, {"labels.csv": labels, "said.csv": said})
    result = manilock.score("labels.csv", "said.csv")
    assert (result.trials, result.spoof, result.unlabelled, result.eer) == (4, 3, 1, 0)
    assert (result.predicted.classes, result.predicted.balanced_accuracy) == (3, 100)
    assert result.predicted.macro_f1 == pytest.approx(100 * (1 + 2 / 3 + 2 / 3) / 3)


def test_subgroups_and_conditions():
    result = manilock.score("p.txt", score_file(SCORES), by=["attack", "speaker"])
    assert [(g.value, g.bonafide, g.spoof, g.eer) for g in result.groups] == [
        ("A0", 4, 2, 37.5), ("A1", 4, 2, 0), ("S0", 2, 2, 0), ("S1", 2, 2, 0)
    ]  # fmt: skip
    assert manilock.score("p.txt", "scores.txt", where="attack!=A0").eer == 0
    assert manilock.score("p.txt", "scores.txt", where="attack=A0").eer == 37.5
    with pytest.raises(UsageError, match="gives no condition"):
        manilock.score("p.txt", "scores.txt", by="condition")


def test_several_files_are_seeds_and_never_an_interval():
    files = [score_file(SCORES | {"b3": s}, f"{s}.txt") for s in (0.35, 0.65, 0.66)]
    result = manilock.score("p.txt", *files, by="attack")
    assert (result.seeds.n, result.seeds.sd) == (3, statistics.stdev([25, 0, 0]))
    assert (result.eer, result.interval) == (25 / 3, None)
    assert (result.groups[0].seeds.mean, result.groups[0].interval) == (12.5, None)
    assert "sample SD 14.43, n = 3" in "".join(format_score(result))


def test_bare_labels_need_to_be_explained(project):
    write(project, {"bare.txt": "".join(f"{id} {int('s' in id)}\n" for id in SCORES)})
    with pytest.raises(InputError, match="--bonafide VALUE"):
        manilock.score("bare.txt", score_file(SCORES))
    assert manilock.score("bare.txt", "scores.txt", bonafide="0").eer == 25
    assert manilock.score("bare.txt", "scores.txt", bonafide="1").eer == 75


def test_a_pin_gives_its_version_and_the_settings_compute_it_again(project):
    pinned = manilock.pin("mine", write(project / "d", labelled(12)), protocol="d/protocol.txt")
    file = score_file({f"/x/wav/c{n}.wav": n % 5 for n in range(12)})
    result = manilock.score("mine", file, seed=7, rule="interpolated", by="attack")
    assert (result.version, result.trials) == (pinned.version, 12)
    assert result.files[0].sha256 == hashlib.sha256(Path(file).read_bytes()).hexdigest()
    assert manilock.score("mine", file, **msgspec.structs.asdict(result.settings)) == result
    assert manilock.score(pinned.manifest, file, rule="interpolated").eer == result.eer


def test_a_recipe_knows_the_benchmark_s_ids(project):
    clips = dfadd_clips()
    manilock.pin("dfadd@lab", write(project / "d", dfadd_folder(clips)), partial=True)
    scores = {f"{f.lower()}__{name.split('.')[0]}": ("VCTK" in f) / 2 for f, name, _ in clips}
    result = manilock.score("dfadd@lab", score_file(scores))
    assert (result.eer, result.unscored, result.splits) == (0, 0, ("test",))


def test_labels_in_the_score_file_are_checked(project):
    write(project, {"s.txt": "".join(f"{id} - spoof {s}\n" for id, s in SCORES.items())})
    assert "gives 4 clips another label" in manilock.score("p.txt", "s.txt").warnings[0]


def test_the_demo_s_detector_hears_breath_and_not_level():
    clean, breathy = (
        [harmonicity(synthesize(words, breath=breath), RATE) for words in range(6)]
        for breath in (0.02, 0.1)
    )
    assert np.mean(clean) > np.mean(breathy)
    assert harmonicity(synthesize(0) / 2, RATE) == pytest.approx(clean[0])
    assert harmonicity(np.zeros((10, 2)), RATE) == 0


def test_arena_s_absolute_paths_keep_folders_with_equal_file_names_apart(project):
    paths = [f"/data/my sets/{folder}/{n}.wav" for folder in ("gt", "melgan") for n in (1, 2)]
    labels = "".join(f"{path},{'bonafide' if '/gt/' in path else 'spoof'}\n" for path in paths)
    write(project, {"arena.csv": "file_name,label\n" + labels})
    for root in ("/data", "/elsewhere"):
        scores = {path.replace("/data", root): ("/gt/" in path) / 2 for path in paths}
        result = manilock.score("arena.csv", score_file(scores))
        assert (result.eer, result.unscored) == (0, 0)


def test_infinite_scores_are_ranked_and_warned_of():
    result = manilock.score("p.txt", score_file(SCORES | {"b3": "inf", "s3": "-inf"}))
    assert (result.eer, result.tuned.balanced_accuracy) == (0, 100)
    assert result.warnings == ("scores.txt has 2 infinite scores, ranked as written.",)
