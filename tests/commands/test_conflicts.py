"""Differences between claims that are not open conflicts."""

import pytest
from support.corpora import labelled, write

import manilock


@pytest.fixture
def corpus(tmp_path, project):
    folder = write(tmp_path / "corpus", labelled())
    manilock.pin("lab", folder, protocol=folder / "protocol.txt")
    return folder


def claim(value, name="mine", **options):
    return manilock.claim(name, system="Mine", value=value, **options).claim.id


def test_an_explained_conflict_is_listed_and_no_longer_fails(cli, project):
    low, _, _ = claim("4.2"), claim("6.81"), claim("6.80")
    cli("conflicts", "mine", status=1)
    result = cli.json("conflicts", "mine", "--explain", "6.8", low, "--reason", "They trim")
    assert (result["ok"], len(result["explained"]), result["conflicts"]) == (True, 2, [])
    text = cli("conflicts", "mine").stdout
    assert (
        "Explained: Mine on mine: EER 4.2 against 6.80 and 6.81\n  They trim\n  As stated" in text
    )
    assert manilock.check().ok

    claim("4.20", source="a later paper")
    assert len(manilock.conflicts("mine").conflicts[0].pairs) == 2
    cli("claim", "--withdraw", result["explained"][0]["resolution"]["record"], "--reason", "No")
    assert len(manilock.conflicts("mine").conflicts[0].pairs) == 4
    assert manilock.check().ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"explain": ("4.2", "6.8")}, "goes with --reason"),
        ({"explain": ("4.2", "4.2"), "reason": "x"}, "two different claims"),
        ({"explain": ("4.2", "9.9"), "reason": "x"}, "No open conflict is between"),
        ({"explain": ("4.2", "6.8"), "reason": "x"}, "fit several conflicts"),
    ],
)
def test_an_unclear_explanation_records_nothing(project, options, message):
    for name in ("mine", "other"):
        claim("4.2", name), claim("6.8", name)
    with pytest.raises(manilock.UsageError, match=message):
        manilock.conflicts(**options)
    assert len(list((project / "runs").iterdir())) == 4


def test_what_an_eer_rule_can_cause_is_folded_away(cli, project):
    result = cli.json("conflicts", "in-the-wild")
    assert ("43.00", "43.015") in {(p["a"]["value"], p["b"]["value"]) for p in result["folded"]}
    # One of its 11,816 spoofs is worth 0.0085 points.
    assert manilock.claim("in-the-wild", system="AASIST", value="43.06").conflicts


def test_nothing_is_folded_in_a_tiny_corpus_or_one_of_unknown_size(corpus):
    claim("10.0", "lab"), claim("11.0", "lab"), claim("43.00"), claim("43.015")
    assert not manilock.conflicts("lab").ok
    assert not manilock.conflicts("mine").ok


@pytest.mark.parametrize("options", [{"transform": "gain:-6"}, {"sample": "4"}])
def test_a_pin_that_was_changed_on_purpose_is_an_ablation(corpus, options):
    manilock.pin("lab@b", corpus, protocol=corpus / "protocol.txt", **options)
    claim("10.0", "lab"), claim("30.0", "lab@b")
    result = manilock.conflicts("lab")
    assert (result.ok, len(result.ablations)) == (True, 1)
    claim("50.0", "lab@b")
    assert not manilock.conflicts("lab").ok


def test_a_corrected_transform_is_not_an_ablation(corpus):
    claim("10.0", "lab")
    manilock.pin("lab", transform="gain:-6", update=True, reason="The loader halves the level")
    claim("30.0", "lab")
    assert not manilock.conflicts("lab").ok


def test_a_declared_ablation_conflicts_only_with_its_like(cli, project):
    claim("4.2")
    cli("claim", "mine", "--system", "Mine", "--value", "9.0", "--ablation", "no augmentation")
    assert "no augmentation" in cli("conflicts", "mine").stdout
    claim("12.0", ablation="no augmentation")
    (pair,) = manilock.conflicts("mine").conflicts[0].pairs
    assert (pair.a.value, pair.b.value) == ("9.0", "12.0")


def claim_two_runs(settings):
    for sign in (1, -1):
        with manilock.run("lab", output=f"{sign}.txt", settings=settings(sign)) as run:
            run.data("lab")
            write(
                ".", {f"{sign}.txt": "".join(f"c{n} {sign * (n % 3) - n / 9}\n" for n in range(6))}
            )
        manilock.claim(system="Mine", run="last")


def test_a_setting_that_only_names_the_output_is_no_ablation(corpus):
    claim_two_runs(lambda sign: {"out": f"{sign}.txt"})
    assert len(manilock.conflicts("lab").conflicts) == 1


def test_runs_with_another_setting_are_an_ablation(corpus):
    claim_two_runs(lambda sign: {"sign": sign})
    (pair,) = manilock.conflicts("lab").ablations
    assert pair.resolution.text == "The runs were given other settings: sign."
