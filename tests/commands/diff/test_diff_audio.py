import importlib.util
import itertools
import shutil

import msgspec
import numpy as np
import pytest
import soxr
from support.corpora import shard, write
from support.sounds import RATE, encoded, resynthesised, speech, through

import manilock

X = speech(1)
RNG = np.random.default_rng(0)
SAME_RECORDING = ("identical", "repacked", "altered", "misplaced")
with_and_without_audio = pytest.mark.parametrize("audio", [True, False], ids=["audio", "sketch"])


def approx(value, within):
    return pytest.approx(value, abs=within)


def stereo(left, right):
    return np.stack([left, right], axis=1)


@pytest.fixture
def compare(project, tmp_path):
    def run(a, b, **options):
        """Compare two folders, or return the entry for two files."""
        if isinstance(a, bytes):
            (entry,) = run({"x.wav": a}, {"x.wav": b}, **options).clips
            return entry
        return manilock.diff(write(tmp_path / "a", a), write(tmp_path / "b", b), **options)

    return run


# What the manifests show as well as the audio does.
PLAIN = {
    "resampled": (encoded(soxr.resample(X, RATE, 22_050), 22_050), {"rate": (RATE, 22_050)}),
    "requantized": (encoded(X, subtype="PCM_U8"), {"bits": (16, 8)}),
    "gain": (encoded(X / 2), {"gain_db": approx(-6.02, 0.1)}),
    "polarity": (encoded(-X), {}),
    "channels": (encoded(stereo(X, X)), {"channels": (1, 2)}),
    "trimmed": (encoded(X[801:-300]), {"start": -801, "end": -300}),
    "padded": (encoded(np.pad(X, (1105, 1055))), {"start": 1105, "end": 1055}),
    "trimmed padded": (encoded(np.pad(X[160:], (0, 900))), {"start": -160, "end": 900}),
    "lossy": (encoded(X, subtype="MPEG_LAYER_III"), {"codec": ("PCM_16", "MPEG_LAYER_III")}),
}


@with_and_without_audio
@pytest.mark.parametrize("causes", PLAIN)
def test_each_cause_with_its_size(compare, causes, audio):
    content, sizes = PLAIN[causes]
    entry = compare(encoded(X), content, audio=audio)
    assert (entry.audio, entry.causes) == ("altered", tuple(causes.split()))
    assert {name: getattr(entry.sizes, name) for name in sizes} == sizes
    assert entry.sizes.evidence == ("audio" if audio else "sketch")


@with_and_without_audio
def test_causes_combine(compare, audio):
    wide = soxr.resample(X, RATE, 24_000)
    a = encoded(stereo(wide, wide) / 3, 24_000, "FLOAT")
    entry = compare(a, encoded(soxr.resample(wide[1001:-2000], 24_000, RATE)), audio=audio)
    assert entry.causes == ("resampled", "requantized", "gain", "channels", "trimmed")
    assert (entry.sizes.start, entry.sizes.end) == (approx(-1001, 1), approx(-2000, 2))
    assert (entry.sizes.gain_db, entry.sizes.bits) == (approx(9.54, 0.1), (32, 16))


def test_the_detail_gives_the_sizes_in_words(compare):
    entry = compare(encoded(stereo(X, X)), encoded(X[800:-160] * 1.5))
    assert entry.detail.startswith(
        "gain +3.52 dB, stereo to mono, trimmed by 800 samples at the start and 160 at the end, "
    )


ECHO = np.zeros(2000)
ECHO[0], ECHO[200:] = 1, RNG.normal(0, 0.01, 1800) * np.linspace(1, 0, 1800)
HIDDEN = {
    "MP3 decoded to WAV": (through("MPEG_LAYER_III", X), {"lossy"}, "codec's noise"),
    "Opus decoded to WAV": (through("OPUS", X), {"lossy"}, "codec's noise"),
    "down and up": (soxr.resample(soxr.resample(X, RATE, 8000), 8000, RATE), {"resampled"}, "3.8"),
    "8 bits in 16": (through("PCM_U8", X), {"requantized"}, "from 16 to 8 bits"),
    "dither": (X + RNG.integers(-1, 2, len(X)) / 2**15, {"requantized"}, "0.8"),
    "noise": (X + RNG.normal(0, 0.003, len(X)), {"noise"}, "noise added at"),
    "filter": (np.convolve(X, [0.7, 0.3])[: len(X)], {"filtered"}, "filtered ("),
    "reverberation": (np.convolve(X, ECHO)[: len(X)], {"other"}, "reverberation"),
    "clipping": (np.clip(X, -0.25, 0.25), {"clipped"}, "clipped at 0.25"),
    "fade": (X * np.linspace(1.2, 0.8, len(X)), {"other"}, "changes over time"),
    "splice": (np.r_[X[:9000], speech(2)[9000:10_000], X[10_000:]], {"other"}, "part of the clip"),
    "offset": (X + 0.01, {"other"}, "offset of +0.01"),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_the_waveform_shows_what_the_container_does_not(compare, name):
    samples, causes, words = HIDDEN[name]
    entry = compare(encoded(X), encoded(samples))
    assert (entry.audio, set(entry.causes)) == ("altered", causes)
    assert words in entry.detail


def test_decoding_an_mp3_is_not_another_lossy_step(compare):
    mp3 = encoded(X, subtype="MPEG_LAYER_III")
    assert compare(mp3, encoded(through("MPEG_LAYER_III", X))).causes == ("requantized",)


@pytest.mark.parametrize("b", [stereo(speech(2)[:9000], X[:9000]), X[:9000]], ids=["swap", "left"])
def test_channels_that_are_swapped_or_dropped(compare, b):
    entry = compare(encoded(stereo(X[:9000], speech(2)[:9000])), encoded(b))
    assert (entry.audio, entry.causes) == ("altered", ("channels",))


@with_and_without_audio
@pytest.mark.parametrize(
    "other", [speech(2), speech(1, take=1), resynthesised(X)], ids=["words", "take", "vocoder"]
)
def test_another_recording_is_replaced_and_never_paired(compare, other, audio):
    hum = 0.2 * np.sin(np.arange(len(X)) * 2 * np.pi * 50 / RATE) + 0.1
    a, b = encoded(X + hum), encoded(np.resize(other, len(X)) + hum)
    result = compare({"x.wav": a, "old.wav": a}, {"x.wav": b, "new.wav": b}, audio=audio)
    assert [(c.a, c.b, c.audio) for c in result.clips] == [
        (None, "new", None),
        ("old", None, None),
        ("x", "x", "replaced"),
    ]


@with_and_without_audio
def test_renamed_or_misplaced_and_altered_at_once(project, tmp_path, audio):
    a = {f"{name}.wav": encoded(speech(words)) for words, name in enumerate("pqrst")}
    b = {
        "new.ogg": encoded(speech(0)[500:], subtype="VORBIS"),
        "q.wav": encoded(speech(2) / 2),
        "r.wav": encoded(speech(1)[100:]),
        "s.wav": a["s.wav"],
        "t.wav": encoded(-speech(3)),
    }
    for name, files in (("a", a), ("b", b)):
        manilock.pin(name, write(tmp_path / name, files))
    clips = manilock.diff("a", "b", audio=audio).clips
    assert [(c.a, c.b, c.audio, c.holds, c.causes) for c in clips] == [
        ("p", "new", "altered", None, ("trimmed", "lossy")),
        ("q", "q", "misplaced", "r", ("gain",)),
        ("r", "r", "misplaced", "q", ("trimmed",)),
        ("t", "t", "misplaced", "s", ("polarity",)),
    ]


def test_short_and_silent_clips_are_unknown_by_sketch(compare):
    a = {"short.wav": X[:4800], "silent.wav": np.zeros(RATE), "old.wav": np.zeros(RATE + 1)}
    b = {"short.wav": speech(2)[:4800], "silent.wav": np.zeros(9000), "new.wav": np.zeros(RATE + 2)}
    a, b = ({name: encoded(samples) for name, samples in side.items()} for side in (a, b))
    for audio, short, silent in (
        (False, "unknown", "too quiet"),
        (True, "replaced", "A is silent"),
    ):
        clips = compare(a, b, audio=audio).clips
        assert [clip.audio for clip in clips] == [None, None, short, "unknown"]
        assert silent in clips[3].detail


def test_a_clip_too_short_to_sketch_is_paired_by_its_audio(compare):
    a, b = {"old.wav": encoded(X[500:3000])}, {"new.wav": encoded(X[500:3000] / 2)}
    assert [(c.a, c.b, c.causes) for c in compare(a, b).clips] == [("old", "new", ("gain",))]
    assert compare(a, b, audio=False).counts.renamed == 0


def test_a_time_in_the_header_is_repacking(compare):
    first = encoded(X, subtype="FLOAT")
    stamp = first.index(b"PEAK") + 12
    entry = compare(first, first[:stamp] + bytes(4) + first[stamp + 4 :])
    assert (entry.audio, entry.detail) == ("repacked", "other tags")


def test_audio_that_has_changed_or_gone_gives_way_to_sketches(project, tmp_path):
    manilock.pin("p", write(tmp_path / "a", {"x.wav": encoded(X)}))
    manilock.pin("q", write(tmp_path / "b", {"x.wav": encoded(X / 2)}))
    assert manilock.diff("p", "q").clips[0].sizes.evidence == "audio"
    write(tmp_path / "b", {"x.wav": encoded(speech(2))})
    for words in ("changed since they were pinned", "the audio of q is not available"):
        result = manilock.diff("p", "q")
        assert (result.clips[0].causes, result.clips[0].sizes.evidence) == (("gain",), "sketch")
        assert words in result.notes[0]
        shutil.rmtree(tmp_path / "b", ignore_errors=True)


def test_shards_and_folders_on_workers(compare):
    names = [f"c{words:02}.wav" for words in range(40)]
    rows = [{"bytes": encoded(-speech(n % 8)[n:]), "path": name} for n, name in enumerate(names)]
    shards = {"0.parquet": shard({"audio": rows[::-2]}), "1.parquet": shard({"audio": rows[::2]})}
    folder = {name: encoded(speech(n % 8)[n:]) for n, name in enumerate(names)}
    clips = compare(folder, shards, jobs=2).clips
    assert [(c.causes, c.sizes.evidence) for c in clips] == [(("polarity",), "audio")] * 40


def labelled_sides(alter):
    attacks = {f"c{n:02}": ("-", "A01", "A02")[n % 3] for n in range(12)}
    protocol = "".join(
        f"S {name} - {attack} {'bonafide' if attack == '-' else 'spoof'}\n"
        for name, attack in attacks.items()
    )
    a, b = (
        {f"{name}.wav": change(speech(n), attacks[name]) for n, name in enumerate(attacks)}
        for change in (lambda samples, _: encoded(samples), alter)
    )
    return a | {"protocol.txt": protocol}, b | {"protocol.txt": protocol}


def test_the_finding_gives_the_field_and_the_causes_and_warns(compare):
    def alter(samples, attack):
        return (
            encoded(soxr.resample(samples / 2, RATE, 8000), 8000)
            if attack == "A02"
            else encoded(samples)
        )

    result = compare(*labelled_sides(alter), protocol="protocol.txt")
    assert [finding.text for finding in result.findings] == [
        "All 4 clips of attack A02 are altered: resampled from 16 to 8 kHz, gain -6.0 dB"
    ]
    assert result.warnings == (
        "The audio changed in 4 of 8 spoof clips but 0 of 4 bonafide clips. A change so uneven "
        "can move an EER by itself.",
    )


def test_an_even_change_is_no_warning_but_an_uneven_cause_is(compare):
    even = labelled_sides(lambda samples, _: encoded(samples / 2))
    assert compare(*even, protocol="protocol.txt").warnings == ()
    cut = labelled_sides(lambda samples, attack: encoded(samples[99 * (attack == "-") :] / 2))
    (warning,) = compare(*cut, protocol="protocol.txt").warnings
    assert warning.startswith("The cause 'trimmed' affects 4 of 4 bonafide clips but 0 of 8 spoof")


def test_the_terminal_shows_unlike_examples_on_one_screen(cli, tmp_path):
    def alter(samples, attack):
        return encoded({"-": samples[:-50], "A01": -samples, "A02": samples[::-1]}[attack])

    a, b = (
        write(tmp_path / n, files) for n, files in zip("ab", labelled_sides(alter), strict=True)
    )
    said = cli("diff", a, b, "--protocol", "protocol.txt", status=1).stdout
    assert "All 4 clips of attack A02 are replaced by another recording." in said
    assert "c00  trimmed by 50 samples at the end" in said
    assert "c01  polarity inverted" in said
    assert len(said.splitlines()) <= 24


@with_and_without_audio
def test_no_real_resynthesis_or_second_take_is_the_same_recording(shared, compare, audio):
    pairs = [
        pair
        for sentence in sorted((shared / "data" / "vocoded").glob("*/"))
        for pair in itertools.combinations(sorted(sentence.glob("*.wav")), 2)
    ]
    takes = sorted((shared / "data" / "speech" / "fsdd-short").rglob("*.wav"))
    pairs += zip(takes[::2], takes[1::2], strict=True)
    # Each side in turn, so that no clip is on both and could be found misplaced.
    pairs = [pair for pair in pairs if pair[0].stem != "univnet-c16"]
    a, b = ({f"{n}.wav": p[side].read_bytes() for n, p in enumerate(pairs)} for side in (0, 1))
    verdicts = [clip.audio for clip in compare(a, b, audio=audio).clips]
    assert len(verdicts) == 84
    assert not set(verdicts) & set(SAME_RECORDING)


def test_planted_differences_in_real_speech(shared, project, tmp_path):
    spec = importlib.util.spec_from_file_location("renditions", shared / "tools" / "renditions.py")
    renditions = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(renditions)
    files = (shared / "data" / "speech").rglob("*")
    truth = renditions.make(sorted(f for f in files if f.suffix in (".wav", ".flac")), tmp_path, 0)
    for audio, paired, classed in ((True, 0.99, 0.99), (False, 0.97, 0.9)):
        clips = manilock.diff(tmp_path / "a", tmp_path / "b", audio=audio).clips
        marks = renditions.mark(truth, msgspec.to_builtins(clips))
        assert marks["false_matches"] == 0
        assert marks["paired"] >= paired
        assert marks["classed"] >= classed
        assert marks["explained"] >= 0.97


def test_a_partly_faked_clip_is_no_copy_by_sketch(compare):
    real = speech(1)
    half = len(real) // 2
    faked = np.concatenate([real[:half], resynthesised(real)[half : len(real)]])
    (entry,) = compare({"x.wav": encoded(real)}, {"x.wav": encoded(faked)}, audio=False).clips
    assert entry.audio == "unknown"
