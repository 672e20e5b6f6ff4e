"""`manilock.load`, against the loaders that it replaces."""

import multiprocessing
import os
import pickle
from operator import getitem

import librosa
import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly
from support.corpora import labelled, shard, write
from support.waveforms import encoded, noise

import manilock
from manilock.audio.decode import decode
from manilock.transforms.parse import inline_steps
from manilock.transforms.random_crop import RandomCrop


def four_seconds(samples):
    return np.tile(samples, 64_600 // len(samples) + 1)[:64_600]


def aasist(file):
    return four_seconds(soundfile.read(file)[0]).astype(np.float32)


def arena(file):
    return four_seconds(librosa.load(file, sr=16_000, res_type="kaiser_best")[0])


def speech_spoof_bench(file):
    samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return resample_poly(samples.mean(axis=1), 16_000, rate)


# librosa imports audioread, which imports modules that Python has deprecated.
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("loader", [aasist, arena, speech_spoof_bench])
def test_a_preset_matches_its_loader_on_real_speech(project, shared, loader):
    folder = shared / "data" / "speech"
    manilock.pin("real", folder, transform=loader.__name__.replace("_", "-"))
    files = {f.relative_to(folder).with_suffix("").as_posix(): f for f in folder.rglob("*.*")}
    clips = manilock.load("real")
    assert len(clips) > 300
    for clip in clips:
        expected = loader(files[clip.id])
        assert (clip.rate, clip.audio.dtype, clip.audio.shape) == (16_000, "f4", expected.shape)
        assert np.abs(clip.audio - expected).max() <= 1e-6


def test_clips_are_a_sequence_with_their_fields(project):
    table = "file,label,mic\n" + "".join(
        f"c{n}.wav,{'real' if n else 'fake'},m{n}\n" for n in range(3)
    )
    files = {f"c{n}.wav": encoded(noise(50, 2, n)) for n in range(3)} | {"meta.csv": table}
    manilock.pin("mine", write("data", files), protocol="meta.csv", transform="channel:1,pad:60")
    clips = manilock.load("mine")
    assert [clip.id for clip in clips] == clips.column("id") == ["c0", "c1", "c2"]
    assert clips.column("label") == ["spoof", "bonafide", "bonafide"]
    last = clips[-1]
    assert (last.id, last.rate, last.speaker, last.other) == ("c2", 16_000, "", {"mic": "m2"})
    np.testing.assert_array_equal(last.audio, np.pad(noise(50, 2, 2)[:, 1], (0, 10)))
    assert clips["c1"].id == clips[np.int64(1)].id == clips[1:]["c1"].id == clips[1:][0].id == "c1"
    assert (last in clips, "c0" in clips[1:]) == (True, False)
    np.testing.assert_array_equal(manilock.load("mine", raw=True)[0].audio, noise(50, 2, 0))
    with pytest.raises(IndexError):
        clips[3]


@pytest.mark.parametrize("bytes_only", [False, True])
def test_every_encoding_loads_as_soundfile_reads_it(project, bytes_only):
    samples = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    kinds = [("WAV", kind) for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    kinds += [("FLAC", "PCM_16"), ("FLAC", "PCM_24"), ("AIFF", "PCM_16")]
    files = {f"{'-'.join(kind)}.wav": encoded(samples, 8_000, *kind) for kind in kinds}
    manilock.pin("mine", write("data", files), bytes_only=bytes_only)
    for clip in manilock.load("mine"):
        expected = soundfile.read(f"data/{clip.id}.wav", dtype="float32")[0]
        np.testing.assert_array_equal(clip.audio, expected, strict=True)


def as_shard(files):
    audio = [{"bytes": data, "path": path} for path, data in files.items() if path[-4:] == ".wav"]
    return {"test.parquet": shard({"audio": audio[::-1]})}


@pytest.mark.parametrize("packed", [dict, as_shard])
def test_an_edit_after_load_is_caught(project, packed):
    files = labelled()
    manilock.pin("mine", write("data", packed(files)))
    clips = manilock.load("mine")
    assert len(list(clips)) == 6
    write("data", packed(files | {"wav/c2.wav": encoded(noise(700))}))
    with pytest.raises(manilock.InputError, match=r"bytes of clip '.*c2' .* are not the pinned"):
        clips[2]
    assert len(clips[3].audio) == 800


def test_a_missing_clip_is_named(project):
    manilock.pin("mine", write("data", labelled()))
    clips = manilock.load("mine")
    os.remove("data/wav/c0.wav")
    with pytest.raises(manilock.SourceError, match=r"Cannot read clip .*c0"):
        clips[0]
    with pytest.raises(manilock.SourceError, match=r"Cannot find 1 pinned clip: .*c0"):
        manilock.load("mine")


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_workers_read_the_same_clips(project, method):
    loose = {"loose.wav": encoded(noise(500))}
    manilock.pin("mine", write("data", as_shard(labelled()) | loose), transform="resample:8000")
    clips = manilock.load("mine")
    expected = [(clip.id, clip.audio.tobytes()) for clip in clips]
    assert len(pickle.loads(pickle.dumps(clips))) == 7
    with multiprocessing.get_context(method).Pool(2) as pool:
        found = pool.starmap(getitem, [(clips, place) for place in range(7)])
    assert [(clip.id, clip.audio.tobytes()) for clip in found] == expected


def test_a_crop_of_an_mp3_is_a_slice_of_the_whole(project):
    data = encoded(np.repeat([0.0, 0.5], 16_000), format="MP3")
    manilock.pin("mine", write("data", {"step.mp3": data}), transform="crop:4000:start=14000")
    audio = manilock.load("mine")[0].audio
    np.testing.assert_array_equal(audio, np.float32(decode(data).samples[14_000:18_000, 0]))
    assert abs(np.argmax(audio > 0.25) - 2_000) <= 1


def test_a_decoder_that_fails_on_unchanged_bytes_takes_the_blame(project, monkeypatch):
    manilock.pin("mine", write("data", labelled()))
    monkeypatch.setattr(soundfile.SoundFile, "buffer_read_into", lambda *_: 0)
    assert manilock.verify("mine")
    with pytest.raises(manilock.InputError, match="bytes are unchanged, but the decoder differs"):
        manilock.load("mine")[0]


def test_a_clip_that_cannot_be_heard_is_named(project):
    files = {"cut.flac": encoded(noise(9_000), format="FLAC")[:-999], "empty.wav": encoded([])}
    manilock.pin("mine", write("data", files), transform="aasist")
    with pytest.raises(manilock.InputError, match=r"'cut'.*when it was pinned either"):
        manilock.load("mine")["cut"]
    with pytest.raises(manilock.InputError, match=r"'empty'.*no samples to repeat"):
        manilock.load("mine")["empty"]


@pytest.fixture
def splits(project):
    """Pin `mine`: six ramps, in which a sample's value gives its position."""
    rows = [
        f"c{n}.wav,{'real' if n % 3 else 'fake'},{'train' if n < 4 else 'dev'}" for n in range(6)
    ]
    files = {f"c{n}.wav": encoded(np.arange(200 * n + 100) / 32768) for n in range(6)}
    write("data", files | {"meta.csv": "\n".join(["file,label,split", *rows])})
    manilock.pin("mine", "data", protocol="meta.csv", transform="crop:300,repeat:300")


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"split": "dev"}, "45"),
        ({"split": ["dev", "train"]}, "012345"),
        ({"split": "dev,train", "where": "label=fake"}, "03"),
        ({"split": "train", "where": ["label!=spoof", "id!=c1"]}, "2"),
        ({"split": None, "where": ["id=c5", "id=c1"]}, "15"),
    ],
)
def test_a_selection_takes_what_pin_would_take(splits, options, numbers):
    clips, whole = manilock.load("mine", **options), manilock.load("mine")
    assert clips.column("id") == [f"c{n}" for n in numbers]
    for clip in clips:
        assert (clip.label, clip.split) == (whole[clip.id].label, whole[clip.id].split)
    manilock.pin("part", "data", protocol="meta.csv", **options)
    assert manilock.load("part").column("id") == clips.column("id")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "test"}, "No clip has split 'test'. Use one of: dev, train"),
        ({"where": "attack!=A01"}, "No clip has a field 'attack'"),
        ({"where": "spoof"}, "not a condition"),
        ({"split": "dev", "where": "label=spoof"}, "No clip meets the whole selection"),
        ({"transform": "mono", "raw": True}, "either raw or transform"),
        ({"transform": abs}, "a preset, a .toml file or a chain"),
        ({"transform": "arenas"}, "no step or preset 'arenas'"),
    ],
)
def test_a_mistaken_keyword_is_refused(splits, options, message):
    with pytest.raises(manilock.UsageError, match=message):
        manilock.load("mine", **options)


def test_only_the_selected_clips_need_be_there(splits):
    os.remove("data/c0.wav")
    assert len(list(manilock.load("mine", split="dev"))) == 2


def test_a_given_transform_takes_the_place_of_the_pins(splits):
    assert manilock.load("mine", transform="crop_last:2")["c5"].audio.tolist() == [
        1098 / 32768,
        1099 / 32768,
    ]
    assert len(manilock.load("mine", transform="none")["c5"].audio) == 1100


def test_only_a_file_of_its_own_is_a_clips_path(project):
    manilock.pin("mine", write("data", as_shard(labelled(1)) | {"x.wav": encoded(noise(50))}))
    clips = manilock.load("mine")
    assert (
        [clip.path for clip in clips] == clips.column("path") == ["", str(project / "data/x.wav")]
    )


def test_a_random_crop_depends_only_on_the_seed_the_epoch_and_the_id(splits):
    def starts(clips, **options):
        return {c.id: int(c.audio[0] * 32768) for c in clips.random_crop(150, **options)}

    clips = manilock.load("mine")
    first = starts(clips, seed=1)
    assert starts(pickle.loads(pickle.dumps(clips))[::-1], seed=np.int64(1)) == first
    assert starts(manilock.load("mine", split="dev"), seed=1).items() < first.items()
    assert starts(clips, seed=2) != first != starts(clips, seed=1, epoch=1)
    cropped = clips.random_crop(150, seed=1)
    assert (cropped["c5"].audio * 32768).tolist() == [*range(first["c5"], first["c5"] + 150)]
    assert (cropped["c0"].audio * 32768).tolist() == [*range(100), *range(50)]
    assert len(clips["c5"].audio) == 300
    # The pin's own crop does not narrow the draw, and the last start can be drawn.
    drawn = {int(clips.random_crop(1098, epoch=n)["c5"].audio[0] * 32768) for n in range(30)}
    assert drawn == {0, 1, 2}
    with pytest.raises(manilock.UsageError, match="whole numbers"):
        clips.random_crop(4.0)


@pytest.mark.parametrize(
    ("transform", "chain"),
    [
        ("mono", "mono, random_crop:9, repeat:9"),
        ("crop:5,pad:5,normalize", "random_crop:9, pad:9, normalize:peak"),
        ("crop:5,resample:8000", "resample:8000:soxr_hq, random_crop:9, repeat:9"),
        ("mel:fmax=8000", "random_crop:9, repeat:9, mel:128"),
    ],
)
def test_a_random_crop_stands_where_the_chain_sets_the_length(transform, chain):
    assert str(RandomCrop.within(inline_steps(transform), 9, 0, 0)).startswith(chain)


@pytest.mark.filterwarnings("ignore")
def test_a_data_set_holds_the_same_clips(splits):
    datasets = pytest.importorskip("datasets")
    clips = manilock.load("mine", transform="gain:-1")
    dataset = clips.to_dataset()
    assert isinstance(dataset, datasets.Dataset)
    dataset.save_to_disk("saved")
    for row, clip in zip(datasets.load_from_disk("saved"), clips, strict=True):
        assert (row["id"], row["label"], row["path"]) == (clip.id, clip.label, clip.path)
        assert row["audio"]["sampling_rate"] == 16_000
        np.testing.assert_array_equal(row["audio"]["array"], clip.audio, strict=True)
    lengths = dataset.map(lambda row: {"frames": len(row["audio"]["array"])})["frames"]
    assert list(lengths) == [100, 300, 500, 700, 900, 1100]
    write("data", {"c2.wav": encoded(noise(50))})
    with pytest.raises(manilock.InputError, match="not the pinned"):
        clips.to_dataset()


@pytest.mark.filterwarnings("ignore")
def test_a_data_set_keeps_channels_and_refuses_a_mixture(project):
    pytest.importorskip("datasets")
    manilock.pin("mine", write("data", {"a.wav": encoded(noise(9, 2)), "b.wav": encoded(noise(9))}))
    clips = manilock.load("mine")
    np.testing.assert_array_equal(clips[:1].to_dataset()[0]["audio"]["array"], noise(9, 2))
    with pytest.raises(manilock.InputError, match="Put mono in the transform"):
        clips.to_dataset()
