import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpora import write
from support.sounds import RATE, encoded, speech

import manilock
from manilock.audio.info import measure_audio, read_audio_info, with_sketches
from manilock.audio.sketch import format as sketch
from manilock.audio.sketch.compute import Sketcher
from manilock.audio.sketch.index import candidates_among, candidates_between
from manilock.audio.sketch.match import compare_sketches
from manilock.audio.verdict import ClipFormat

LONG = np.concatenate([speech(words) for words in range(18)]).astype(np.float32)


def sketched(samples, cuts=()):
    sketcher = Sketcher(RATE)
    for block in np.split(samples.astype(np.float32), sorted(cuts)):
        sketcher.update(block)
    return sketcher.value()


def test_the_sketch_holds_each_crest_as_the_docs_say():
    """Bursts of 720 Hz, 0.1 s apart, each 1 dB below the last and of the other sign."""
    seconds = np.arange(2 * RATE)[:, None] / RATE - 0.1 * np.arange(1, 13)
    bursts = np.cos(2 * np.pi * 720 * seconds) * np.exp(-((seconds / 0.003) ** 2))
    made = sketched(bursts @ (0.5 * (-(10 ** (-1 / 20))) ** np.arange(12)))
    assert (made[:9], len(made)) == (b"crests-1:", 171)
    first, second = np.frombuffer(made, "<u4", 12, 11), np.frombuffer(made, "u1", 12, 139)
    assert int.from_bytes(made[9:11], "little", signed=True) / 100 == pytest.approx(-6.3, abs=0.3)
    assert (first >> 8).tolist() == [3200 * n for n in range(1, 13)]
    assert (first & 255).tolist() == [5 * n for n in range(12)]
    assert (second & 1).tolist() == [0, 1] * 6
    assert (second >> 1).tolist() == [60] * 12


@given(st.lists(st.integers(0, len(LONG)), max_size=6))
def test_blocks_make_no_difference(cuts):
    assert sketched(LONG, cuts) == sketched(LONG)


def test_a_long_clip_is_sketched_throughout():
    ticks = sketch.unpack([sketched(LONG)]).ticks
    assert ticks.max() / sketch.TICKS_A_SECOND > 0.85 * len(LONG) / RATE > 25


@pytest.mark.parametrize(
    "samples",
    [np.zeros(RATE), np.full(RATE, 0.5), speech(1)[:3000], speech(1) / 1e5, np.zeros(0)],
    ids=["silent", "constant", "short", "quiet", "empty"],
)
def test_what_cannot_be_sketched_matches_nothing(samples):
    empty, form = (
        read_audio_info(encoded(samples, subtype="FLOAT")).sketch,
        ClipFormat(RATE, 1, RATE, "WAV/FLOAT"),
    )
    assert empty == b"crests-1:"
    assert compare_sketches(form, empty, form, empty).audio == "unknown"
    assert candidates_among([empty, empty, None]).tolist() == []


@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e300])
def test_samples_that_are_not_sound_do_no_harm(odd):
    samples = speech(1).copy()
    samples[5000] = odd
    assert read_audio_info(encoded(samples, subtype="DOUBLE")).sketch.startswith(b"crests-1:")


def test_another_scheme_is_not_read():
    ours, form = sketched(speech(1)), ClipFormat(RATE, 1, RATE, "WAV/PCM_16")
    verdict = compare_sketches(form, ours, form, ours.replace(b"crests-1", b"crests-2"))
    assert (verdict.audio, "cannot read" in verdict.note) == ("unknown", True)


def test_candidates_are_the_copies_and_stay_few():
    originals = [sketched(speech(words)) for words in range(18)]
    copies = [sketched(-0.4 * speech(words)[777:]) for words in range(18)]
    assert list(candidates_between([None, *originals], copies)) == [(n + 1, n) for n in range(18)]
    assert candidates_among(originals + copies).tolist() == [[n, n + 18] for n in range(18)]
    alike = candidates_among(originals[:1] * 3000)
    assert len(alike) <= 4 * 3000
    assert len({index for pair in alike for index in pair}) == 3000


def test_a_sketch_is_the_same_alone_and_in_a_batch():
    clips = [speech(0), np.zeros(RATE), LONG, speech(1)[:500], speech(2)[:4000], 9 * speech(3)]
    files = [encoded(x, rate, "FLOAT") for x in clips for rate in (RATE, 44_100)] + [b"no audio"]
    assert with_sketches(list(map(measure_audio, files))) == list(map(read_audio_info, files))


def packed(*columns):
    return sketch.pack(*(np.pad(column, ((0, 0), (0, sketch.CRESTS - 10))) for column in columns))


def test_copies_are_found_among_many_sketches_that_share_triples_by_chance():
    random, size = np.random.default_rng(0), 20_000
    times = np.sort(random.uniform(0, 0.03, (size, 10)))
    heights, tones = random.choice([-1.0, 1.0], (size, 10)), random.uniform(300, 1400, (size, 10))
    known = packed(times, heights, tones)
    # Each copy is later and inverted, and has lost its last two crests.
    times[:, 8:] += random.uniform(0.1, 0.2, (size, 2))
    copies = packed(times[::50] + 0.5, -heights[::50], tones[::50])
    best = {j: i for i, j in reversed(list(candidates_between(known, copies)))}
    assert best == {n: 50 * n for n in range(len(copies))}
    among = set(map(tuple, candidates_among(known + copies).tolist()))
    assert among >= {(50 * n, size + n) for n in range(len(copies))}
    assert len(among) < 2 * size


def test_levels():
    loud = np.concatenate([np.full(RATE * 2, 0.001), np.clip(speech(1) * 4, -1, 1)])
    facts = read_audio_info(encoded(np.stack([loud, 0 * loud], axis=1), subtype="FLOAT"))
    assert facts.peak == 1
    assert facts.clipped == np.sum((abs(loud[1:]) == 1) & (loud[1:] == loud[:-1])) > 0
    assert facts.leading_silence_ms == np.argmax(abs(loud) > 10**-1.5) * 1000 // RATE >= 2000
    assert read_audio_info(encoded(speech(1) / abs(speech(1)).max())).clipped == 0
    assert read_audio_info(encoded(np.zeros(RATE))).leading_silence_ms == 1000


def test_a_clip_adds_at_most_250_bytes_to_a_manifest(project, tmp_path):
    rng, sizes = np.random.default_rng(0), []
    for clips in (100, 300):
        files = {f"{n}.wav": encoded(rng.normal(0, 0.1, 8000 + n)) for n in range(clips)}
        made = manilock.pin(f"p{clips}", write(tmp_path / str(clips), files), jobs=1)
        sizes.append((project / made.manifest).stat().st_size)
    assert 160 < (sizes[1] - sizes[0]) / 200 <= 250
