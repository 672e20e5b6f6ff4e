"""Time `manilock.load` beside the loops that it replaces, each as a whole script."""

import shlex
from pathlib import Path

import timing
from timing import Command, measure, print_speedup, print_time_ratio

CLIPS = 20_000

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


def run(corpus: Path, work: Path) -> None:
    """`corpus` holds flac/ and protocol.txt; `work` is a scratch folder."""
    project = work / "loading"
    project.mkdir()
    source = shlex.quote(str(timing.link_clips(corpus, work / "clips", CLIPS)))
    for pin in ("plain", "arena --transform arena"):
        timing.run(f"manilock pin {pin} {source} --protocol protocol.txt --project .", project)

    def script(text: str, argument: str) -> Command:
        return Command(f"python -c {shlex.quote(text)} {argument}", project)

    arena, librosa, plain, soundfile = measure(
        script(_OURS, "arena"),
        script(_LIBROSA, source),
        script(_OURS, "plain"),
        script(_SOUNDFILE, source),
        runs=3,
    )
    print_speedup(
        f"`load` with `arena`, {CLIPS:,} clips", arena, "a `librosa.load` loop", librosa, 1
    )
    print_time_ratio(
        f"`load` with no transform, {CLIPS:,} clips",
        plain,
        "a `soundfile.read` loop",
        soundfile,
        1.1,
    )
