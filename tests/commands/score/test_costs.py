"""minDCF, actDCF, Cllr and the min t-DCF: their values, intervals and views."""

import json
import math
import statistics
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.metrics import eer_point, metrics_of, plain_metrics, write_protocol, write_scores

import manilock
from manilock.commands.score.costs import cost_metrics, detection_costs
from manilock.commands.score.eer import Ranking
from manilock.project.recipes import find_recipe

pytestmark = pytest.mark.usefixtures("project")

ASV = manilock.AsvErrors(
    rejected_targets=(132, 5370), accepted_nontargets=(820, 33327), accepted_spoofs=(48592, 63882)
)
NAMES = ("eer", "min_dcf", "act_dcf", "cllr", "min_tdcf_legacy", "min_tdcf")
tied = st.lists(st.integers(-4, 4).map(float) | st.just(-math.log(1.9)), min_size=1, max_size=20)


def generated(seed, bonafide=120, spoof=300):
    rng = np.random.default_rng(seed)
    return rng.normal(2, 2, bonafide).round(1), rng.normal(-2, 2, spoof).round(1)


@settings(derandomize=True, deadline=None)
@given(tied, tied)
def test_the_costs_agree_with_a_walk_over_every_trial(bonafide, spoof):
    ranking = Ranking(np.array(bonafide), np.array(spoof))
    found = cost_metrics(ranking, detection_costs(ASV)) | {"eer": ranking.eer("asvspoof")}
    assert found == pytest.approx(plain_metrics(bonafide, spoof, ASV.rates))
    assert ranking.last_rejected() == max(eer_point(bonafide, spoof)[2], min(bonafide + spoof))


def test_the_floors_of_the_revised_form():
    def floor(errors):
        return detection_costs(errors)["min_tdcf"].floor

    asv = find_recipe("asvspoof19").asv
    assert [round(floor(asv[split]), 9) for split in ("dev", "eval")] == [0.062026467, 0.062732879]
    asvspoof5 = manilock.AsvErrors(
        rejected_targets=(18_801_410, 10**9),
        accepted_nontargets=(18_810_166, 10**9),
        accepted_spoofs=(460_708_291, 10**9),
    )
    assert round(floor(asvspoof5), 6) == 0.077934


def test_a_worked_example():
    file = write_scores([2, 1, 0.5, -1], [0.5, 0, -0.5, -2, -3])
    result = manilock.score(write_protocol(4, 5), file, asv_errors=ASV)
    expected = 22.5, 0.6, 1.075, 0.735951486, 0.6, 0.625093152
    assert tuple(metrics_of(result, NAMES).values()) == pytest.approx(expected, abs=5e-10)


@pytest.mark.parametrize(
    ("file", "higher", "eer", "expected"),
    [
        (
            "rawgat_st",
            "bonafide",
            1.060135,
            (0.029893113, 0.044395365, 0.066251950, 0.033538947, 0.094167831),
        ),
        (
            "rawgat_st_add",
            "bonafide",
            1.158596,
            (0.032281145, 0.046673820, 0.078080169, 0.037371554, 0.097760008),
        ),
        (
            "rawgat_st_cat",
            "bonafide",
            1.235389,
            (0.033650897, 0.074278587, 0.134920746, 0.038810095, 0.099108305),
        ),
        (
            "oc_softmax",
            "spoof",
            2.177987,
            (0.051856260, 0.079201298, 0.503787641, 0.055816006, 0.115047387),
        ),
        ("oc_softmax", "bonafide", 97.822013, (1, 2.840333943, 1.824559048, 1, 1)),
    ],
)
def test_the_official_figures_on_asvspoof_2019(shared, file, higher, eer, expected):
    protocol = shared / "data/protocols/ASVspoof2019.LA.cm.eval.trl.txt"
    scores = shared / f"data/scores/asvspoof2019.{file}.txt"
    result = manilock.score(protocol, scores, higher=higher, bootstrap=0)
    assert (round(result.eer, 6), result.main_metric) == (eer, "min_tdcf_legacy")
    assert tuple(round(result.value_of(name), 9) for name in NAMES[1:]) == expected


def test_the_official_figures_on_other_corpora(shared):
    def figures(*arguments, **options):
        result = manilock.score(*arguments, bootstrap=0, **options)
        assert result.min_tdcf is None
        return round(result.eer, 6), *(round(result.value_of(name), 9) for name in NAMES[1:4])

    def from_table(file, delimiter, label, is_spoof, score):
        header, *rows = (line.split(delimiter) for line in file.read_text().splitlines())
        classes = [], []
        for row in rows:
            classes[float(row[header.index(label)]) == is_spoof].append(row[header.index(score)])
        return figures(write_protocol(*map(len, classes)), write_scores(*classes))

    scores = shared / "data/scores"
    wild = shared / "data/protocols/in_the_wild.labels.txt", scores / "in_the_wild.xlsr_mamba.txt"
    assert figures(*wild) == (6.709324, 0.172854907, 1.047615504, 1.021017006)
    fusion = scores / "asvspoof5_fusion_demo.dev_scores_label.csv", ",", "sasv_label", 0, "cm_score"
    assert from_table(*fusion) == (0.619732, 0.016319812, 0.018024153, 0.028190618)
    sample = scores / "asvspoof5_eval_50k.wavlm_dann.tsv", "\t", "y_task", 1, "score"
    assert from_table(*sample) == (7.364453, 0.190281701, 1, 0.903604364)


@pytest.mark.parametrize("unit", ["clip", "speaker"])
def test_intervals_agree_with_a_plain_bootstrap(unit):
    rng = np.random.default_rng(1)
    classes = generated(0, 60, 120)
    classes[1][0] = 40  # One confident error makes the Cllr's interval lopsided.

    def draw():
        if unit == "clip":
            return (rng.choice(scores, len(scores)).tolist() for scores in classes)
        speakers = rng.integers(12, size=12)
        return (np.concatenate([scores[s::12] for s in speakers]).tolist() for scores in classes)

    draws = [plain_metrics(*draw(), ASV.rates) for _ in range(2000)]
    file = write_scores(*classes)
    options = {"asv_errors": ASV, "resample": unit, "bootstrap": 5000}
    result = manilock.score(write_protocol(60, 120), file, **options)
    assert result.interval == result.intervals["eer"]
    for name in NAMES:
        low, high = np.percentile([values[name] for values in draws], [2.5, 97.5])
        found = result.intervals[name]
        # The EER of so few clips moves in steps.
        tolerance = 1.3 if name == "eer" else 0.06 * (high - low)
        assert (found.low, found.high) == pytest.approx((low, high), abs=tolerance), name


def test_subgroups_and_seeds_have_every_metric():
    runs = [generated(seed) for seed in range(3)]
    files = [write_scores(*run, f"{seed}.txt") for seed, run in enumerate(runs)]
    result = manilock.score(write_protocol(120, 300), *files, by="attack", asv_errors=ASV)
    for row, spoofs in ((result, slice(None)), (result.groups[1], slice(1, None, 2))):
        each = [plain_metrics(bonafide, spoof[spoofs], ASV.rates) for bonafide, spoof in runs]
        for name in NAMES:
            values = [metrics[name] for metrics in each]
            assert row.value_of(name) == pytest.approx(statistics.mean(values))
            assert row.spreads[name].sd == pytest.approx(statistics.stdev(values))
    assert set(result.runs[0].groups[0].intervals) == set(NAMES)
    assert not result.intervals and not result.default


def test_extreme_scores_neither_overflow_nor_stop_the_other_metrics(cli):
    protocol = write_protocol(2, 2)
    far = manilock.score(protocol, write_scores([-800, 1e300], [-1e300, -900]))
    assert far.cllr == pytest.approx(800 / math.log(2) / 4)
    assert far.intervals["cllr"].high == pytest.approx(2 * far.cllr)
    assert manilock.score(protocol, write_scores(["inf"] * 2, ["-inf"] * 2)).cllr == 0
    file = write_scores(["-inf", 2], [1, -3])
    for more in ([], [write_scores([1, 2], [0, 3], "b.txt")], ["--against", "b.txt"]):
        result = json.loads(cli("score", protocol, file, *more, "--json").stdout)
        assert result["cllr"] is None and result["min_dcf"] > 0
        assert "cllr" not in result["intervals"] | result["spreads"]


def test_views_leave_out_what_makes_no_sense_for_the_scores(cli):
    protocol, classes = write_protocol(120, 300), generated(0)
    ratios = write_scores(*classes)
    chances = write_scores(*(1 / (1 + np.exp(-scores)) for scores in classes), "b.txt")

    def shown(*arguments):
        output = cli("score", protocol, *arguments, "--by", "attack", "--bootstrap", "0").stdout
        return [word for word in ("minDCF", "actDCF", "Cllr", "default", "tuned") if word in output]

    assert shown(ratios) == ["minDCF", "actDCF", "Cllr"]
    assert shown(ratios, "--threshold", "1") == ["minDCF", "actDCF", "Cllr", "default", "tuned"]
    assert shown(ratios, "--tuned-threshold", "1") == ["minDCF", "actDCF", "Cllr", "tuned"]
    assert shown(chances) == ["minDCF", "default", "tuned"]
    assert shown(ratios, chances) == ["minDCF"]
    assert json.loads(cli("score", protocol, chances, "--json").stdout)["act_dcf"] == 1


def test_the_main_metric_of_a_recipe_comes_first(cli):
    protocol, file = write_protocol(120, 300), write_scores(*generated(0))
    Path("mine.toml").write_text('name = "mine"\nmain_metric = "min_dcf"\n')
    expected = plain_metrics(*generated(0))
    output = cli("score", protocol, file, "--recipe", "mine.toml").stdout
    assert output.startswith(f"minDCF {expected['min_dcf']:.4f}, EER {expected['eer']:.2f}% on")
    Path("mine.toml").write_text('name = "mine"\nmain_metric = "min_tdcf"\n')
    output = cli("score", protocol, file, "--recipe", "mine.toml").stdout
    assert output.startswith("EER") and "min t-DCF (revised), needs the speaker verifier" in output
