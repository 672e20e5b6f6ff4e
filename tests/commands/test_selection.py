import hashlib

import pytest
from support.corpora import clip, dfadd_clips, dfadd_folder, labelled, rows, write

import manilock


@pytest.fixture
def corpus(project, tmp_path):
    return write(tmp_path / "corpus", labelled(12))


def ids(corpus, name="lab", **options):
    result = manilock.pin(name, corpus, protocol="protocol.txt", **options)
    return {row["id"] for row in rows(result.project, result.manifest) if row["id"]}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["attack=A01"], {1, 4, 7, 10}),
        (["attack=A01", "attack=A02", "speaker=S0"], {2, 4, 8, 10}),
        (["attack!=A01", "Speaker = S1"], {3, 5, 9, 11}),
        (["label=Genuine"], {0, 3, 6, 9}),
    ],
)
def test_where(corpus, where, expected):
    assert ids(corpus, where=where) == {f"c{number}" for number in expected}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "attack!=A5"}, "No clip has attack 'A5'. Use one of: A01, A02."),
        ({"split": "eval"}, "No clip has a field 'split'"),
        ({"where": "attack"}, "not a condition"),
        ({"sample": 13}, "only 12 such clips"),
        ({"where": ["attack=A01", "label=bonafide"]}, "No clip meets"),
    ],
)
def test_a_mistyped_selection_is_refused(corpus, options, message):
    with pytest.raises(manilock.UsageError, match=message):
        ids(corpus, **options)


def test_what_is_left_out_is_neither_read_nor_new(corpus):
    ids(corpus, where="label=bonafide")
    write(corpus, {"wav/c1.wav": "damaged"})
    (corpus / "wav/c2.wav").unlink()
    assert manilock.verify().pins[0].read == 5
    assert manilock.verify()
    assert manilock.diff("lab").same
    write(corpus, {"wav/stray.wav": clip("stray")})
    assert [problem.path for problem in manilock.verify().pins[0].problems] == ["wav/stray.wav"]


def test_a_fuller_copy_passes_for_a_pin_of_one_split(project, tmp_path):
    root = write(tmp_path / "corpus", dfadd_folder(dfadd_clips()))
    manilock.pin("dfadd@lab", root, split="test", partial=True)
    write(root, {"DATASET_GradTTS/train/s5_001_GradTTS.flac": clip(1)})
    assert manilock.verify()
    assert manilock.diff("dfadd@lab").same


def test_id_lists_are_kept_in_the_project(corpus, tmp_path):
    write(tmp_path, {"take.txt": "c1\r\n/cluster/c2.flac\r\nc3\r\n", "leave.txt": "c3\n"})
    assert ids(corpus, ids=tmp_path / "take.txt", exclude_ids=tmp_path / "leave.txt") == {
        "c1",
        "c2",
    }
    (tmp_path / "take.txt").unlink()
    assert manilock.pin("lab").status == "unchanged"
    write(tmp_path, {"leave.txt": "c33\n"})
    with pytest.raises(
        manilock.InputError, match="names 1 clip that the source does not have: c33"
    ):
        ids(corpus, "other", exclude_ids=tmp_path / "leave.txt")


def test_a_sample_follows_its_published_rule(corpus):
    def first(names, seed, count):
        return set(
            sorted(names, key=lambda id: hashlib.sha256(f"{seed}:{id}".encode()).digest())[:count]
        )

    everything = {f"c{number}" for number in range(12)}
    assert ids(corpus, "a", sample=5, seed=7) == first(everything, 7, 5) != first(everything, 0, 5)
    dropped = first({"c0", "c3", "c6", "c9"}, 0, 2)
    assert ids(corpus, "b", exclude_sample="2:label=bonafide") == everything - dropped
