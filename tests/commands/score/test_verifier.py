"""The speaker verifier of the t-DCF: its score files, its recipe, and claims that rest on it."""

import os
from pathlib import Path

import numpy as np
import pytest
from support.corpora import clip, write
from support.metrics import asv_rates, metrics_of, plain_metrics, write_protocol, write_scores

import manilock
from manilock.errors import InputError, UsageError
from manilock.project.recipes import find_recipe

pytestmark = pytest.mark.usefixtures("project")

FORMS = ("min_tdcf", "min_tdcf_legacy")
_rng = np.random.default_rng(0)
TARGETS, NONTARGETS, A07, A08, BONAFIDE, SPOOF = (
    _rng.normal(mean, 2, 40).round(2).tolist() for mean in (3, -3, 2, -1, 1.5, -1.5)
)
ROWS = [
    (attack, kind, str(score))
    for attack, kind, scores in (
        ("bonafide", "target", TARGETS),
        ("bonafide", "nontarget", NONTARGETS),
        ("A07", "spoof", A07),
        ("A08", "spoof", A08),
    )
    for score in scores
]
LINES = "".join(" ".join(row) + "\n" for row in ROWS)


def expected(bonafide, spoof, asv):
    return pytest.approx({form: plain_metrics(bonafide, spoof, asv)[form] for form in FORMS})


def score(text=LINES, **options):
    Path("asv.txt").write_bytes(text.encode())
    files = write_protocol(40, 40), write_scores(BONAFIDE, SPOOF)
    return manilock.score(*files, asv_scores="asv.txt", bootstrap=0, **options)


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeffMy verifier\n\n" + LINES.replace("\n", "\r\n"),
        "source;key;score\n" + LINES.replace(" ", ";").replace(".", ","),
        LINES.replace(".", ","),
        LINES.replace("bonafide", "Bonafide.", 1),
        "".join(f"LA_00{n % 7} {' '.join(row)}\n" for n, row in enumerate(ROWS)),
        "attack,cm-score,asv-score,asv-label\n" + "".join(f"{a},0.5,{s},{k}\n" for a, k, s in ROWS),
    ],
    ids=["2019", "title", "semicolons", "commas", "typo", "speakers", "two scores"],
)
def test_an_attack_narrows_only_the_verifiers_spoofs(text):
    result = score(text, by="attack")
    pooled, a08 = (asv_rates(TARGETS, NONTARGETS, spoofs) for spoofs in (A07 + A08, A08))
    assert metrics_of(result, FORMS) == expected(BONAFIDE, SPOOF, pooled)
    assert metrics_of(result.groups[1], FORMS) == expected(BONAFIDE, SPOOF[1::2], a08)
    assert score(text, where="attack!=A07").min_tdcf == result.groups[1].min_tdcf
    assert not result.notes and not result.warnings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("b0 0.5\nb1 0.2\n", "does not say which trials are targets"),
        ("nothing here\n", "line 1: this is not a speaker verifier's trial"),
        (LINES.replace("nontarget", "target"), "has no nontarget trial"),
        (LINES + "A07 spof 1.5\n", "line 161: 'spof' is not target"),
        (LINES + "A07 spoof nan\n", "line 161: the score is missing or infinite"),
        (LINES + "A07 spoof\n", "line 161: expected 3 columns"),
        (LINES.replace("\n", " 0.5\n"), "cannot tell which column"),
        ("".join(f"{a} {k} {-float(s)}\n" for a, k, s in ROWS), "no better than chance"),
    ],
    ids=range(8),
)
def test_unclear_files_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        score(text)


def test_what_the_verifier_cannot_follow_is_said():
    assert "not known by speaker" in score(by="speaker").notes[0]
    other = score(LINES.replace("A0", "A1"), by="attack")
    assert "(A17, A18) are not those of the clips (A07, A08)" in other.warnings[0]
    assert [group.min_tdcf for group in other.groups] == [None, None]
    safe = score("".join(f"{a} {k} {-99.5 if k == 'spoof' else s}\n" for a, k, s in ROWS))
    assert safe.min_tdcf is None and "no detector could lower" in safe.notes[0]


def test_in_asvspoof_2021_each_phase_and_codec_has_its_own_threshold():
    def condition(n):
        return ("none", "alaw")[n % 2], ("eval", "eval", "progress")[n % 3]

    def key(name, attack, kind, n):
        return f"S1 {name} {condition(n)[0]} - {attack} {kind} notrim {condition(n)[1]}\n"

    clips = [("b", "bonafide", "bonafide"), ("s", "A07", "spoof")]
    trials = [(f"t{n % 50}", *row, n % 40) for n, row in enumerate(ROWS)]
    lines = [f"S1 {name} {score}\n" for name, _, _, score, _ in trials]
    asv = "ASV/Kaldi/score.txt"
    write(
        ".",
        {
            "CM/key.txt": "".join(key(f"{c}{n}", a, k, n) for c, a, k in clips for n in range(40)),
            "ASV/trial_metadata.txt": "".join(key(t, a, k, n) for t, a, k, _, n in trials),
            asv: "".join(lines),
        },
    )
    files = "CM/key.txt", write_scores(BONAFIDE, SPOOF)
    result = manilock.score(*files, asv_scores=asv, by="codec", bootstrap=0)
    for row, codecs in ((result, ("none", "alaw")), (result.groups[0], ("alaw",))):
        bonafide, spoof, targets, nontargets, a07, a08 = (
            [s for n, s in enumerate(scores) if condition(n) in [(c, "eval") for c in codecs]]
            for scores in (BONAFIDE, SPOOF, TARGETS, NONTARGETS, A07, A08)
        )
        rates = asv_rates(targets, nontargets, a07 + a08)
        assert metrics_of(row, FORMS) == expected(bonafide, spoof, rates)

    for wrong, message in ((sorted(lines), "neither may be sorted"), (lines[1:], "159 trials")):
        Path(asv).write_text("".join(wrong))
        with pytest.raises(InputError, match=message):
            manilock.score(*files, asv_scores=asv)


@pytest.mark.parametrize("split", ["dev", "eval"])
def test_the_recipe_has_the_errors_of_the_organisers_verifier(shared, split):
    file = shared / f"data/asv/ASVspoof2019.LA.asv.{split}.gi.trl.scores.txt"
    assert score(file.read_text()).asv_errors == find_recipe("asvspoof19").asv[split]


def test_a_pin_keeps_the_verifier_of_its_own_recipe():
    recipe = """name = "mine"
        main_metric = "min_tdcf"
        [asv.all]
        rejected_targets = [1, 50]
        accepted_nontargets = [1, 25]
        accepted_spoofs = [3, 4]
    """
    write(".", {"mine.toml": recipe})
    write("data", {f"{c}{n}.wav": clip(f"{c}{n}") for c in "bs" for n in range(8)})
    manilock.pin("mine", "data", recipe="mine.toml", protocol=write_protocol(8, 8), jobs=1)
    os.remove("mine.toml")
    result = manilock.score("mine", write_scores(BONAFIDE[:8], SPOOF[:8]))
    assert result.presented_metrics[:2] == ["min_tdcf", "eer"]
    assert metrics_of(result, FORMS) == expected(BONAFIDE[:8], SPOOF[:8], (0.02, 0.04, 0.75))


def test_the_verifier_follows_both_the_selection_of_a_pin_and_a_condition():
    expected_errors = score(where="attack=A08").asv_errors
    write("data", {f"{c}{n}.wav": clip(f"{c}{n}") for c in "bs" for n in range(40)})
    chosen = ["attack=A07", "attack=A08", "attack="]
    manilock.pin("mine", "data", protocol="p.txt", where=chosen, jobs=1)
    result = manilock.score("mine", "a.txt", asv_scores="asv.txt", where="attack=A08")
    assert result.asv_errors == expected_errors


def test_the_built_in_verifier_is_that_of_the_scored_split():
    ids = {f"LA_{split}_{n}": n for split in "TDE" for n in range(8)}
    lines = (f"S1 {id} - {'A07 spoof' if n % 2 else '- bonafide'}\n" for id, n in ids.items())
    Path("p.txt").write_text("".join(lines))
    errors = find_recipe("asvspoof19").asv
    for splits, verifier in (
        ("E", errors["eval"]),
        ("D", errors["dev"]),
        ("DE", None),
        ("T", None),
    ):
        Path("a.txt").write_text(
            "".join(f"{id} {n}.5\n" for id, n in ids.items() if id[3] in splits)
        )
        assert manilock.score("p.txt", "a.txt", recipe="asvspoof19").asv_errors == verifier


def test_a_claim_in_any_metric_can_be_computed_again_without_the_verifiers_file(cli):
    result = score()
    options = {"system": "D", "scores": "a.txt", "protocol": "p.txt", "asv_scores": "asv.txt"}
    for spelling, name in (("minDCF", "min_dcf"), ("min t-DCF (legacy)", "min_tdcf_legacy")):
        claim = manilock.claim("mine", metric=spelling, **options).claim
        assert (claim.metric, claim.value) == (name, f"{result.value_of(name):.6f}")
        assert claim.interval.low < result.value_of(name) < claim.interval.high < 1
    again = manilock.score("p.txt", "a.txt", asv_errors=claim.scoring.asv_errors)
    assert again.min_tdcf_legacy == result.min_tdcf_legacy
    assert f"{claim.interval.low:.4f} to" in cli("show", claim.id).stdout

    def conflicts(metric):
        return len(manilock.claim("mine", system="D", value="0.01", metric=metric).conflicts)

    assert list(map(conflicts, ["min t-DCF", "min_tdcf", "min_tdcf_legacy"])) == [0, 0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "min t-DCF"}, "has two forms"),
        ({"metric": "min_tdcf"}, "--asv-scores"),
        ({"metric": "cllr"}, "needs log-likelihood ratios"),
        ({"metric": "auc"}, "one of: eer, min_dcf"),
        ({"metric": "min_dcf", "value": "0.1"}, "give minDCF of 0.5"),
        ({"metric": "min_dcf", "value": "19"}, "from 0 to 1"),
    ],
)
def test_a_claim_that_the_scores_cannot_support_is_refused(options, message):
    files = {"protocol": write_protocol(2, 2), "scores": write_scores([0.9, 0.4], [0.6, 0.1])}
    with pytest.raises(UsageError, match=message):
        manilock.claim("mine", system="D", **files, **options)
