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
