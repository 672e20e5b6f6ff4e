"""Sources whose clips lie where they cannot be read, and sources that rightly have none."""

import gzip
import io
import pickle
import tarfile
import zipfile

import pyarrow as pa
import pytest
from support.corpora import clip, labelled, rows, shard, write

import manilock

CLIPS = {f"corpus/c{n}.wav": clip(n) for n in range(8)}
AUDIO = [{"bytes": clip(n), "path": f"c{n}.wav"} for n in range(4)]


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def arrow(columns):
    table, buffer = pa.table(columns), io.BytesIO()
    with pa.ipc.new_stream(buffer, table.schema) as stream:
        stream.write_table(table)
    return buffer.getvalue()


PIECE = gzip.compress(tarred(CLIPS))[:5000]
TORCH = zipped({"archive/data.pkl": pickle.dumps({}, 2), "archive/data/0": bytes(64)})
UNOPENED = {
    "a.tar.gz.02": PIECE[100:],
    "download": zipped(CLIPS),
    "a.7z": b"7z\xbc\xaf\x27\x1c",
    "a.part1.rar": b"Rar!",
    "a.wav.gz": gzip.compress(clip(0)),
    "train.tfrecord-00000-of-00002": b"x",
    "outer.zip": zipped({"inner.tar": tarred(CLIPS)}),
    "shards.zip": zipped({"a.parquet": shard({"audio": AUDIO})}),
    "no-rate.arrow": arrow({"audio": [{"array": [0.1] * 9}]}),
    "no-scale.parquet": shard({"audio": [{"array": [7] * 9, "sampling_rate": 8000}]}),
    "lists.parquet": shard({"turns": [AUDIO]}),
    "blobs.parquet": shard({"data": [clip(0)]}),
    "shard-000.tar": tarred({f"{n}.{e}": bytes(len(e)) for n in "01" for e in ("audio", "cls")}),
}
CHECKPOINTS = [
    {"model.pt": TORCH, "last.ckpt": TORCH, "best": TORCH, "step.0": TORCH},
    {"model.pth.tar": TORCH},
    {"checkpoint.tar": pickle.dumps({}, 2)},
    {"model.nemo": tarred({"model_weights.ckpt": TORCH})},
    {"model.tar.gz": gzip.compress(tarred({"model.pth.tar": TORCH, "config.json": b"{}"}))},
    {"model-00001-of-00002.safetensors": b"x", "config.json": "{}", "LICENSE": "MIT"},
    {"model.bin": TORCH, "log.parquet": shard({"loss": [[0.1]]}), "v.arrow": arrow({"a": [1]})},
]


@pytest.mark.parametrize("beside", [{}, {"cover.png": "x"}, {"sample.wav": clip(9)}])
@pytest.mark.parametrize("name", UNOPENED)
def test_an_unopened_packing_is_refused_by_name(project, tmp_path, name, beside):
    root = write(tmp_path / "d", {name: UNOPENED[name], "README.md": "x", **beside})
    with pytest.raises(manilock.InputError, match=f"{name} was not opened"):
        manilock.pin("lab", root)
    assert manilock.pin("lab", root, exclude=name).clips == len(beside)


@pytest.mark.parametrize("files", CHECKPOINTS)
def test_a_checkpoint_pins_and_is_said_to_have_no_clips(project, tmp_path, files):
    root = write(tmp_path / "d", files)
    for name, source in (("folder", root), ("file", root / next(iter(files)))):
        assert "No clips were found" in manilock.pin(name, source).notes[0]
    assert manilock.verify()
    assert manilock.diff("folder").same


def test_an_archive_beside_a_sample_is_refused_and_beside_its_clips_is_not(project, tmp_path):
    root = write(tmp_path / "d", {"a.zip": zipped(CLIPS), "sample.wav": clip(9)})
    with pytest.raises(manilock.InputError, match="--include"):
        manilock.pin("lab", root)
    assert manilock.pin("lab", root, include="*.zip").clips == 8
    unpacked = write(tmp_path / "e", CLIPS | {"a.zip": zipped(CLIPS), "a.tar.gz.00": PIECE})
    assert manilock.pin("unpacked", unpacked).digest == manilock.show("lab").pin.digest


def test_a_protocol_says_that_the_clips_at_hand_are_meant(project, tmp_path):
    root = write(tmp_path / "d", labelled(2) | {"rest.7z": bytes(99_999)})
    assert manilock.pin("lab", root, protocol="protocol.txt").clips == 2


@pytest.mark.parametrize(
    "cell",
    [
        lambda seed: {"bytes": clip(seed), "path": f"{seed[-1]}.wav"},
        clip,
        lambda seed: [{"bytes": clip(seed)}],
        lambda seed: {"array": [float(ord(seed[0]))]},
    ],
)
def test_a_second_audio_column_is_never_dropped_in_silence(project, tmp_path, cell):
    for name in "ab":
        columns = {"clean": AUDIO, "noisy": [cell(f"{name}{n}") for n in range(4)]}
        root = write(tmp_path / name, {"a.parquet": shard(columns)})
        with pytest.raises(manilock.InputError, match=r"clean, noisy.*--audio-column"):
            manilock.pin(name, root)
        assert manilock.pin(name, root, audio_column="clean").clips == 4
    assert not manilock.diff("a", "b").same
    assert manilock.diff("a").same


def test_the_chosen_audio_column_is_the_one_that_is_read(project, tmp_path):
    columns = {"audio": AUDIO, "noisy": [clip(n + 9) for n in range(4)]}
    root = write(tmp_path / "d", {"a.parquet": shard(columns)})
    made = manilock.pin("lab", root, audio_column="noisy")
    manilock.fetch("lab", to=tmp_path / "out")
    assert (tmp_path / "out" / rows(project, made.manifest)[0]["path"]).read_bytes() == clip(9)


def test_an_image_column_is_no_second_audio_column(project, tmp_path):
    columns = {"audio": AUDIO, "cover": [{"bytes": b"\x89PNG"}] * 4, "codes": [[1, 2]] * 4}
    assert manilock.pin("lab", write(tmp_path / "d", {"a.parquet": shard(columns)})).clips == 4
