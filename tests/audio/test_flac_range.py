"""FLAC files with a sample out of range, as in ASVspoof 2021 DF, and damaged ones like them."""

import io
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from support import flac

from manilock.audio.decode import DecodeError, decode
from manilock.audio.info import read_audio_info

WRONG_MD5, NO_MD5 = b"\1" * 16, bytes(16)
HEADERS = {
    "the MD5 of the wrapped samples": {},
    "another MD5": {"md5": WRONG_MD5},
    "no MD5": {"md5": NO_MD5},
    "written to a pipe": {"md5": NO_MD5, "length": 0},
}
headers = pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
sources = pytest.mark.parametrize("source", [bytes, io.BytesIO])


@headers
@sources
@pytest.mark.parametrize(
    ("bits", "channels", "peak"), [(16, 1, 1), (16, 2, 1.2), (16, 1, -7.11), (24, 1, 1), (8, 1, 1)]
)
def test_a_sample_out_of_range_is_wrapped_and_marked(header, source, bits, channels, peak):
    samples = flac.overflowing(bits, channels, peak=peak)
    samples[421, -1] = 1 << bits - 1
    data = flac.metadata(samples, bits, **header) + b"".join(flac.frames(samples, bits))
    with pytest.raises(soundfile.LibsndfileError):
        soundfile.SoundFile(io.BytesIO(data)).read(len(samples))
    expected = flac.wrapped(samples, bits) / (1 << bits - 1)
    assert np.array_equal(decode(source(data)).samples, expected)
    info = read_audio_info(source(data))
    assert (info.readers_disagree, info.decode_error, info.frames) == (True, None, len(samples))


@sources
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("other_troughs", [0, 2, 9])
def test_a_trough_that_is_coded_as_a_crest_is_marked(source, channels, other_troughs):
    """This is the form in the real files, where the wrapped samples show no step."""
    samples = flac.overflowing(channels=channels, blocks=400, peak=0.9)
    samples[60 : 80 * other_troughs : 80] = -32768
    for value, marked in ((-32768, None), (32768, True)):
        samples[70_060, -1] = value
        data = flac.metadata(samples) + b"".join(flac.frames(samples))
        assert read_audio_info(source(data)).readers_disagree is marked


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg on PATH")
def test_the_samples_are_those_of_the_ffmpeg_program():
    samples = flac.overflowing(peak=7.11)
    data = flac.metadata(samples, md5=WRONG_MD5) + b"".join(flac.frames(samples))
    output = subprocess.check_output(
        ["ffmpeg", "-v", "error", "-i", "-", "-f", "f64le", "-"], input=data
    )
    assert decode(data).samples.tobytes() == output


@headers
@pytest.mark.parametrize("count_samples", [False, True])
def test_tags_and_long_frame_numbers_are_no_damage(header, count_samples):
    samples = flac.overflowing(blocks=140)
    frames = flac.frames(samples, count_samples=count_samples)
    data = flac.metadata(samples, **header) + b"".join(frames)
    tagged = b"ID3\4\0\0\0\0\0\2\0\0" + data + b"TAG" + b"a title".ljust(125)
    assert read_audio_info(tagged).readers_disagree


@headers
@sources
def test_samples_that_only_reach_full_scale_are_not_marked(header, source):
    samples = np.tile([[32767], [-32768]], (500, 1))
    info = read_audio_info(
        source(flac.metadata(samples, **header) + b"".join(flac.frames(samples)))
    )
    assert info.readers_disagree is None
    assert bool(info.decode_error) == (header.get("md5") == WRONG_MD5)


def flipped(frame):
    return frame[:40] + bytes([frame[40] ^ 1]) + frame[41:]


DAMAGE = {
    "a flipped bit before the sample": lambda f: [flipped(f[0]), *f[1:]],
    "a flipped bit after the sample": lambda f: [*f[:7], flipped(f[7]), *f[8:]],
    "a flipped bit in the last frame": lambda f: [*f[:-1], flipped(f[-1])],
    "cut inside a frame": lambda f: [*f[:-1], f[-1][:-9]],
    "cut inside a frame's header": lambda f: [*f[:-1], f[-1][:3]],
    "no first frame": lambda f: f[1:],
    "a missing frame": lambda f: [*f[:7], *f[8:]],
    "a frame in another's place": lambda f: [*f[:7], f[6], *f[8:]],
    "swapped frames": lambda f: [*f[:6], f[7], f[6], *f[8:]],
}


@headers
@sources
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_sample_out_of_range_excuses_no_damage(header, source, damage):
    samples = flac.overflowing()
    data = flac.metadata(samples, **header) + b"".join(damage(flac.frames(samples)))
    info = read_audio_info(source(data))
    assert (bool(info.decode_error), info.readers_disagree) == (True, None)
    with pytest.raises(DecodeError):
        decode(source(data))


@sources
def test_whole_frames_that_are_missing_at_the_end_are_damage(source):
    samples = flac.overflowing()
    data = flac.metadata(samples, md5=WRONG_MD5) + b"".join(flac.frames(samples)[:-1])
    assert "header declares" in read_audio_info(source(data)).decode_error


@pytest.mark.parametrize("junk", [b"junk" * 9, bytes(36)])
def test_junk_that_libflac_refuses_does_not_excuse_a_wrong_md5(junk):
    samples = flac.overflowing(peak=0.5)
    frames = flac.frames(samples)
    data = flac.metadata(samples, md5=WRONG_MD5) + b"".join([*frames[:4], junk, *frames[4:]])
    assert read_audio_info(data).decode_error
