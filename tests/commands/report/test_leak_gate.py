"""The gate on leaks: each way to hide a leak, beside the honest version of the same project."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.corpora import clip, write
from support.sounds import RATE, encoded, in_a_room, speech

import manilock
from manilock.project.project import Project

TEST = {f"t{n}.wav": clip(n) for n in range(6)}
TRAIN = {f"r{n}.wav": clip(f"train {n}") for n in range(4)}
#: The samples of t0.wav, in other bytes.
COPY = {"r8.flac": clip(0, "FLAC")}


@pytest.fixture(autouse=True)
def small(project):
    Path("manilock.policy.toml").write_text("min_clips = 1")


def label(file):
    return "spoof" if int(Path(file).stem[-1]) % 2 else "bonafide"


def pin(name, files, header=None, cell=None, **options):
    """`cell` gives each file's value in the column `header`."""
    rows = [["file", "label", header], *([f, label(f), cell and cell(f)] for f in files)]
    table = "\n".join(",".join(row if header else row[:2]) for row in rows)
    root = write(f"../{name}", {f: data for f, data in files.items() if data} | {"list.csv": table})
    manilock.pin(name, root, protocol=root / "list.csv", licence="CC0", jobs=1, **options)


def split(file):
    return "test" if Path(file).name.startswith("t") else "train"


def below(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def evaluate(name, only=""):
    """Score the clips whose file names begin with `only`."""
    clips = Project.find(None).manifest(Project.find(None).pins()[name]).clips
    ids = [id for id in clips["id"].to_pylist() if Path(id).name.startswith(only)]
    with manilock.run(name, detector="Net", output=f"{name}.txt", jobs=1) as run:
        run.data()
        scores = (f"{id} {n / 99 + (label(id) == 'bonafide')}\n" for n, id in enumerate(ids))
        Path(f"{name}.txt").write_text("".join(scores))


def gate(*names, **options):
    return manilock.audit(*names, publish=True, jobs=1, **options).gates[2]


def paste(cli, lack, **words):
    cli(*(words.get(word, word) for word in shlex.split(lack.command)[1:]))


@pytest.mark.parametrize("leak", [False, True])
@pytest.mark.parametrize(
    "names", [("mine", "mine@train"), ("mine@a", "mine@train"), ("a", "train")]
)
def test_a_test_pin_with_no_split_is_held_against_the_training_pin(names, leak):
    pin(names[0], TEST)
    pin(names[1], TRAIN | (COPY if leak else {}))
    evaluate(names[0])
    result = manilock.audit()
    assert (result.ok, result.leak_free) == (not leak, not leak)
    assert gate().status == ("fail" if leak else "pass")
    assert ["has 1 leak" in lack.what for lack in gate().missing] == [True] * leak


@pytest.mark.parametrize("leak", [False, True])
@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train/", "test/"),
        ("corpus/real/Training/", "corpus/real/Testing/"),
        ("LA/ASVspoof2019_LA_train/flac/", "LA/ASVspoof2019_LA_dev/flac/"),
        ("deepfake-eval/trainSet/", "deepfake-eval/testSet/"),
        ("train/", "wild/"),
        ("train_", "eval_"),
    ],
)
def test_paths_mark_splits(train, test, leak):
    files = {train + f: data for f, data in (TRAIN | (COPY if leak else {})).items()}
    pin("mine", files | {test + f: data for f, data in TEST.items()})
    result = manilock.audit()
    assert (result.ok, result.leak_free) == (not leak, not leak)


@pytest.mark.parametrize("leak", [False, True])
@pytest.mark.parametrize(
    ("header", "train", "test"),
    [
        ("subset", "train", "progress"),
        ("Usage", "Training", "PublicTest"),
        ("whatever", "trn", "eval"),
        ("is_train", "1", "0"),
        ("fold", "1", "2"),
    ],
)
def test_any_column_marks_splits(header, train, test, leak):
    files = TEST | TRAIN | (COPY if leak else {})
    pin("mine", files, header, lambda file: test if file in TEST else train)
    assert manilock.audit().ok != leak


def test_a_name_that_only_holds_a_split_word_makes_no_split():
    files = below("train_station", TRAIN | COPY) | below("park", TEST)
    pin("mine", files, "subset", lambda file: "clean" if "park" in file else "noisy")
    assert (manilock.audit().ok, manilock.audit().pins[0].splits) == (True, {})


@pytest.mark.parametrize(
    "others",
    [[], ["other@test"], ["other"], ["mine@dev"], ["mine@hub"], ["other@test", "third@eval"]],
)
def test_with_no_training_data_nothing_is_checked(cli, others):
    pin("mine", TEST)
    for name in others:
        pin(name, TEST if name == "mine@hub" else {f: clip(name + f) for f in TEST})
    evaluate("mine")
    assert gate().status == "not checked"
    assert "No training data was audited" in gate().unchecked[0]
    assert cli("audit").stdout.startswith("Incomplete:")
    assert "all six" not in cli("audit", "--publish").stdout


def test_dev_and_test_splits_are_no_training_data():
    pin("mine", TEST | TRAIN, "split", lambda file: "test" if file in TEST else "dev")
    evaluate("mine")
    assert gate().status == "not checked"


def test_a_training_pin_that_was_not_named_is_not_checked():
    pin("mine", TEST | TRAIN, "split", split)
    evaluate("mine", "t")
    assert gate("mine").status == "pass"
    pin("more", below("train", COPY))
    assert (gate("mine").status, manilock.audit("mine").omitted) == ("not checked", ("more",))
    assert gate().status == "fail"


def test_results_on_training_data_never_pass_and_hide_no_leak():
    pin("mine@test", TEST)
    pin("mine@train", TRAIN)
    evaluate("mine@test")
    evaluate("mine@train")
    assert gate().status == "not checked"
    assert "between mine@test and the training data, mine@train" in gate().evidence[0]
    pin("more@train", COPY, bytes_only=True)
    assert gate().status == "fail"


def test_a_test_set_whose_split_is_called_train_may_not_overlap_training_data():
    pin("hub", TEST, "split", lambda file: "train")
    pin("mine@train", TRAIN | COPY)
    evaluate("hub")
    assert gate().status == "fail"


@pytest.mark.parametrize("marked", [True, False])
def test_a_whole_corpus_beside_its_selections_is_no_leak_until_it_is_scored(marked):
    files = TEST | TRAIN
    columns = ("split", split) if marked else ()
    pin("mine", files, *columns)
    for name, part in (("mine@train", TRAIN), ("mine@test", TEST)):
        Path("ids.txt").write_text("\n".join(Path(file).stem for file in part))
        pin(name, files, *columns, ids="ids.txt")
    assert gate().status == "pass"
    evaluate("mine@test")
    assert (manilock.audit().findings, gate().status) == ((), "pass")
    evaluate("mine")
    assert "count the clips of mine@train" in gate().missing[0].what


def test_a_whole_corpus_in_a_flat_rendition_is_not_a_test_set():
    pin("mine@zip", TEST | TRAIN, "split", split)
    pin("mine@flat", TEST | TRAIN)
    evaluate("mine@flat")
    assert (manilock.audit().ok, gate().status) == (True, "fail")


def test_a_pin_named_train_that_holds_the_test_split_leaks():
    pin("mine@train", TEST | TRAIN, "split", split)
    pin("mine@test", TEST | TRAIN, "split", split, split="test")
    assert not manilock.audit().ok


def test_a_whole_corpus_hides_no_processed_copy():
    original = speech(0)
    train = {"r0.wav": encoded(original)}
    test = {"t0.wav": encoded(np.convolve(original, [1, -0.9])[: len(original)])}
    for name, files in (("mine", train | test), ("mine@test", test), ("mine@train", train)):
        pin(name, files)
    leaks = [finding for finding in manilock.audit().findings if finding.kind == "leak"]
    assert [set(finding.pins) for finding in leaks] == [{"mine@test", "mine@train"}]


def test_a_related_pair_is_not_a_pass():
    pin("mine@train", {"r0.wav": encoded(speech(3))})
    pin("mine@test", TEST | {"t0.wav": encoded(in_a_room(speech(3), RATE))})
    evaluate("mine@test")
    assert (gate().status, manilock.audit().leak_free) == ("not checked", False)


@pytest.mark.parametrize("leak", [False, True])
def test_the_remedy_for_bytes_only_decodes_and_keeps_the_selection(cli, leak):
    files = TEST | TRAIN | (COPY if leak else {})
    for name in ("test", "train"):
        pin(f"mine@{name}", files, "split", split, split=name, bytes_only=True)
    evaluate("mine@test")
    before = [one.clips for one in manilock.audit().pins]
    assert len(gate().missing) == 2
    for lack in gate().missing:
        paste(cli, lack)
    assert [one.clips for one in manilock.audit().pins] == before
    assert gate().status == ("fail" if leak else "pass")


def test_the_remedy_for_a_leak_keeps_earlier_exclusions(cli):
    write(".", {"old.txt": "t5", "new.txt": "t0"})
    pin("mine@test", TEST | TRAIN, "split", split, split="test", exclude_ids="old.txt")
    pin("mine@train", TRAIN | COPY)
    evaluate("mine@test")
    paste(cli, gate().missing[0], FILE="new.txt")
    assert manilock.audit("mine@test").pins[0].clips == 4
    evaluate("mine@test")
    assert gate().status == "pass"


@pytest.mark.parametrize(("data", "why"), [(b"fLaC broken", "decoded"), (None, "without 1 listed")])
def test_training_clips_that_were_not_heard_fail_until_they_are_there(cli, data, why):
    pin("mine", TEST)
    pin("mine@train", TRAIN | {"r8.flac": data}, partial=data is None)
    evaluate("mine")
    (lack,) = gate().missing
    assert why in lack.what
    assert not manilock.audit().leak_free
    write("../mine@train", {"r8.flac": clip("repaired", "FLAC")})
    paste(cli, lack)
    assert gate().status == "pass"


def test_an_undecodable_test_clip_is_not_checked():
    pin("mine", TEST | {"t6.flac": b"fLaC broken"})
    pin("mine@train", TRAIN)
    evaluate("mine")
    assert gate().status == "not checked"


def test_a_protocol_file_cannot_stand_for_training_data():
    pin("mine", TEST)
    evaluate("mine")
    write(".", {"train.txt": "t0.wav bonafide\nr1.wav spoof"})
    assert "train.txt comes with no decoded audio" in gate("mine", "train.txt").missing[0].what


@pytest.mark.parametrize(
    ("attack", "kind"), [("vocB", "shared-name"), ("VOCA", "leak"), ("-", "leak")]
)
def test_one_name_under_two_attacks_is_two_clips(attack, kind):
    write(".", {"dev.txt": "S1 a - vocA spoof\nS1 b - - bonafide"})
    write(".", {"eval.txt": f"S2 a - {attack} spoof\nS2 c - - bonafide"})
    result = manilock.audit("dev.txt", "eval.txt")
    assert (result.findings[0].kind, result.findings[0].ids) == (kind, ("a",))
    assert result.ok == (kind == "shared-name")


def test_a_leaked_row_keeps_its_folder_and_still_leaks():
    write(
        ".", {"train.txt": "train/1.wav spoof", "test.txt": "train/1.wav spoof\ntest/2.wav spoof"}
    )
    assert not manilock.audit("train.txt", "test.txt").ok


def test_columns_say_how_to_read_protocol_files(cli):
    write(".", {"train.txt": "1 x a spoof\n2 x b spoof", "test.txt": "1 x c spoof\n2 x d spoof"})
    words = "audit", "train.txt", "test.txt", "--columns"
    cli(*words, "-,-,name,label")
    cli(*words, "name,-,-,label", status=1)
    pin("mine", TEST)
    assert "protocol file" in cli("audit", "mine", "--columns", "name,label", status=2).stderr


def test_the_gates_use_the_given_executor():
    class Counting(ThreadPoolExecutor):
        submitted = 0

        def submit(self, *args, **options):
            self.submitted += 1
            return super().submit(*args, **options)

    pin("mine", TEST)
    write("../mine", TEST)  # With new times, the quick check has to hash the files again.
    with Counting(1) as executor:
        manilock.audit(publish=True, executor=executor)
    assert executor.submitted
