"""Score files with more than a name and a score give the right EER or a refusal."""

import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.corpora import clip, dfadd_clips, dfadd_folder, write

import manilock
from manilock.commands.score.eer import eer
from manilock.errors import InputError
from manilock.model.paths import media_type

CLIPS = 40
#: How the protocol and the score file write the clip with each number.
NAMES = [
    ("{}.wav", "{}.wav"),
    ("{}.wav", "{}"),
    ("{}.wav", "/data/wild/{}.wav"),
    ("LA_E_{}", "LA_E_{}"),
]
HEADERS = {
    "name": ["file", "utt_id", "id", "sample"],
    "score": ["score", "logit", "prob", "aasist"],
    "index": ["", "id", "index", "row"],
    "index from 1": ["", "id", "n"],
    "shuffled index": ["", "id", "idx"],
    "code": ["label", "target", "y", "pred"],
    "float code": ["label", "output"],
    "class": ["label", "truth"],
    "decision": ["pred", "prediction"],
    "logit": ["logit_0", "other"],
}
EXTRAS = list(HEADERS)[2:]
DELIMITERS = st.sampled_from([",", "\t", " ", ";"])
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def make_columns(names, seed):
    """Write a protocol, and return the columns for a score file with their true EER."""
    rng = random.Random(seed)
    numbers = rng.sample(range(CLIPS), CLIPS)
    real = [number % 3 == 0 for number in numbers]
    scores = np.array([round(rng.gauss(1.5 * is_real, 1), 5) for is_real in real])
    classes = ["bonafide" if is_real else "spoof" for is_real in real]
    rows = sorted(zip(numbers, classes, strict=True))
    Path("p.txt").write_text("".join(f"{names[0].format(n)} {label}\n" for n, label in rows))
    columns = {
        "name": list(map(names[1].format, numbers)),
        "score": scores.tolist(),
        "index": range(CLIPS),
        "index from 1": range(1, CLIPS + 1),
        "shuffled index": rng.sample(range(CLIPS), CLIPS),
        "code": list(map(int, real)),
        "float code": list(map(float, real)),
        "class": classes,
        "decision": (scores > 0.7).astype(int).tolist(),
        "logit": [round(rng.gauss(0, 1), 5) for _ in real],
    }
    return columns, eer(scores[real], scores[np.logical_not(real)], "asvspoof")


def score_table(cells, order, header, delimiter, **options):
    rows = [*([header] if header else []), *zip(*map(cells.get, order), strict=True)]
    Path("s.txt").write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    return manilock.score("p.txt", "s.txt", bootstrap=0, **options).eer


@settings(seeded, max_examples=400)
@given(st.data(), st.sampled_from(NAMES), DELIMITERS, st.booleans(), st.integers(0, 99))
def test_extra_columns_give_the_right_eer_or_a_refusal(
    project, data, names, delimiter, headed, seed
):
    columns, expected = make_columns(names, seed)
    extras = data.draw(st.lists(st.sampled_from(EXTRAS), unique=True, min_size=1, max_size=4))
    order = data.draw(st.permutations(["name", "score", *extras]))
    header = [data.draw(st.sampled_from(HEADERS[kind])) for kind in order] if headed else None
    try:
        assert score_table(columns, order, header, delimiter) == expected
    except InputError:
        named = ",".join(kind if kind in ("name", "score") else "-" for kind in order)
        assert score_table(columns, order, header, delimiter, columns=named) == expected


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("delimiter", ",\t ")
def test_plain_layouts_are_not_refused(project, names, delimiter):
    columns, expected = make_columns(names, 0)
    layouts = [
        (["name", "score"], None),
        (["name", "class", "score"], None),
        (["name", "score", "code"], None),
        (["name", "score"], ["id", "score"]),
        (["score", "code", "name"], ["score", "label", "file"]),
        (["name", "decision", "score"], ["file", "pred", "prob"]),
        (["name", "logit", "score"], ["file", "logit_0", "score"]),
        (["index", "name", "score"], ["index", "file", "score"]),
    ]
    if names[1] != "{}":
        layouts += [(["index", "name", "score"], header) for header in (None, ["id", "x", "score"])]
    for order, header in layouts:
        assert score_table(columns, order, header, delimiter) == expected


@pytest.mark.parametrize(
    ("order", "header"),
    [
        (["name", "code"], None),
        (["index", "name", "code"], None),
        (["name", "decision"], ["file", "pred"]),
        (["index", "score"], ["", "score"]),
        (["index from 1", "score"], None),
        (["index", "class", "score"], None),
    ],
)
def test_a_file_without_names_or_without_scores_is_refused(project, order, header):
    with pytest.raises(InputError, match="--columns"):
        score_table(make_columns(NAMES[0], 0)[0], order, header, ",")


@pytest.mark.parametrize("header", [None, ["id", "sample", "score"]])
def test_row_numbers_do_not_stand_in_for_another_corpus_s_names(project, header):
    columns, _ = make_columns(("{}.wav", "LA_E_{}"), 0)
    with pytest.raises(InputError):
        score_table(columns, ["index", "name", "score"], header, ",")


@pytest.mark.parametrize("placeholder", ["bonafide", "-"])
def test_each_vocoder_meets_all_bona_fide_clips(project, placeholder):
    rows = [f"a,real,{placeholder}", "b,fake,world", "c,fake,hifigan"]
    write(".", {"p.csv": "\n".join(["file,label,vocoder", *rows]), "s": "a 0.5\nb 0.1\nc 0.9"})
    groups = manilock.score("p.csv", "s", by="vocoder").groups
    assert {group.value: group.eer for group in groups} == {"hifigan": 100, "world": 0}


@pytest.mark.parametrize("other", ["dev", "noisy"])
def test_a_file_that_the_selection_left_out_names_no_clip(project, other):
    paths = [f"{split}/c{n}.wav" for split in (other, "test") for n in (0, 1)]
    rows = [f"{p},{'real' if '0' in p else 'fake'},{p.split('/')[0]}\n" for p in paths]
    write(
        "d",
        {p: clip(n) for n, p in enumerate(paths)} | {"p.csv": "file,label,split\n" + "".join(rows)},
    )
    manilock.pin("mine", "d", protocol="p.csv", split="test")
    theirs = f"/x/d/{other}/c0.wav 0.1\n/x/d/{other}/c1.wav 0.9\n"
    ours = "/x/d/test/c0.wav 0.9\n/x/d/test/c1.wav 0.1\n"
    write(".", {"theirs": theirs, "both": theirs + ours, "bare": "c0.wav 0.9\nc1.wav 0.1\n"})
    with pytest.raises(InputError, match="No row of theirs names a clip"):
        manilock.score("mine", "theirs")
    both = manilock.score("mine", "both")
    assert (both.eer, both.unmatched, manilock.score("mine", "bare").eer) == (0, 2, 0)


def test_a_namesake_in_another_split_s_folder_names_no_clip(project):
    files = {"c0.wav": clip(0), "c1.wav": clip(1), "p.txt": "c0 real\nc1 fake\n"}
    manilock.pin("mine", write("d/test", files), protocol="p.txt")
    for folder in ("dev", "test", "copy"):
        write(".", {folder + ".txt": f"/x/{folder}/c0.wav 0.9\n/x/{folder}/c1.wav 0.1\n"})
    assert manilock.score("mine", "test.txt").eer == manilock.score("mine", "copy.txt").eer == 0
    with pytest.raises(InputError, match="names a clip"):
        manilock.score("mine", "dev.txt")


def test_a_recipe_s_id_in_another_split_names_no_clip(project):
    clips = dfadd_clips()
    manilock.pin("dfadd@lab", write("d", dfadd_folder(clips)), partial=True)
    rows = [(path, ("VCTK" in path) / 2) for path in dfadd_folder(clips) if media_type(path)]
    text = "".join(f"/x/{path} {score}\n" for path, score in rows)
    write(".", {"test.txt": text, "both.txt": text + text.replace("/test/", "/train/")})
    for file, unmatched in (("test.txt", 0), ("both.txt", len(rows))):
        result = manilock.score("dfadd@lab", file)
        assert (result.eer, result.unscored, result.unmatched) == (0, 0, unmatched)


@pytest.mark.parametrize("header", [None, ["file", "label", "score"], ["file", "pred", "prob"]])
def test_the_confidence_in_a_decision_is_no_score(project, header):
    columns, expected = make_columns(NAMES[0], 0)
    real = [1 / (1 + np.exp(0.7 - score)) for score in columns["score"]]
    columns["decision"] = ["real" if p > 0.5 else "fake" for p in real]
    columns |= {"real": real, "confidence": [max(p, 1 - p) for p in real]}
    assert score_table(columns, ["name", "decision", "real"], header, ",") == expected
    with pytest.raises(InputError, match="confidence"):
        score_table(columns, ["name", "decision", "confidence"], header, ",")
    assert score_table(columns, ["name", "decision", "confidence"], header, ",", column="3")


def test_a_problem_is_no_probability(project):
    columns, _ = make_columns(NAMES[3], 0)
    columns["whole"] = [int(100 * score) for score in columns["score"]]
    with pytest.raises(InputError):
        score_table(columns, ["name", "shuffled index", "whole"], ["file", "problem", "cm"], ",")
