"""The verdict on two sets of scores."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit
from support.plantings import accuracy, clip_table, plant

from manilock.commands.explain.pattern import find_pattern
from manilock.model.score_pattern import Where

SIZE = 3000
RNG = np.random.default_rng(0)
ATTACKS = np.array([None, "A1", "A2", "A3", "A4"])[np.arange(SIZE) % 5]
FIELDS = {
    "attack": ATTACKS,
    "label": np.where(ATTACKS.astype(bool), "spoof", "bonafide"),
    "speaker": np.array([f"s{n}" for n in RNG.integers(20, size=SIZE)]),
}
FRAMES = RNG.integers(20_000, 120_000, SIZE)
SCORES = RNG.normal(3 * (FIELDS["label"] == "bonafide"), 2)
NOISE = RNG.normal(0, 0.003, SIZE)


def pattern(b, a=SCORES, **fields):
    return find_pattern(a, b, clip_table(FIELDS | {"frames": FRAMES} | fields)).pattern


def test_plantings_in_synthetic_scores():
    verdicts, groups = accuracy([plant(seed, SCORES, FIELDS) for seed in range(150)])
    assert (verdicts >= 0.98, groups >= 0.95) == (True, True)


def real_scores(data):
    names = ["speaker", "id", "-", "attack", "label"]
    key = pd.read_csv(data / "protocols/ASVspoof2019.LA.cm.eval.trl.txt", sep=" ", names=names)
    for file in sorted(data.glob("scores/asvspoof2019.*.txt")):
        scores = pd.read_csv(file, sep=" ", names=["id", "a", "b", "score"])
        yield scores.merge(key, on="id")[["score", "speaker", "attack", "label"]]
    table = pd.read_csv(data / "scores/asvspoof5_eval_50k.wavlm_dann.tsv", sep="\t")
    yield (
        table[["score", "speaker_id", "attack_label"]]
        .set_axis(["score", "speaker", "attack"], axis=1)
        .assign(label=np.where(table.attack_label == "bonafide", "bonafide", "spoof"))
    )
    wild = pd.read_csv(data / "scores/in_the_wild.xlsr_mamba.txt", sep=" ", names=["id", "score"])
    labels = pd.read_csv(data / "protocols/in_the_wild.labels.txt", sep=r"\s+", header=None)
    yield wild[["score"]].assign(label=labels.iloc[:, -1])


def test_500_plantings_in_real_scores(shared):
    files = [
        (table.pop("score").to_numpy(), {name: table[name].to_numpy(object) for name in table})
        for table in real_scores(shared / "data")
    ]
    outcomes = [plant(seed, *files[seed // 6 % len(files)]) for seed in range(500)]
    verdicts, groups = accuracy(outcomes)
    print(f"{verdicts:.1%} of the verdicts and {groups:.1%} of the groups are right.")
    assert (verdicts >= 0.98, groups >= 0.95) == (True, True)


@pytest.mark.parametrize(
    ("group", "where", "lead"),
    [
        (FRAMES < 64_600, [Where(field="frames", below=64_600)], "padded"),
        (FRAMES > 64_000, [Where(field="frames", above=64_000)], "cropped"),
        (ATTACKS.astype(bool), [Where(field="label", values=("spoof",))], "class"),
        (np.isin(ATTACKS, ["A1", "A3"]), [Where(field="attack", values=("A1", "A3"))], "attacks"),
        (
            (ATTACKS == "A2") & (FRAMES < 64_600),
            [Where(field="attack", values=("A2",)), Where(field="frames", below=64_600)],
            "padded",
        ),
    ],
)
def test_a_group_is_described_in_the_fewest_words(group, where, lead):
    found = pattern(SCORES + NOISE + 0.4 * group)
    assert (found.verdict, list(found.where), found.moved_clips) == ("subset", where, group.sum())
    assert lead in found.group.lead
    assert found.tolerance < 0.015


def test_a_change_below_the_noise_limit_shows_where_the_rest_agrees_exactly():
    rates = np.where(np.arange(SIZE) % 7, 16_000, 24_000)
    found = pattern(SCORES + 0.01 * (rates > 16_000), rate=rates)
    assert (found.where, found.tolerance) == ((Where(field="rate", values=(24_000,)),), 0)
    assert "resampler" in found.group.lead


def test_another_field_that_picks_out_the_same_clips_is_named_too():
    encodings = np.where(ATTACKS == "A2", "FLAC/PCM_24", "WAV/PCM_16")
    found = pattern(SCORES + (ATTACKS == "A2"), encoding=encodings)
    assert [where.field for where in (*found.where, *found.group.alternatives)] == [
        "attack",
        "encoding",
    ]


def test_one_clip_that_moved_is_not_noise_and_has_no_description():
    found = pattern(SCORES + NOISE + (np.arange(SIZE) == 7))
    assert (found.verdict, found.moved_clips, found.where) == ("subset", 1, ())


def test_a_group_is_found_under_the_opposite_sign():
    found = pattern(-SCORES + NOISE + (ATTACKS == "A4"))
    assert (found.verdict, found.where[0].values) == ("subset", ("A4",))
    assert "opposite sign" in found.relation


def test_shifting_a_class_that_is_far_from_the_other_is_no_rescaling():
    is_real = FIELDS["label"] == "bonafide"
    found = pattern(SCORES + 41 * is_real, SCORES + 40 * is_real)
    assert found.where == (Where(field="label", values=("bonafide",)),)


def test_two_detectors_differ_everywhere_although_their_probabilities_saturate():
    logits = 20 * (FIELDS["label"] == "bonafide") - 10 + SCORES * 2
    a, b = (1 / (1 + np.exp(-x)) for x in (logits, logits + NOISE * 1000))
    assert pattern(b, a).verdict == "everywhere"


@pytest.mark.parametrize(
    "rounded",
    [
        np.round(SCORES, 1),
        np.trunc(SCORES * 100) / 100,
        SCORES.astype(np.float16).astype(float),
        (SCORES.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32).astype(float),
    ],
)
def test_rounding_is_noise(rounded):
    found = pattern(rounded)
    assert (found.verdict, found.tolerance >= np.abs(rounded - SCORES).max()) == ("same", True)


def test_noise_is_judged_against_the_spread_of_the_scores():
    assert pattern(SCORES / 1000 + NOISE, SCORES / 1000).verdict == "everywhere"
    assert pattern(SCORES * 1000 + NOISE * 100, SCORES * 1000).verdict == "same"


def test_a_stand_in_for_failures_does_not_widen_the_noise():
    a = np.where(np.arange(SIZE) % 50, SCORES, -1e9)
    assert pattern(a + NOISE * 100, a).verdict == "everywhere"


@pytest.mark.parametrize("value", [0.0, np.inf, 1e308])
def test_constant_and_infinite_scores(value):
    constant, some = np.full(SIZE, value), np.where(ATTACKS == "A1", value, SCORES)
    assert pattern(constant, constant).verdict == pattern(some, some).verdict == "same"
    assert pattern(constant).verdict == "everywhere"
    assert pattern(some).where[0].values == ("A1",)


def test_few_shared_clips_decide_nothing():
    found = pattern(np.where(np.arange(SIZE) < 9, SCORES, np.nan))
    assert (found.verdict, found.shared, found.only_a) == ("undecided", 9, SIZE - 9)


def test_the_clips_that_one_side_lacks_are_described():
    found = pattern(np.where(ATTACKS == "A3", np.nan, SCORES))
    assert (found.verdict, found.where) == ("coverage", ())
    assert found.missing_where == (Where(field="attack", values=("A3",)),)


SATURATED = 3 * SCORES + 16 * (FIELDS["label"] == "bonafide") - 20


def first_clips(count, a, b):
    fields = {name: values[:count] for name, values in FIELDS.items()}
    return find_pattern(a[:count], b[:count], clip_table(fields)).pattern


@pytest.mark.parametrize("count", [40, SIZE])
def test_a_group_that_moved_is_found_among_saturated_probabilities(count):
    found = first_clips(count, expit(SATURATED), expit(SATURATED + NOISE + 2 * (ATTACKS == "A1")))
    assert (found.verdict, found.where) == ("subset", (Where(field="attack", values=("A1",)),))


@pytest.mark.parametrize("count", [12, 100, SIZE])
def test_log_odds_do_not_magnify_the_noise_of_probabilities(count):
    a, noisy = expit(SATURATED + 10), expit(SATURATED + 10 + 3 * NOISE)
    for b in (
        noisy,
        noisy.round(4),
        noisy.round(6),
        noisy.astype(np.float16).astype(float),
        np.clip(a + NOISE, 0, 1),
        np.clip(a + NOISE / 1000, 0, 1),
    ):
        assert first_clips(count, a, b).verdict == "same"


@pytest.mark.parametrize("count", [40, SIZE])
def test_a_group_that_moved_is_found_among_saturated_log_probabilities(count):
    a, noisy = log_expit(-SATURATED), NOISE - SATURATED
    found = first_clips(count, a, log_expit(noisy + 2 * (ATTACKS == "A1")))
    assert found.where == (Where(field="attack", values=("A1",)),)
    for b in (log_expit(noisy).round(4), np.minimum(a + NOISE, 0), a.astype(np.float16)):
        assert first_clips(count, a, b.astype(float)).verdict == "same"


def test_noise_on_half_of_the_probabilities_is_no_subset():
    a = expit(4 * SCORES)
    assert pattern(np.clip(a + NOISE / 30 * (NOISE[::-1] > 0), 0, 1), a).verdict == "same"


def test_one_move_among_a_few_equal_scores_is_not_noise():
    assert first_clips(12, SCORES, SCORES + 0.05 * (np.arange(SIZE) == 3)).moved_clips == 1


def test_tied_scores_that_fit_a_shift_by_chance_are_not_misaligned():
    a = (FIELDS["label"] == "bonafide").astype(float)
    assert first_clips(100, a, a + (ATTACKS == "A1")).verdict == "subset"
