"""Time each job that reads audio on noise, and on speech at 22, 24 and 48 kHz.

Set SPEECH to a folder of WAV or FLAC recordings, from which the clips of speech are cut.
"""

import shutil
import sys
from pathlib import Path

import archives
import checks
import corpora
import diffs
import loading
import timing
from timing import Command, measure, print_time_ratio

CLIPS = 4_000
SOUNDS = (("noise", 24_000), ("speech", 22_050), ("speech", 24_000), ("speech", 48_000))


def run(corpus: Path, work: Path) -> None:
    """The corpus is not used, since its clips are at 16 kHz."""
    for sound, rate in SOUNDS:
        if sound == "speech" and not corpora.SPEECH:
            print("SPEECH is not set, so nothing was timed on speech.", file=sys.stderr)
            return
        timing.print_heading(f"{CLIPS:,} clips of {sound} at {rate / 1000:g} kHz")
        folder = work / f"{sound}{rate}"
        clips = corpora.make_excerpts(folder / "clips", CLIPS, rate, sound == "speech")
        timing.link_clips(clips, folder / "checks/bag/data")
        checks.time_decoding(folder / "checks")
        checks.time_quick(folder / "checks")
        _time_audit(folder / "checks")
        loading.time_resampling(clips, folder / "loading")
        diffs.time_resampled(clips, folder / "diffs")
        archives.time_tar_gz(clips, folder / "archives", CLIPS)
        shutil.rmtree(folder)


def _time_audit(work: Path) -> None:
    pinning, auditing = measure(
        Command(checks.PIN, work, timing.RESET_PROJECT),
        Command("manilock audit big --jobs 2", work),
        runs=3,
    )
    print_time_ratio("`audit`, where many clips share an excerpt", auditing, "`pin`", pinning, 1)
