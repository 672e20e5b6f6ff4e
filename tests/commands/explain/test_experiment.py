"""Finding a loader by experiment, with a small detector."""

import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile
from scipy.signal import resample_poly
from scipy.special import expit
from support.sounds import speech

import manilock

DETECTOR = """\
import numpy as np

def score(audio, rate, weight=1):
    audio = np.resize(audio.reshape(len(audio), -1).mean(axis=1), 64_600)[:64_512]
    power = np.abs(np.fft.rfft(audio.reshape(-1, 256))) ** 2
    bands = np.log(power[:, 1:].reshape(4, -1, 8, 16).mean(axis=(1, 3)) + 1e-4)
    return float(np.cos(weight * np.arange(32)) @ bands.ravel() + bands.mean())
"""
SCRIPT = """
import pathlib, sys, soundfile
with open(sys.argv[2], "w") as scores:
    for name in pathlib.Path(sys.argv[1]).read_text().splitlines():
        print(name, score(*soundfile.read(name, dtype="float32")), file=scores)
"""
exec(DETECTOR, namespace := {})
score = namespace["score"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Twelve clips at 24 kHz, of several lengths and levels, some with a quiet start."""
    folder, rng = tmp_path_factory.mktemp("speech"), np.random.default_rng(0)
    for number in range(12):
        words = np.concatenate([speech(number + 20 * n) for n in range(1 + number % 4)])
        voice = resample_poly(np.resize(words, 30_000 + 6_000 * number), 3, 2)
        audio = np.append(np.zeros(3000 * (number % 3)), voice) * rng.uniform(0.2, 0.8)
        audio += rng.normal(0, 0.002, len(audio))
        soundfile.write(folder / f"c{number}.wav", audio, 24_000)
    return folder


@pytest.fixture
def pinned(folder, project, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    manilock.pin("lab", folder, jobs=1)
    yield
    assert not list(scratch.iterdir())


def scores_through(chain, **options):
    clips = manilock.load("lab", transform=chain or "none")
    return {clip.id: score(clip.audio, clip.rate, **options) for clip in clips}


def publish(chain, noise=0.0, **options):
    rng, scores = np.random.default_rng(0), scores_through(chain, **options)
    rows = (f"{id} {value + rng.normal(0, noise):.6f}\n" for id, value in scores.items())
    Path("theirs.txt").write_text("".join(rows))
    return scores


@pytest.mark.parametrize(
    ("chain", "noise"),
    [
        ("resample:16000:ffmpeg, normalize:peak, crop_center:64600", 0),
        ("resample:16000:polyphase, trim:30, gain:-4.5", 0.003),
    ],
)
def test_a_planted_loader_is_recovered_within_the_budget(pinned, chain, noise):
    planted, calls = publish(chain, noise), []
    result = manilock.explain(
        "lab", "theirs.txt", detector=lambda *clip: calls.append(1) or score(*clip)
    )
    assert scores_through(result.chain) == pytest.approx(planted, abs=0.005)
    assert result.evaluations == len(calls) <= 500
    assert result.experiment.launches <= 5
    assert not set(result.experiment.searched) & set(result.experiment.held_out)


def test_a_command_is_searched_and_its_chain_can_be_locked(cli, pinned):
    planted = publish("resample:16000:polyphase, preemphasis:0.97")
    Path("eval.py").write_text(DETECTOR + SCRIPT)
    command = [sys.executable, "eval.py", "{protocol}", "{scores}"]
    done = cli("explain", "lab", "theirs.txt", "--", *command, status=1)
    assert done.stderr.startswith("Launch 1 of at most 5")
    assert "through resample:16000:polyphase, preemphasis:0.97." in done.stdout.splitlines()[0]
    cli(*shlex.split(done.stdout.partition("to lock it")[2].splitlines()[0])[1:])
    assert {c.id: score(c.audio, c.rate) for c in manilock.load("lab")} == planted


def test_the_audio_as_it_is_gives_an_empty_chain(pinned):
    publish("")
    result = manilock.explain("lab", "theirs.txt", detector=score, max_evaluations=200)
    assert (result.chain, result.experiment.command) == ("", None)


def test_another_detectors_scores_give_no_chain(pinned):
    publish("resample:16000:soxr_hq", weight=1.01)
    result = manilock.explain("lab", "theirs.txt", detector=score, max_evaluations=200)
    assert (result.chain, result.equivalent, result.experiment.status) == (None, (), "not found")
    assert result.evaluations <= 200


def test_another_detector_that_is_as_sure_gives_no_chain(pinned):
    scores = scores_through("")
    middle = np.median(list(scores.values()))

    def probability(value, margin):
        return expit(value - middle + margin * np.sign(value - middle))

    rows = (f"{id} {probability(value, 10)}\n" for id, value in scores.items())
    Path("theirs.txt").write_text("".join(rows))
    chains = [
        manilock.explain(
            "lab",
            "theirs.txt",
            detector=lambda *clip, margin=margin: probability(score(*clip), margin),
            max_evaluations=60,
            max_launches=2,
        ).chain
        for margin in (10, 9)
    ]
    assert chains == ["", None]


def test_with_a_rate_the_detector_gets_no_other(pinned):
    publish("resample:16000:soxr_hq")
    rates = set()
    manilock.explain(
        "lab", "theirs.txt", detector=lambda a, r: rates.add(r) or score(a, r), rate=16_000
    )
    assert rates == {16_000}


@pytest.mark.parametrize("rows", ["c0 1\nc1 2\nc2 3\n", "".join(f"c{n} 0.5\n" for n in range(12))])
def test_too_little_to_tell_is_not_established(pinned, rows):
    Path("theirs.txt").write_text(rows)
    result = manilock.explain("lab", "theirs.txt", detector=score)
    assert (result.chain, result.evaluations) == (None, 0)
    assert "not established" in result.headline


ROWS = "for name in os.listdir(sys.argv[1]){}: print(name, {}, file=open(sys.argv[2], 'a'))"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("sys.exit(3)", "exit status 3"),
        ("pass", "wrote no scores"),
        ("open(sys.argv[2], 'w').write('done')", "cannot be read"),
        (ROWS.format("[2:]", "1.5"), "no score for 2 files"),
        (ROWS.format("", "'nan'"), "gave no score"),
        (ROWS.format("", "int(name[4:8]) / 7"), "two scores"),
    ],
)
def test_a_broken_detector_is_refused_with_its_last_lines(pinned, code, message):
    publish("")
    script = f"import os, sys\nprint('loading\\n' * 50 + 'last words')\n{code}"
    with pytest.raises(manilock.InputError, match=message) as error:
        manilock.explain(
            "lab", "theirs.txt", detector=[sys.executable, "-c", script, "{audio}", "{scores}"]
        )
    assert str(error.value).endswith("loading\n  last words")


def test_a_detector_that_hangs_is_stopped_with_its_children(cli, pinned):
    publish("")
    script = "echo waiting; sleep 300 & echo $! > child; wait"
    words = "--timeout", "1", "--", "sh", "-c", script, "{audio}", "{scores}"
    error = cli("explain", "lab", "theirs.txt", *words, status=2).stderr
    assert ("time limit of 1 seconds" in error, error.endswith("  waiting\n")) == (True, True)
    assert has_ended(Path("child"))


def has_ended(pid_file):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(int(pid_file.read_text()))
        # A process that was killed takes a moment to go.
        for _ in range(200):
            if process.status() == "zombie":
                return True
            time.sleep(0.05)
        return False
    return True


@pytest.mark.parametrize(("name", "status"), [("TERM", -signal.SIGTERM), ("INT", 130)])
def test_a_signal_leaves_no_process_and_no_file(pinned, name, status):
    publish("")
    script = f"sleep 300 & echo $! > child; kill -{name} $PPID; wait"
    words = "explain", "lab", "theirs.txt", "--", "sh", "-c", script, "{audio}", "{scores}"
    process = subprocess.run(
        [sys.executable, "-m", "manilock", *words],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        capture_output=True,
    )
    assert (process.returncode, has_ended(Path("child"))) == (status, True)
