"""Corpora as the `datasets` library itself writes them."""

import io
import shutil

import numpy as np
import pytest
import soundfile
from support.corpora import clip, rows, write

import manilock

datasets = pytest.importorskip("datasets")
CLASSES = ["fake", "real"]


def samples(seed):
    return soundfile.read(io.BytesIO(clip(seed)))[0]


def dataset(seeds, names=None, **columns):
    """Return clips whose first half is fake."""
    audio = [
        {"bytes": clip(s), "path": f"{n}.wav"} for s, n in zip(seeds, names or seeds, strict=True)
    ]
    labels = [2 * index // len(seeds) for index in range(len(seeds))]
    made = datasets.Dataset.from_dict({"audio": audio, "label": labels, **columns})
    made = made.cast_column("label", datasets.ClassLabel(names=CLASSES))
    return made.cast_column("audio", datasets.Audio(decode=False))


def save(made, folder, form):
    if form == "arrow":
        made.save_to_disk(folder)
    else:
        made.to_parquet(folder / "a.parquet")
    return folder


def clips(project, made, *columns):
    found = [row for row in rows(project, made.manifest) if row["role"] == "clip"]
    return sorted(tuple(row[name] for name in columns) for row in found)


def test_save_to_disk_is_its_folder(project, tmp_path):
    splits = {"train": dataset("abcd"), "wild": dataset("ef")}
    root = tmp_path / "saved"
    datasets.DatasetDict(splits).save_to_disk(root, num_shards={"train": 2, "wild": 1})
    # `map` leaves a second copy of the audio beside the shards.
    datasets.load_from_disk(root)["wild"].map(lambda row: {"seen": True})
    assert list(root.glob("wild/cache-*.arrow"))
    lines = "a,fake,train b,fake,train c,real,train d,real,train e,fake,wild f,real,wild"
    files = {f"{name}.wav": clip(name) for name in "abcdef"}
    folder = write(
        tmp_path / "f", files | {"p.csv": "\n".join(["file,label,split", *lines.split()])}
    )
    made = manilock.pin("saved", root)
    assert (made.digest, made.warnings) == (manilock.pin("f", folder, protocol="p.csv").digest, ())
    assert manilock.verify()
    assert manilock.diff("saved", "f").status != "different"
    assert np.array_equal(manilock.load("saved")[3].audio, samples("d"))
    assert manilock.pin("wild", root, split="wild").clips == 2
    manilock.fetch("wild", to=tmp_path / "out")
    assert (tmp_path / "out/e.wav").read_bytes() == clip("e")

    shard = root / "train/data-00001-of-00002.arrow"
    shard.write_bytes(shard.read_bytes()[:-8])
    assert not manilock.verify("saved")
    with pytest.raises(manilock.InputError, match="not a complete Arrow file"):
        manilock.pin("cut", root)
    shard.unlink()
    with pytest.raises(manilock.InputError, match=r"lists train/data-00001-of-00002\.arrow"):
        manilock.pin("lost", root)
    assert manilock.pin("lost", root, partial=True).clips == 4


@pytest.mark.parametrize(
    "layout",
    [
        "data/{}-00000-of-00001.parquet",
        "{}.parquet",
        "my_{}_file.parquet",
        "{}/0000.parquet",
        "default/partial-{}/0000.parquet",
        "data/{}/shard-00000-of-00001.parquet",
        "contest/{}_set/a.parquet",
    ],
)
def test_splits_are_those_that_datasets_finds(project, tmp_path, layout):
    for split, seeds in (("train", "abcd"), ("test", "ef")):
        dataset(seeds).to_parquet(tmp_path / "d" / layout.format(split))
    found = datasets.data_files.get_data_patterns(str(tmp_path / "d"))
    assert set(map(str, found)) == {"train", "test"}
    assert manilock.pin("lab", tmp_path / "d").counts.splits == {"train": 4, "test": 2}


@pytest.mark.parametrize("form", ["arrow", "parquet"])
def test_arrays_of_samples_are_clips(project, tmp_path, form):
    fine = samples(1) * 0.123
    arrays = [samples(0), fine, fine.astype("float32").astype("float64")]
    audio = [
        {"array": a, "sampling_rate": 16_000, "path": f"{n}.wav"} for n, a in enumerate(arrays)
    ]
    made = manilock.pin(
        "lab", save(datasets.Dataset.from_dict({"audio": audio}), tmp_path / "d", form)
    )
    assert clips(project, made, "id", "frames", "rate") == [(n, 800, 16_000) for n in "012"]
    manilock.fetch("lab", to=tmp_path / "out")
    assert (tmp_path / "out/0.wav").read_bytes() == clip(0)
    for number, array in enumerate(arrays):
        assert np.array_equal(soundfile.read(tmp_path / f"out/{number}.wav")[0], array)


@pytest.mark.parametrize("form", ["arrow", "parquet"])
@pytest.mark.parametrize("feature", [None, datasets.Array2D((None, 800), "float32")])
def test_a_column_of_channels_takes_its_rate_from_another(project, tmp_path, form, feature):
    stereo = np.stack([samples(0), samples(1)]).astype("float32")
    made = datasets.Dataset.from_dict({"waveform": [stereo], "sr": [8000]})
    made = made.cast_column("waveform", feature) if feature else made
    manilock.pin("lab", save(made, tmp_path / "d", form))
    manilock.fetch("lab", to=tmp_path / "out")
    [file] = (path for path in (tmp_path / "out").rglob("0"))
    audio, rate = soundfile.read(file)
    assert (rate, audio.T.tolist()) == (8000, stereo.tolist())


@pytest.mark.parametrize("form", ["arrow", "parquet"])
def test_several_audio_columns(project, tmp_path, form):
    noisy = [{"bytes": clip(f"n{n}"), "path": f"n{n}.wav"} for n in range(2)]
    clean = [{"array": samples(f"c{n}"), "sampling_rate": 16_000} for n in range(2)]
    made = dataset("ab", noisy=noisy, clean=clean).cast_column(
        "noisy", datasets.Audio(decode=False)
    )
    root = save(made, tmp_path / "d", form)
    with pytest.raises(manilock.InputError, match=r"audio, noisy, clean.*--audio-column"):
        manilock.pin("lab", root)
    for column, seed in (("audio", "b"), ("noisy", "n1"), ("clean", "c1")):
        manilock.pin(column, root, audio_column=column)
        assert np.array_equal(manilock.load(column)[1].audio, samples(seed))
    assert manilock.verify()


def test_repeated_base_names_get_their_folders_back(project, tmp_path):
    root = tmp_path / "d"
    for split, seeds in (("train", "abcd"), ("test", "efgh")):
        dataset(seeds, "0101").to_parquet(root / f"{split}.parquet")
    made = manilock.pin("lab", root)
    expected = [(f"{s}/{c}/{n}",) for s in ("test", "train") for c in CLASSES for n in "01"]
    assert clips(project, made, "id") == expected
    assert "named by their split, label and embedded file name" in made.notes[0]
    assert clips(project, manilock.pin("test", root, split="test"), "id") == expected[:4]

    (root / "train.parquet").unlink()
    assert manilock.diff("test").same
    dataset("efxh", "0101").to_parquet(root / "test.parquet")
    problems = manilock.verify("test").pins[0].problems
    assert [problem.path for problem in problems] == ["test.parquet", "test/real/0.wav"]


@pytest.mark.parametrize(
    ("names", "columns", "ids"),
    [
        ("wxyz", {"name": ["Ann", "Bo"] * 2}, "wxyz"),
        ("0000", {"name": ["Ann"] * 4, "id": list("pqrs")}, "pqrs"),
        ("0000", {}, "0123"),
    ],
)
def test_rows_take_the_first_names_that_are_unique(project, tmp_path, names, columns, ids):
    made = manilock.pin("lab", save(dataset("abcd", names, **columns), tmp_path / "d", "arrow"))
    assert clips(project, made, "id") == [(id,) for id in ids]
    assert np.array_equal(manilock.load("lab")[2].audio, samples("c"))


def test_copies_of_one_clip_keep_their_name(project, tmp_path):
    shutil.copytree(save(dataset("ab"), tmp_path / "d/en", "parquet"), tmp_path / "d/all")
    assert clips(project, manilock.pin("lab", tmp_path / "d"), "id") == [("a",), ("b",)]
