"""Each step against the library call, or the arithmetic, that it stands for."""

import io

import librosa
import numpy as np
import pytest
import scipy.signal
import soundfile
from support.waveforms import noise

from manilock.model.steps import STEPS
from manilock.transforms import catalogue
from manilock.transforms.apply import apply_chain
from manilock.transforms.parse import format_chain, inline_steps
from manilock.transforms.probes import run_probe
from manilock.transforms.sound import Sound, StepError

METHODS = ["soxr_vhq", "soxr_hq", "soxr_mq", "soxr_lq", "soxr_qq"]
METHODS += ["kaiser_best", "kaiser_fast", "polyphase"]


def through(chain, samples, rate=16_000):
    samples = np.asarray(samples, np.float32)
    columns = samples[:, np.newaxis] if samples.ndim == 1 else samples
    output = apply_chain(inline_steps(chain), Sound(columns, rate)).samples
    assert output.dtype == np.float32
    return output[..., 0] if output.shape[-1] == 1 else output


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rates", [(44_100, 16_000), (8_000, 16_000), (44_100, 48_000)])
def test_resampling_gives_librosas_samples(method, rates):
    for frames in (147 * 7, 1_001):
        samples = noise(frames, 2)
        expected = librosa.resample(
            samples.T, orig_sr=rates[0], target_sr=rates[1], res_type=method
        )
        found = through(f"resample:{rates[1]}:{method}", samples, rates[0])
        tolerance = 1e-6 if method.startswith("kaiser") else 0
        np.testing.assert_allclose(found, expected.T, rtol=0, atol=tolerance)


def test_kaiser_follows_resampy_where_its_clock_falls_short():
    samples = noise(3_000)
    expected = librosa.resample(samples, orig_sr=20_800, target_sr=16_000, res_type="kaiser_fast")
    found = through("resample:16000:kaiser_fast", samples, 20_800)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("chain", "samples", "expected"),
    [
        ("mono", [[1, 0], [0.5, -1]], [0.5, -0.25]),
        ("channel:1", [[1, 0], [0.5, -1]], [0, -1]),
        ("crop:2:1", [1, 2, 3, 4], [2, 3]),
        ("crop:9", [1, 2], [1, 2]),
        ("crop_centre:2", [1, 2, 3, 4, 5], [2, 3]),
        ("crop_last:2", [1, 2, 3], [2, 3]),
        ("crop_center:3,crop_last:3", [1, 2], [1, 2]),
        ("preemphasis:0.5", [1, 2, 2], [1, 1.5, 1]),
        ("truncate", [1, -3], [1 - 2**-15, -1]),
        ("truncate:overflow=wrap", [1, 1.5], [-1, -0.5]),
        ("truncate:overflow=wrap_peaks", [0.5, 1.5, -1.5], [0.5, -1, -1]),
        ("preemphasis:1:librosa,truncate,crop_last:1", [], []),
        ("repeat:5", [1, 2], [1, 2, 1, 2, 1]),
        ("repeat:3", [[1, 2], [3, 4]], [[1, 2], [3, 4], [1, 2]]),
        ("repeat:1,pad:1", [1, 2], [1, 2]),
        ("pad:3", [1], [1, 0, 0]),
        ("gain:20", [0.5, -0.25], [5, -2.5]),
        ("normalise", [0.25, -0.5], [0.5, -1]),
        ("normalize:rms:-20", [0.5, -0.5], [0.1, -0.1]),
        ("normalize", [0, 0], [0, 0]),
        ("requantize:3", [0.125, 0.375, 0.3, 2, -2], [0, 0.5, 0.25, 0.75, -1]),
        ("g711:ulaw", [0, 1, -1], [0, 32124 / 2**15, -32124 / 2**15]),
        ("g711:alaw", [0, 1], [8 / 2**15, 32256 / 2**15]),
        ("resample:8000,trim,normalize,codec:mp3,g711,pad:2", [], [0, 0]),
    ],
)
def test_small_cases(chain, samples, expected):
    np.testing.assert_array_equal(through(chain, samples), np.float32(expected))


def test_fft_resampling_is_scipys():
    samples = noise(1_001, 2)
    expected = scipy.signal.resample(samples, int(len(samples) * 16_000 / 22_050))
    np.testing.assert_array_equal(through("resample:16000:fft", samples, 22_050), expected)


def test_truncation_is_numpys_and_libsndfiles():
    samples = noise(50_000)
    for scale in 32_767, 32_768:
        expected = (samples * scale).astype(np.int16)
        np.testing.assert_array_equal(through(f"truncate:{scale}", samples) * 2**15, expected)
    for chain, container in ("truncate:towards=down", "WAV"), ("requantize", "FLAC"):
        file = io.BytesIO()
        soundfile.write(file, samples * 9, 16_000, format=container)
        expected = soundfile.read(io.BytesIO(file.getvalue()))[0]
        np.testing.assert_array_equal(through(chain, samples * 9), expected)


def test_preemphasis_is_librosas():
    samples = noise(100)
    expected = librosa.effects.preemphasis(samples)
    np.testing.assert_allclose(through("preemphasis:first=librosa", samples), expected, atol=1e-7)


def test_every_step_of_the_catalogue_is_written_as_it_is_read():
    steps = [*catalogue.channel_choices(2), *catalogue.resamplers(16_000), *catalogue.REQUANTIZERS]
    steps += [*catalogue.NORMALIZERS, *catalogue.GAINS, *catalogue.TRIMS, *catalogue.PREEMPHASES]
    steps += [*catalogue.crops(5), *catalogue.fills(5), *inline_steps("mel:80:fmax=4000:htk=true")]
    assert all(inline_steps(format_chain([step])) == (step,) for step in steps)
    for text in "resample:16000:ffmpeg, requantize:16", "mono, truncate:32768:overflow=wrap":
        assert format_chain(inline_steps(text)) == text


def test_trim_and_mel_are_librosas():
    samples = np.pad(noise(6_000), 5_000)
    trimmed = librosa.effects.trim(samples, top_db=30)[0]
    assert len(trimmed) < len(samples)
    np.testing.assert_array_equal(through("trim:30", samples), trimmed)
    stereo = np.stack([samples, np.roll(samples, 3_000) / 9], axis=1)
    for settings in (10, 2048, 512), (30, 401, 160), (60, 16, 64):
        top_db, frame, hop = settings
        trimmed = librosa.effects.trim(stereo.T, top_db=top_db, frame_length=frame, hop_length=hop)
        np.testing.assert_array_equal(through(f"trim:{top_db}:{frame}:{hop}", stereo), trimmed[0].T)

    bands = librosa.feature.melspectrogram(y=samples, sr=16_000)
    np.testing.assert_allclose(through("mel:fmax=8000", samples), bands, rtol=1e-5)
    settings = {"n_mels": 80, "n_fft": 400, "hop_length": 160, "htk": True, "norm": None}
    bands = librosa.feature.melspectrogram(y=samples, sr=16_000, **settings)
    found = through("resample:16000,mel:80:400:160:htk=true:norm=none:scale=db", samples)
    np.testing.assert_allclose(found, librosa.power_to_db(bands, top_db=None), atol=1e-4)


@pytest.mark.parametrize("codec", ["mp3", "aac", "opus"])
@pytest.mark.parametrize(("rate", "channels"), [(8_000, 1), (16_000, 1), (48_000, 2)])
def test_a_codec_keeps_length_and_timing_and_repeats(codec, rate, channels):
    time = np.arange(9_001) / rate
    chirp = np.tile(0.3 * np.sin(2 * np.pi * (200 + 900 * time) * time), (channels, 1)).T.squeeze()
    found = through(f"codec:{codec}:32", chirp, rate)
    assert found.shape == chirp.shape
    errors = {lag: np.std(np.roll(found, lag, axis=0) - chirp) for lag in range(-400, 401)}
    assert 1e-4 < errors[0] < 0.1
    # Opus's filters shift the phase a little. An encoder's delay would be many milliseconds.
    assert abs(min(errors, key=errors.get)) <= (rate // 5_000 if codec == "opus" else 0)
    np.testing.assert_array_equal(found, through(f"codec:{codec}:32", chirp, rate))
    assert len(through(f"codec:{codec}:32", chirp[:5], rate)) == 5


@pytest.mark.parametrize(
    ("chain", "samples", "rate", "words"),
    [
        ("repeat:5", [], 16_000, "no samples to repeat"),
        ("channel:1", [1], 16_000, "the clip has 1 channel"),
        ("resample:8000", [np.nan], 16_000, "NaN or infinite"),
        ("resample:384000", np.zeros(1_000), 1, "it would need 384,000,000 values"),
        ("resample:16000:polyphase", [1], 2**31 - 1, "over 768,000"),
        ("codec:opus", [1], 44_100, "not 44100"),
        ("codec:aac:320", [1], 16_000, "at most 96 kbps"),
        ("mel:fmax=8000:center=false", [1], 16_000, "cannot fill a frame"),
    ],
)
def test_audio_that_a_step_cannot_take(chain, samples, rate, words):
    with pytest.raises(StepError, match=f"^step 1 .*{words}"):
        through(chain, samples, rate)


def test_probes_tell_every_resampler_from_every_other():
    probes = [run_probe(inline_steps(f"resample:16000:{method}"), 1) for method in METHODS]
    assert all(bool(a.mismatch(b)) == (a is not b) for a in probes for b in probes)


@pytest.mark.parametrize(
    "pair",
    [
        "trim trim:50",
        "gain:1 gain:1.001",
        "codec:mp3:64 codec:mp3:56",
        "codec:opus:24 codec:opus:32",
        "g711 g711:alaw",
        "mel:fmax=8000 mel:fmax=8000:pad_mode=reflect",
    ],
)
def test_probes_notice_a_small_change(pair):
    a, b = (run_probe(inline_steps(chain), 1) for chain in pair.split())
    assert a.mismatch(b)


def test_the_probes_are_fixed_for_good():
    assert (
        run_probe(inline_steps("mono"), 1).output
        == "12001 -0.1829518 -0.1674353 0.1734699 0.0553997"
    )


def test_the_manual_lists_every_step(request):
    page = (request.config.rootpath / "docs" / "loading.md").read_text(encoding="utf-8")
    for name, kind in STEPS.items():
        (row,) = [line for line in page.splitlines() if line.startswith(f"| `{name}` ")]
        assert all(f"`{field}" in row for field in kind.__struct_fields__)
