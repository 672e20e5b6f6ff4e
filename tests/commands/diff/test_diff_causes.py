"""The causes that are found by fitting a model and replaying it, and those that must not be."""

import shutil
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal
from support.corpora import write
from support.sounds import RATE, encoded, resynthesised, speech, through

import manilock
from manilock.audio.compare.waveforms import Waveform, compare_waveforms
from manilock.audio.verdict import ClipFormat

X = speech(1)
WORDS = [speech(words) for words in range(3)]
PAUSED = np.concatenate([np.pad(word, (0, 3000)) for word in WORDS])[:-3000]


def noisy(samples, snr_db):
    noise = np.random.default_rng(0).normal(size=len(samples))
    return samples + noise * samples.std() * 10 ** (-snr_db / 20)


def faster(samples, factor):
    return soxr.resample(samples, factor, 1)


def butterworth(samples, hertz, kind):
    return signal.sosfilt(signal.butter(4, hertz, kind, fs=RATE, output="sos"), samples)


@pytest.fixture
def compare(project, tmp_path):
    def run(b, rate=RATE, a=X, a_rate=RATE, **options):
        b = b if isinstance(b, bytes) else encoded(b, rate)
        old, new = {"x.wav": encoded(a, a_rate)}, {"x.wav": b}
        sides = write(tmp_path / "a", old), write(tmp_path / "b", new)
        (entry,) = manilock.diff(*sides, **options).clips
        return entry

    return run


WIDE = soxr.resample(X, RATE, 22_050)
# B's samples and rate, its causes, and how its detail starts.
CASES = {
    "rate header": (X, 22_050, "rate_header", "the same samples saved as 22.05 kHz instead of 16"),
    "rate header, trimmed": (X[900:] / 2, 8000, "rate_header gain trimmed", "the same samples"),
    "faster": (faster(X, 1.1), RATE, "speed", "played at 1.1 times the speed"),
    "slower, in noise": (noisy(faster(X, 0.9), 20), RATE, "speed noise", "played at 0.9 times"),
    "faster, trimmed": (faster(X, 1.05)[2000:], RATE, "speed trimmed", "played at 1.05 times"),
    "barely faster": (faster(X, 1.002), RATE, "speed", "played at 1.002 times"),
    "every second sample": (X[::2], 8000, "resampled", "resampled from 16 to 8 kHz"),
    "Fourier resampling": (signal.resample(X, len(WIDE) - 1), 22_050, "resampled", "resampled"),
    "linear interpolation": (
        np.interp(np.linspace(0, len(X) - 1, len(X) * 2 // 3), np.arange(len(X)), X),
        RATE * 2 // 3,
        "resampled",
        "resampled",
    ),
    "8 bits, resampled": (
        soxr.resample(np.round(X * 128) / 128, RATE, 24_000),
        24_000,
        "resampled requantized",
        "resampled from 16 to 24 kHz, requantized from 16 to 8 bits",
    ),
    "12 bits": (np.round(X * 2048) / 2048, RATE, "requantized", "requantized"),
    "tiled": (np.resize(X, len(X) * 5 // 2), RATE, "repeated", "repeated to 2.5 times its length"),
    "tiled, resampled": (np.resize(WIDE, 90_000), 22_050, "resampled repeated", "resampled"),
    "trimmed, tiled": (np.resize(X[3000:-3000], 64_600), RATE, "trimmed repeated", "trimmed by"),
    "mirrored": (np.pad(X, (0, 9000), "reflect"), RATE, "padded", "padded by 9,000 samples"),
    "trimmed, padded": (np.pad(X[:-5000], (0, 9000)), RATE, "trimmed padded", "trimmed, padded"),
    "pre-emphasis": (X[1:] - 0.97 * X[:-1], RATE, "filtered", "filtered (-"),
    "delaying filter": (signal.lfilter(signal.firwin(101, 0.3), 1, X), RATE, "filtered", "filt"),
    "high-pass, gain": (butterworth(X, 200, "high") / 2, RATE, "gain filtered", "gain -6 dB"),
    "low-pass, noise": (noisy(butterworth(X, 900, "low"), 25), RATE, "filtered noise", "filtered"),
    "overload": (np.clip(X * 4, -1, 32767 / 32768), RATE, "gain clipped", "gain +12.04 dB"),
    "clipped, resampled": (
        soxr.resample(np.clip(X, -0.2, 0.2), RATE, 8000),
        8000,
        "resampled clipped",
        "resampled from 16 to 8 kHz, clipped at 0.",
    ),
    "soft clipping": (np.tanh(4 * X) / 4, RATE, "clipped", "clipped softly"),
    "loud noise": (noisy(X, 5), RATE, "noise", "noise added at 5 dB SNR"),
    "inserted": (np.insert(X, 9000, np.zeros(4000)), RATE, "other", "stretches added inside"),
    "held samples": (np.repeat(X[::2], 2)[: len(X)], RATE, "other", "processing that no model"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_causes_and_no_others(compare, name):
    samples, rate, causes, detail = CASES[name]
    entry = compare(samples, rate)
    assert (entry.audio, entry.causes) == ("altered", tuple(causes.split()))
    assert entry.detail.startswith(detail)


@pytest.mark.parametrize(
    "name",
    ["rate header", "faster", "tiled", "trimmed, tiled", "pre-emphasis", "delaying filter"],
)
def test_a_sketch_names_no_false_cause_and_no_other_recording(compare, name):
    samples, rate, causes, _ = CASES[name]
    entry = compare(samples, rate, audio=False)
    assert entry.audio in ("altered", "unknown")
    assert set(entry.causes) <= {*causes.split(), "other"}


def test_a_sketch_shows_tiling_and_doubts_cuts(compare):
    assert compare(np.resize(X, len(X) * 3 // 2), audio=False).causes == ("repeated",)
    entry = compare(np.concatenate(WORDS), a=PAUSED, audio=False)
    assert (entry.audio, entry.causes) == ("unknown", ())


def test_pre_emphasis_cuts_nothing_off(compare):
    assert compare(*CASES["pre-emphasis"][:2]).sizes.bandwidth_hz is None


@pytest.mark.parametrize(
    ("change", "rate", "causes"),
    [
        (lambda x: x, RATE, "cut"),
        (lambda x: soxr.resample(x, RATE, 44_100) / 2, 44_100, "resampled gain cut"),
        (lambda x: through("MPEG_LAYER_III", x), RATE, "cut lossy"),
        (lambda x: np.resize(x, 2 * len(PAUSED)), RATE, "repeated cut"),
    ],
    ids=["alone", "resampled", "MP3", "tiled"],
)
def test_pauses_cut_out(compare, change, rate, causes):
    entry = compare(change(np.concatenate(WORDS)), rate, a=PAUSED)
    assert (entry.audio, entry.causes) == ("altered", tuple(causes.split()))
    assert "6,000 samples cut out in 2 places" in entry.detail


def test_what_only_a_has_is_not_said_of_b(compare):
    entry = compare(X, a=noisy(X, 30))
    assert (entry.causes, entry.detail[:21]) == (("other",), "noise that only A has")
    assert compare(X, a=np.clip(X, -0.2, 0.2)).causes == ("other",)


def test_the_8_bit_steps_of_a_hide_no_noise_in_b(compare):
    a = np.round(X * 128) / 128
    assert compare(a + np.random.default_rng(0).normal(0, 0.003, len(a)), a=a).causes == ("noise",)


def test_a_clip_that_ends_as_it_starts_was_not_tiled(compare):
    a = np.resize(X, len(X) + 5000)
    b = np.pad(a * np.linspace(1, 0.8, len(a)) ** np.sin(np.arange(len(a)) / 900), (400, 0))
    assert compare(b[: len(a)], a=a).causes == ("other",)


def test_a_last_vowel_that_resembles_the_first_is_no_repeat(shared, compare):
    a, _ = soundfile.read(shared / "data" / "speech" / "librispeech" / "1688-142285-0009.flac")
    words = [
        (2944, 4608),
        (7296, 7680),
        (7936, 14464),
        (17280, 47488),
        (47872, 49792),
        (52992, 54656),
        (55168, 55680),
        (56320, 56560),
    ]
    entry = compare(np.concatenate([a[start:end] for start, end in words]), a=a)
    assert "cut" in entry.causes and "repeated" not in entry.causes


def test_a_room_with_no_direct_sound_is_no_resynthesis(compare):
    room = np.random.default_rng(0).normal(size=2000) * np.exp(-np.arange(2000) / 300) / 30
    entry = compare(signal.fftconvolve(PAUSED, room)[: len(PAUSED)], a=PAUSED)
    assert (entry.audio, entry.causes) == ("altered", ("other",))
    assert entry.detail == "an echo or reverberation"


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")
@pytest.mark.parametrize(
    ("effect", "words"),
    [("afftdn=nf=-35", "denoiser"), ("acompressor=threshold=0.03", "a level that changes")],
)
def test_processing_that_follows_the_sound_is_no_codec(compare, tmp_path, effect, words):
    a = noisy(PAUSED, 30)
    command = ["ffmpeg", "-v", "error", "-i", "-", "-af", effect, tmp_path / "out.wav"]
    subprocess.run(command, input=encoded(a), check=True)
    entry = compare((tmp_path / "out.wav").read_bytes(), a=a)
    assert (entry.audio, entry.causes) == ("altered", ("other",))
    assert words in entry.detail


def test_a_faint_change_in_one_place_is_not_rounding(compare):
    b = X.copy()
    b[999] += 0.002
    entry = compare(b)
    assert entry.causes == ("other",)
    assert entry.detail.startswith("a change to part of the clip") and "dither" not in entry.detail
    dither = np.random.default_rng(0).triangular(-1, 0, 1, len(X)) * 2**-15
    assert compare(X + dither).causes == ("requantized",)


def test_a_filter_that_lifts_the_treble_cuts_nothing_off(shared):
    for name in ("2414-128291-0003", "2414-128291-0009", "367-130732-0006", "3005-163389-0004"):
        a, rate = soundfile.read(shared / "data" / "speech" / "librispeech" / f"{name}.flac")
        b = np.floor(signal.lfilter([1, -0.97], 1, a) * 2**15) / 2**15
        a, b = (waveform(x, rate, "WAV/PCM_16") for x in (a, b))
        verdict = compare_waveforms(a, b)
        assert (verdict.causes, verdict.sizes.bandwidth_hz) == (("filtered",), None)


@pytest.mark.parametrize(
    ("lengths", "cause"), [((170, 255, 130, 310), "other"), ((320, 160, 160, 320), "cut")]
)
def test_a_change_of_tempo_is_told_from_lost_packets(compare, lengths, cause):
    a = noisy(np.concatenate(WORDS), 30)
    places = np.linspace(0, len(a), 6)[1:-1].astype(int)
    lost = np.concatenate([at + np.arange(n) for at, n in zip(places, lengths, strict=True)])
    assert compare(np.delete(a, lost), a=a).causes == (cause,)


def test_a_slight_drift_that_explains_little_is_no_change_of_speed(compare):
    a = noisy(np.concatenate(WORDS), 30)
    lost = np.random.default_rng(0).integers(len(a), size=len(a) // 2500)
    assert "speed" not in compare(np.delete(a, lost), a=a).causes
    assert compare(faster(a, 1.0004), a=a).detail.startswith("played at 1.0004 times")


def test_sizes_are_worded_plainly(compare):
    assert compare(X[:-1]).detail == "trimmed by 1 sample at the end"
    assert "clipped at full scale" in compare(np.clip(X * 2 / np.abs(X).max(), -1, 1)).detail


def griffin_lim(samples):
    """Keep the spectrogram's magnitudes, and estimate phases that suit them."""
    transform = signal.ShortTimeFFT(signal.windows.hann(512, sym=False), 128, RATE)
    magnitudes = np.abs(transform.stft(samples))
    result = np.random.default_rng(0).normal(size=len(samples))
    for _ in range(8):
        phases = np.exp(1j * np.angle(transform.stft(result)))
        result = transform.istft(magnitudes * phases, k1=len(samples))
    return result


def test_a_resynthesis_is_named_but_is_another_recording(compare):
    entry = compare(griffin_lim(X))
    assert (entry.audio, entry.causes, entry.sizes) == ("replaced", ("resynthesised",), None)
    assert entry.detail.startswith("resynthesised: the same utterance with another waveform")
    for other in (speech(2), speech(1, take=1)):
        assert (compare(other).audio, compare(other).causes) == ("replaced", ())


@pytest.mark.parametrize(
    ("second", "verb"),
    [
        (griffin_lim, "replaced by a resynthesis of the same utterance"),
        (np.flip, "replaced: 1 by a resynthesis of the same utterance, 1 by another recording"),
    ],
)
def test_the_finding_tells_a_resynthesis_from_another_recording(project, second, verb):
    write("a", {"x.wav": encoded(X), "y.wav": encoded(WORDS[2])})
    write("b", {"x.wav": encoded(griffin_lim(X)), "y.wav": encoded(second(WORDS[2]))})
    (finding,) = manilock.diff("a", "b").findings
    assert (finding.kind, finding.text) == ("replaced", f"All 2 clips are {verb}")


def test_a_resynthesis_in_another_split_is_no_leak(project, tmp_path):
    files = {
        "a.wav": encoded(X),
        "b.wav": encoded(griffin_lim(X)),
        "c.wav": encoded(resynthesised(X)),
        "protocol.csv": "id,split,label\na,train,spoof\nb,test,spoof\nc,test,spoof\n",
    }
    manilock.pin("mine", write(tmp_path / "mine", files), protocol="protocol.csv")
    assert not {"leak", "duplicate"} & {finding.kind for finding in manilock.audit().findings}


def waveform(samples, rate, encoding="WAV/FLOAT"):
    shaped = np.asarray(samples, np.float32).reshape(len(samples), 1)
    return Waveform(shaped, ClipFormat(rate, 1, len(samples), encoding))


def test_real_resyntheses_are_named_and_no_excerpt_is_a_copy(shared):
    rng, named = np.random.default_rng(0), 0
    for sentence in sorted((shared / "data" / "vocoded").glob("*/")):
        real, fake = (
            soundfile.read(sentence / name)[0] for name in ("real.wav", "univnet-c32.wav")
        )
        verdict = compare_waveforms(waveform(real, 24_000), waveform(fake, 24_000))
        named += (verdict.audio, verdict.causes) == ("replaced", ("resynthesised",))
        # One vowel of a vocoder's copy can stay in step, and noise would hide its error.
        for length in (4000, 8000, 16_000):
            start = rng.integers(len(real) - length)
            a, b = real[start : start + length], fake[start : start + length]
            for copy in (b, noisy(b, 5)):
                assert compare_waveforms(waveform(a, 24_000), waveform(copy, 24_000)).audio != (
                    "altered"
                )
    assert named >= 11


def test_odd_signals_and_lengths_get_a_verdict():
    rng = np.random.default_rng(0)
    sources = (
        lambda n: X[5000:][:n],
        lambda n: np.sin(np.arange(n) * rng.uniform(0, 3)),
        lambda n: 0.5 * (rng.random(n) < 0.002),
    )
    changes = (
        lambda x: np.resize(x, 3 * len(x) - 7),
        lambda x: np.delete(x, slice(len(x) // 3, len(x) // 2)),
        lambda x: x[::2],
        lambda x: x[::-1],
        lambda x: np.clip(noisy(x, 10), -0.1, 0.1),
    )
    for _ in range(200):
        a = sources[rng.integers(3)](int(2 ** rng.uniform(8, 13)))
        b = changes[rng.integers(5)](a)
        rates = rng.choice([2000, 16_000, 16_000, 192_000], 2).tolist()
        verdict = compare_waveforms(waveform(a, rates[0]), waveform(b, rates[1]))
        assert bool(verdict.sizes and verdict.causes) == (verdict.audio == "altered")
