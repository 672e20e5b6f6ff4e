"""Time `manilock.load` beside the loops that it replaces, each as a whole script."""

import shlex
from pathlib import Path

import timing
from timing import Command, measure, print_amount, print_speedup, print_time_ratio

# librosa takes about 40 ms to resample a clip.
CLIPS, RESAMPLED_CLIPS = 20_000, 1_000

_OURS = """
import sys, manilock
for clip in manilock.load(sys.argv[1]):
    pass
"""
_FILES = "import glob, sys\nfiles = sorted(glob.glob(glob.escape(sys.argv[1]) + '/flac/*.flac'))"
_SOUNDFILE = f"""{_FILES}
import soundfile
for file in files:
    soundfile.read(file, dtype="float32")
"""
_LIBROSA = f"""{_FILES}
import librosa, numpy
for file in files:
    audio = librosa.load(file, sr=16000, res_type="kaiser_best")[0]
    audio = audio[:64600] if len(audio) >= 64600 else numpy.resize(audio, 64600)
"""
_COMPARISON = f"""import manilock
ours, errors = iter(manilock.load("clips")), []
{_LIBROSA.replace("in files:", "in files[:40]:")}
    errors.append(abs(audio - next(ours).audio).max())
print(1e6 * max(errors), file=open("error", "w"))
"""


def run(corpus: Path, work: Path) -> None:
    """`corpus` holds flac/ and protocol.txt; `work` is a scratch folder."""
    ours, theirs = _time_loops(corpus, work / "arena", CLIPS, "--transform arena", _LIBROSA)
    print_speedup(f"`load` with `arena`, {CLIPS:,} clips", ours, "a `librosa.load` loop", theirs, 1)
    ours, theirs = _time_loops(corpus, work / "plain", CLIPS, "", _SOUNDFILE)
    job = f"`load` with no transform, {CLIPS:,} clips"
    print_time_ratio(job, ours, "a `soundfile.read` loop", theirs, 1.1)


def time_resampling(corpus: Path, work: Path) -> None:
    """`corpus` is at another rate than 16 kHz."""
    ours, theirs = _time_loops(corpus, work, RESAMPLED_CLIPS, "--transform arena", _LIBROSA, 1)
    job = f"`load` with `arena`, {RESAMPLED_CLIPS:,} clips"
    print_speedup(job, ours, "a `librosa.load` loop", theirs, 8)
    timing.run(f"python -c {shlex.quote(_COMPARISON)} clips", work)
    print_amount("Their largest difference", float((work / "error").read_text()), "millionths", 1)


def _time_loops(
    corpus: Path, work: Path, clips: int, options: str, peer: str, runs: int = 3
) -> list[timing.Timing]:
    timing.link_clips(corpus, work / "clips", clips)
    timing.run(f"manilock pin clips clips --protocol protocol.txt --project . {options}", work)
    lines = (f"python -c {shlex.quote(script)} clips" for script in (_OURS, peer))
    return measure(*(Command(line, work) for line in lines), runs=runs)
