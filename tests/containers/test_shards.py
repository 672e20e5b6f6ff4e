import pyarrow as pa
import pytest
from support.corpora import clip, labelled, rows, shard, write

import manilock


def columns(numbers=range(10), **changes):
    return {
        "audio": [{"bytes": clip(n), "path": f"c{n}.wav"} for n in numbers],
        "label": [["real", "spoofed", "fake"][n % 3] for n in numbers],
        "speaker_id": [f"S{n % 2}" for n in numbers],
        "attack": [["-", "A01", "A02"][n % 3] for n in numbers],
    } | changes


def problems():
    return [(problem.path, problem.kind) for problem in manilock.verify().pins[0].problems]


def test_shards_and_a_folder_have_one_digest_whatever_parquets_bytes(project, tmp_path):
    folder = write(tmp_path / "folder", labelled(10))
    packings = {
        "one": {"all.parquet": shard(columns(), row_group_size=1000, compression="zstd")},
        "two": {
            "data/test-0-of-2.parquet": shard(columns(range(7, 10))),
            "data/test-1-of-2.parquet": shard(columns(range(7))),
        },
    }
    packed = [manilock.pin(name, write(tmp_path / name, files)) for name, files in packings.items()]
    packed.append(manilock.pin("file", tmp_path / "one/all.parquet"))
    assert {result.digest for result in packed} == {
        manilock.pin("folder", folder, protocol="protocol.txt").digest
    }
    assert len({result.version for result in packed}) == 1
    assert manilock.verify()
    assert manilock.diff("folder", "two").same


def test_class_numbers_are_read_by_their_names(project, tmp_path):
    features = {"label": {"_type": "ClassLabel", "names": ["spoof", "bonafide"]}}
    root = write(
        tmp_path / "s", {"a.parquet": shard(columns(range(3), label=[1, 0, -1]), features)}
    )
    found = rows(project, manilock.pin("lab", root).manifest)
    assert [(row["label"], row["row"]) for row in found[:3]] == [
        ("bonafide", 0),
        ("spoof", 1),
        (None, 2),
    ]


def test_a_changed_shard_names_its_clips(project, tmp_path):
    root = write(tmp_path / "s", {"a.parquet": shard(columns()), "b.parquet": shard(columns([10]))})
    manilock.pin("lab", root)
    changed = columns(range(9))
    changed["audio"][5]["bytes"] = clip(5, "FLAC")
    write(root, {"a.parquet": shard(changed)})
    assert problems() == [("a.parquet", "changed"), ("c5.wav", "changed"), ("c9.wav", "missing")]
    assert [(c.a, c.b, c.audio) for c in manilock.diff("lab").clips] == [
        ("c5", "c5", "repacked"),
        ("c9", None, None),
    ]

    write(root, {"a.parquet": shard(columns(label=["real"] * 10))})
    assert problems() == [("a.parquet", "changed")]
    assert {clip.fields for clip in manilock.diff("lab").clips} == {("label",)}

    write(root, {"a.parquet": shard(columns())[:-9]})
    (root / "b.parquet").unlink()
    assert problems() == [("a.parquet", "changed"), ("b.parquet", "missing")]
    with pytest.raises(manilock.InputError, match=r"a\.parquet is not a complete Parquet file"):
        manilock.pin("again", root)


def test_repeated_names_have_a_way_out(project, tmp_path):
    audio = [{"bytes": clip(n), "path": "1.wav"} for n in range(2)]
    root = write(
        tmp_path / "s",
        {"a.parquet": shard({"audio": audio, "take": ["x", "y"], "same": ["z", "z"]})},
    )
    with pytest.raises(manilock.InputError, match="--name-column"):
        manilock.pin("lab", root, name_column="same")
    for name, column, expected in (("p", "take", ["x", "y"]), ("q", "#", ["0", "1"])):
        made = manilock.pin(name, root, name_column=column)
        assert [row["id"] for row in rows(project, made.manifest)[:2]] == expected
    assert manilock.verify()


def test_shards_of_other_splits_are_left_out_whole(project, tmp_path):
    files = {
        "train-0-of-1.parquet": shard(columns(range(4))),
        "test-0-of-1.parquet": shard(columns([4])),
    }
    root = write(tmp_path / "s", files)
    assert manilock.pin("lab", root, split="test").counts.splits == {"test": 1}
    (root / "train-0-of-1.parquet").unlink()
    assert manilock.verify()
    assert manilock.diff("lab").same


def test_a_table_that_only_points_at_audio_is_a_sidecar(project, tmp_path):
    audio = pa.array([{"path": "a.wav"}], pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    root = write(tmp_path / "s", {"meta.parquet": shard({"audio": audio}), "a.wav": clip(1)})
    counts = manilock.pin("lab", root).counts
    assert (counts.clips, counts.sidecars) == (1, 1)
