import json
import shlex
from pathlib import Path

import pytest
from support.corpora import clip, labelled, write

import manilock
from manilock.commands.check.api import check
from manilock.commands.claim.api import conflicts_between
from manilock.commands.claim.conflicts import disagree
from manilock.commands.claim.view import format_conflict_notes

PERFECT = "".join(f"c{n} {n / 10 + (n % 3 == 0)}\n" for n in range(6))
REVERSED = "".join(f"c{n} {n / 10 - (n % 3 == 0)}\n" for n in range(6))


@pytest.fixture
def corpus(tmp_path, project):
    folder = write(tmp_path / "corpus", labelled())
    manilock.pin("lab", folder, protocol=folder / "protocol.txt")
    write(".", {"good.txt": PERFECT, "bad.txt": REVERSED})
    return folder


def test_the_published_conflicts_need_no_project(cli, project):
    text = cli("conflicts", "dfadd", status=1).stdout
    for words in ("39.05 against 41.86 and 41.87", "not pinned", "26.19 against 39.07", "no cause"):
        assert words in text
    assert "41.86 against" not in text
    text = cli("conflicts", "LibriSeVoc", status=1).stdout
    assert ("37.65 against 37.95" in text, "Unconfirmed lead" in text) == (True, True)
    assert json.loads(cli("conflicts", "asvspoof19", "--json").stdout)["conflicts"] == []
    assert "dfadd" in cli("conflicts", "dfad", status=2).stderr
    assert not list(project.iterdir())


@pytest.mark.parametrize(
    ("a", "b", "apart"),
    [
        ("41.86", "41.87", False),
        ("41.86", "41.869999", False),
        ("39", "39.05", False),
        ("43.00", "43.02", True),
        ("43.0", "43.02", False),
        ("0.82", "0.830001", True),
    ],
)
def test_figures_disagree_only_beyond_their_precision(a, b, apart):
    assert disagree(a, b) == disagree(b, a) == apart


def test_the_level_follows_from_the_evidence(cli, corpus):
    def level(**options):
        return manilock.claim("lab", system="Mine", **options).claim.evidence

    assert level(value="0.00") == "reported"
    assert level(scores="good.txt") == "recomputed"
    with manilock.run(output="good.txt"):
        pass  # The file was there already.
    with pytest.raises(RuntimeError), manilock.run(output="good.txt"):
        write(".", {"good.txt": PERFECT})
        raise RuntimeError
    with pytest.raises(manilock.ManilockError), manilock.run(output="good.txt"):
        write(".", {"good.txt": PERFECT})
        (corpus / "wav/c1.wav").touch()
    assert level(scores="good.txt") == level(run="last") == "recomputed"
    with manilock.run(output="good.txt") as run:
        write(".", {"good.txt": PERFECT})
    assert level(run="last") == "recomputed"  # Nothing shows that it read the pin.
    with manilock.run(output="good.txt") as run:
        run.data()
        write(".", {"good.txt": PERFECT})
    made = json.loads(cli("claim", "lab", "--system", "Mine", "--run", run.id, "--json").stdout)
    assert (made["claim"]["evidence"], made["claim"]["runs"]) == ("reproduced", [run.id])
    assert (made["claim"]["value"], made["claim"]["trials"]) == ("0.000000", 6)
    assert level(scores="good.txt") == "reproduced"
    assert (check().ok, check().claims) == (True, 3)

    manilock.pin("lab", where="attack!=A02", update=True, reason="fewer attacks")
    assert level(scores="good.txt") == "recomputed"
    with pytest.raises(manilock.UsageError):
        level(value="1", evidence="reproduced")
    Path(run.result.file).unlink()
    assert run.id in check().problems[0]


def test_seeds_unscored_clips_and_a_protocol(corpus):
    seeds = manilock.claim("lab", system="A", scores=["good.txt", "bad.txt"]).claim
    assert (seeds.value, seeds.n, seeds.sd) == ("50.000000", 2, "70.710678")
    write(".", {"short.txt": PERFECT.replace("c5 0.5", "c5 nan")})
    short = manilock.claim("lab", system="B", scores="short.txt", protocol=corpus / "protocol.txt")
    assert (short.claim.trials, short.claim.unscored, short.claim.version) == (6, 1, "unpinned")
    assert str(corpus) not in Path(short.file).read_text()
    part = manilock.claim("lab", system="B", scores="bad.txt", where="attack!=A01")
    assert (part.claim.split, part.conflicts) == ("where attack!=A01", ())


def test_corrections_stay_in_the_history(cli, project):
    first = manilock.claim("DFADD", system="tcm", value="9.5", source="my notes")
    assert [pair.a.value for pair in first.conflicts] == ["8.88"]
    before = Path(first.file).read_bytes()
    second = manilock.claim(supersede=first.claim.id, value="8.9", reason="a slip")
    assert (second.conflicts, second.claim.system) == ((), "tcm")
    cli("claim", "--withdraw", second.claim.id[-12:], "--reason", "not ours")
    history = [(claim.status, claim.reason) for claim in manilock.show().claims]
    assert history == [("withdrawn", "not ours"), ("superseded", "a slip")]
    assert Path(first.file).read_bytes() == before
    assert "a slip" in cli("show", first.claim.id).stdout
    with pytest.raises(manilock.UsageError, match="superseded already"):
        manilock.claim(withdraw=first.claim.id, reason="again")

    (group,) = manilock.conflicts("librisevoc").conflicts
    manilock.claim(withdraw=group.claims[0].id, reason="other clips")
    assert manilock.conflicts("librisevoc").ok


def test_a_conflict_names_its_renditions_and_a_command_that_runs(cli, corpus, tmp_path):
    other = write(tmp_path / "other", labelled() | {"wav/c1.wav": clip("other")})
    manilock.pin("lab@b", other, protocol=other / "protocol.txt")
    manilock.claim("lab", system="Mine", scores="good.txt")
    (pair,) = manilock.claim("lab@b", system="mine", scores="bad.txt").conflicts
    assert (pair.renditions, pair.gap) == ("different", 100)
    assert pair.settle == "manilock diff lab lab@b --scores good.txt --scores bad.txt"
    assert "100.0" in cli(*shlex.split(pair.settle)[1:], status=1).stdout

    sides = manilock.diff("lab@b", "lab")
    (noted,) = format_conflict_notes(conflicts_between(sides.a, sides.b))
    assert "100.000000 on lab@b (recomputed), but 0.000000 on lab" in noted
    pairs = manilock.claim("lab", system="Mine", value=50).conflicts
    assert [pair.renditions for pair in pairs] == ["same", "different"]
    pairs = manilock.claim("lab", system="Mine", value=20, unpinned=True).conflicts
    assert {pair.renditions for pair in pairs} == {"unknown"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"value": "nan"},
        {"value": "1", "system": " "},
        {"value": "1", "name": "lab@typo"},
        {"value": "1", "n": 0},
        {"value": "5.0", "scores": "good.txt"},
        {"scores": "good.txt", "unpinned": True},
        {"scores": "good.txt", "metric": "f1"},
        {"run": "last"},
        {"value": "1", "supersede": "claim-unknown", "reason": "x"},
        {"value": "1", "reason": "x"},
    ],
)
def test_a_mistake_records_nothing(corpus, options):
    with pytest.raises(manilock.UsageError):
        manilock.claim(**{"name": "lab", "system": "Mine"} | options)
    assert not Path("runs").exists()


def test_an_impossible_eer_is_refused(corpus):
    with pytest.raises(manilock.UsageError, match="impossible"):
        manilock.claim("dfadd", system="X", value=135)
