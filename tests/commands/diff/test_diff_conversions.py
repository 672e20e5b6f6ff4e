"""How B was made from A: the chains that `diff` finds, and the findings that it puts first."""

import shutil
import subprocess

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from support.corpora import write
from support.sounds import RATE, encoded, speech

import manilock
from manilock.commands.diff.view import format_comparison, format_markdown


def clip(seed):
    """Return speech on the 16-bit grid, with a level, a length and quiet ends of its own."""
    voice = speech(seed)[: 9_000 + 1_700 * seed] * (0.3 + seed / 20)
    hiss = np.random.default_rng(seed).normal(0, 2e-4, len(voice) + 7_000)
    return np.float32(np.rint((np.pad(voice, (3_000, 4_000)) + hiss) * 2**15) / 2**15)


CLIPS = {f"c{seed}": clip(seed) for seed in range(8)}


def flac(samples, rate=RATE):
    return encoded(samples, rate, format="FLAC")


def as_floats(samples, rate=RATE):
    return encoded(samples, rate, subtype="FLOAT")


def fixed(samples, length):
    return np.resize(samples, length)


def trimmed(samples, top_db):
    import librosa

    return librosa.effects.trim(samples, top_db=top_db)[0]


def diff(convert, clips=CLIPS, **options):
    """Compare the clips with what `convert` makes of each one's number and samples."""
    write("a", {f"{id}.wav": as_floats(x) for id, x in clips.items()})
    write("b", {f"{id}.wav": convert(n, x) for n, (id, x) in enumerate(clips.items())})
    return manilock.diff("a", "b", **options)


def found(result):
    return [(conversion.chain, conversion.clips) for conversion in result.conversions]


def assert_load_agrees(conversion):
    manilock.pin("replayed", "a", transform=conversion.chain)
    errors = []
    for loaded in manilock.load("replayed"):
        expected, rate = soundfile.read(f"b/{loaded.id}.wav")
        if (rate, expected.shape) == (loaded.rate, loaded.audio.shape):
            errors.append(np.sqrt(np.mean((expected - loaded.audio) ** 2)) * 2**15)
    assert (sum(e <= 1 for e in errors), errors.count(0)) == (conversion.clips, conversion.exact)


PIPELINES = {
    "resample:8000:soxr_hq, requantize:16": lambda x: flac(soxr.resample(x, RATE, 8_000), 8_000),
    "resample:24000:polyphase, truncate:32767": lambda x: flac(
        (scipy.signal.resample_poly(x, 3, 2) * 32_767).astype(np.int16), 24_000
    ),
    "assume_rate:22050": lambda x: flac(x, 22_050),
    "assume_rate:17600, resample:16000:sox": lambda x: as_floats(soxr.resample(x, 17_600, RATE)),
    "gain:-4.5, requantize:16": lambda x: flac(x * 10 ** (-4.5 / 20)),
    "normalize:peak": lambda x: as_floats(x / np.abs(x).max()),
    "normalize:rms:-31.5": lambda x: as_floats(x * 10 ** (-31.5 / 20) / np.sqrt(np.mean(x**2))),
    "normalize:peak, truncate:32768:overflow=wrap": lambda x: flac(
        (x / np.abs(x).max() * 32_768).astype(np.int32).astype(np.int16)
    ),
    "preemphasis:0.93": lambda x: as_floats(np.append(x[0], x[1:] - 0.93 * x[:-1])),
    "crop:20000, repeat:20000": lambda x: flac(fixed(x, 20_000)),
    "crop:12000:801": lambda x: flac(x[801:12_801]),
    "crop:67108864:1600": lambda x: flac(x[1_600:]),
    "trim:30, crop_last:8000": lambda x: flac(trimmed(x, 30)[-8_000:]),
    "normalize:peak, crop:5000": lambda x: as_floats((x / np.abs(x).max())[:5_000]),
    "crop_center:9000, resample:8000:soxr_hq": lambda x: as_floats(
        soxr.resample(x[(len(x) - 9_000) // 2 :][:9_000], RATE, 8_000), 8_000
    ),
    "resample:8000:soxr_hq, resample:16000:soxr_hq": lambda x: as_floats(
        soxr.resample(soxr.resample(x, RATE, 8_000), 8_000, RATE)
    ),
}


@pytest.mark.parametrize("chain", PIPELINES)
def test_the_chain_is_found_and_load_replays_it(project, chain):
    result = diff(lambda _, x: PIPELINES[chain](x))
    assert found(result) == [(chain, 8)]
    assert result.counts.altered == 8
    assert_load_agrees(result.conversions[0])


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("ffmpeg -v error -i {a} -ar 22050 -ac 1 {b}", "mono, resample:22050:ffmpeg"),
        ("sox -R {a} -b 16 {b} remix 2 rate 8000", "channel:1, resample:8000:sox"),
    ],
)
def test_a_conversion_by_a_real_program(project, command, start):
    if not shutil.which(program := command.split()[0]):
        pytest.skip(f"{program} is not installed")
    stereo = {f"{id}.wav": np.stack([x, x[::-1]], axis=1) for id, x in list(CLIPS.items())[:4]}
    write("a", {name: as_floats(samples) for name, samples in stereo.items()})
    write("b", dict.fromkeys(stereo, b""))
    for name in stereo:
        words = command.replace(" -i", " -y -i").format(a=f"a/{name}", b=f"b/{name}").split()
        subprocess.run(words, check=True)
    (conversion,) = manilock.diff("a", "b").conversions
    assert (conversion.chain[: len(start)], conversion.clips) == (start, 4)
    assert_load_agrees(conversion)


def test_each_group_has_its_chain_and_every_view_leads_with_them(project):
    rows = [f"c{n}.wav,spoof,{'glow' if n < 3 else 'tts'}\n" for n in range(8)]
    write(".", {"keys.csv": "file,label,attack\n" + "".join(rows)})
    result = diff(
        lambda n, x: flac(x[:5_000]) if n < 3 else flac(x, 8_000),
        protocol="keys.csv",
        html="p.html",
    )
    first, second = (
        "For attack tts, B is A through assume_rate:8000; this reproduces 5 of 5 clips bit for bit",
        "For attack glow, B is A through crop:5000; this reproduces 3 of 3 clips bit for bit",
    )
    assert [(c.text, c.field, c.values) for c in result.conversions] == [
        (first, "attack", ("tts",)),
        (second, "attack", ("glow",)),
    ]
    terminal = list(format_comparison(result))
    assert first in terminal[1]
    assert second in terminal[2]
    assert list(format_markdown(result))[2:4] == [f"- **{first}.**", f"- {second}."]
    with open("p.html", encoding="utf-8") as page:
        assert f">{first}.</h1>" in page.read()


def test_clips_outside_the_sample_are_replayed_in_the_workers(project):
    clips = {f"c{n:02}": np.roll(CLIPS[f"c{n % 8}"], n)[3_000 : 6_000 + n] for n in range(70)}
    rng = np.random.default_rng(0)

    def convert(n, x):
        if n in (11, 12, 13):
            return flac(x + rng.normal(0, 2 * 2**-15, len(x)), 8_000)
        return flac(x[:2_000]) if n in (30, 31, 32) else flac(x, 8_000)

    result = diff(convert, clips, jobs=2)
    assert found(result) == [("assume_rate:8000", 64), ("crop:2000", 3)]
    assert result.conversions[1].text.startswith("Part of B is A through crop:2000; this")


def test_a_small_group_is_found_among_other_recordings(project):
    clips = {f"c{n:02}": np.roll(CLIPS[f"c{n % 8}"], n)[3_000 : 9_000 + n] for n in range(60)}
    result = diff(lambda n, x: as_floats(x / 2 if n in (2, 6, 9) else x[::-1]), clips)
    assert found(result) == [("gain:-6.0206", 3)]


def test_clips_that_the_chain_leaves_alone_count_only_if_it_leaves_them_all(project):
    assert found(diff(lambda _, x: as_floats(x[:20_000]))) == [("crop:20000", 8)]
    assert found(diff(lambda n, x: as_floats(x[:20_000] if n > 4 else x))) == [("crop:20000", 3)]


def test_a_damaged_clip_does_not_change_which_others_count(project):
    result = diff(lambda n, x: as_floats(x[:20_000]) if n < 7 else b"RIFF" * 99)
    assert found(result) == [("crop:20000", 7)]


def test_a_clip_that_is_reproduced_has_nothing_unexplained(project):
    def round_trip(_, x):
        return as_floats(soxr.resample(soxr.resample(x / 2, RATE, 48_000), 48_000, RATE)[: len(x)])

    result = diff(round_trip)
    assert result.conversions[0].clips == 8
    assert {clip.causes for clip in result.clips} == {("gain",)}


def test_a_finding_says_what_the_other_change_is(project):
    (finding,) = diff(lambda _, x: as_floats(x + 0.25)).findings
    assert finding.text == "All 8 clips are altered: a constant offset of +0.25"


def test_renamed_clips_are_replayed(project):
    write("a", {f"{id}.wav": flac(x) for id, x in CLIPS.items()})
    write("b", {f"new-{id}.wav": as_floats(x / 2) for id, x in CLIPS.items()})
    assert found(manilock.diff("a", "b")) == [("gain:-6.0206", 8)]


def test_a_clip_that_is_reproduced_is_altered_however_little_is_left_to_compare(project):
    clips = CLIPS | {"tiny": CLIPS["c0"][5_000:5_100], "silent": np.zeros(900, np.float32)}
    result = diff(lambda _, x: flac(x, 8_000), clips)
    assert (found(result), result.counts.altered) == ([("assume_rate:8000", 10)], 10)


RNG = np.random.default_rng(1)
OUTSIDE_THE_CATALOGUE = {
    "noise of two steps": lambda n, x: flac(x / 2 + RNG.normal(0, 2 * 2**-15, len(x))),
    "dither alone": lambda n, x: flac(x + RNG.triangular(-1, 0, 1, len(x)) * 2**-15),
    "a gain for each clip": lambda n, x: flac(x * (0.9 - n * n / 70)),
    "a filter": lambda n, x: flac(np.convolve(x, [0.2, 0.6, 0.2], "same")),
    "other recordings": lambda n, x: flac(clip(n + 8)),
    "silence": lambda n, x: flac(x * 0),
    "not numbers": lambda n, x: as_floats(np.where(np.arange(len(x)) == 9, np.nan, x)),
    "nothing": lambda n, x: as_floats(x[:0]),
    "not audio": lambda n, x: b"RIFF" * 99,
}


@pytest.mark.parametrize("change", OUTSIDE_THE_CATALOGUE)
def test_nothing_is_said_where_no_chain_is_found(project, change):
    result = diff(OUTSIDE_THE_CATALOGUE[change])
    assert result.conversions == ()
    assert "through" not in "".join(format_comparison(result))


def test_there_is_no_conversion_without_the_audio(project):
    assert diff(lambda _, x: flac(x, 8_000), audio=False).conversions == ()


@pytest.mark.parametrize(("cut", "gain", "warnings"), [(1, 1, 0), (1, 0.5, 0), (400, 0.5, 1)])
def test_one_sample_of_length_raises_no_warning(project, cut, gain, warnings):
    rows = [f"c{n}.wav,{'spoof' if n < 4 else 'bonafide'}\n" for n in range(8)]
    write(".", {"keys.csv": "file,label\n" + "".join(rows)})
    result = diff(lambda n, x: as_floats((x[:-cut] if n < 4 else x) * gain), protocol="keys.csv")
    assert len(result.warnings) == warnings


def test_the_attack_is_named_where_the_speaker_isolates_the_change_too(project):
    attacks, speakers = "aabbccdd", "xxxxyyzz"
    rows = [f"c{n}.wav,spoof,{attacks[n]},{speakers[n]}\n" for n in range(8)]
    write(".", {"keys.csv": "file,label,attack,speaker\n" + "".join(rows)})
    result = diff(lambda n, x: as_floats(x / 2 if n < 4 else x), protocol="keys.csv")
    assert (result.findings[0].field, result.findings[0].values) == ("attack", ("a", "b"))


@pytest.mark.parametrize(
    ("subtype", "causes", "steps"),
    [("PCM_16", ("resampled",), 0.29), ("FLOAT", ("resampled", "requantized"), 0)],
)
def test_a_pair_that_a_resampler_reproduces_has_only_that_cause(project, subtype, causes, steps):
    result = diff(lambda n, x: encoded(scipy.signal.resample_poly(x, 1, 2), 8_000, subtype))
    assert {change.causes for change in result.clips} == {causes}
    assert [c.sizes.residual_steps for c in result.clips] == pytest.approx([steps] * 8, abs=0.02)


def test_each_pair_is_decoded_once_with_a_transform_too(project):
    changes = {"c0": lambda x: x / 2, "c1": lambda x: np.append(x, x)}
    write("a", {f"{id}.wav": flac(CLIPS[id]) for id in changes})
    write("b", {f"{id}.wav": flac(change(CLIPS[id])) for id, change in changes.items()})
    manilock.pin("a", "a", transform="resample:8000,crop:4000")
    manilock.pin("b", "b")
    stages = set()
    result = manilock.diff("a", "b", progress=lambda stage, *counts: stages.add(stage))
    assert [change.same_after_transform for change in result.clips] == [False, True]
    assert "Comparing" in stages and "Transforming" not in stages
