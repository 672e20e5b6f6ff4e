"""The result of comparing two clips, and the causes that their formats and lengths show."""

from typing import Any, Literal, NamedTuple, get_args

import msgspec

from manilock.results.diff import Cause, Sizes

_BITS = {"PCM_U8": 8, "PCM_S8": 8, "DPCM_8": 8, "DPCM_16": 16, "FLOAT": 32, "DOUBLE": 64}
_LOSSLESS = ("PCM_", "ALAC", "DWVW", "FLAC", "APE", "WAVPACK", "SHORTEN", "TTA")
_MAX_DRIFT_SAMPLES = 3
# How far processing may delay the sound: in any clip, and in one that has kept its length.
_MAX_DELAY_SECONDS, _MAX_LATENCY_SECONDS = 0.002, 0.05
_CAUSES: tuple[Cause, ...] = get_args(Cause)


class ClipFormat(NamedTuple):
    """A clip as its manifest row gives it. The fields are named after the columns."""

    rate: int
    channels: int
    frames: int
    encoding: str

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    @property
    def codec(self) -> str:
        return self.encoding.rpartition("/")[2]

    @property
    def lossy(self) -> bool:
        return self.codec not in _BITS and not self.codec.startswith(_LOSSLESS)

    @property
    def bits(self) -> int | None:
        width = self.codec.rpartition("_")[2]
        return _BITS.get(self.codec) or (
            int(width) if width.isdecimal() and not self.lossy else None
        )


class Timing(NamedTuple):
    """Where A's sound lies in B."""

    #: The rate at which B's samples would have to be played to keep A's pace.
    rate: float
    #: How many seconds later the sound starts in B.
    offset: float = 0
    #: The frames after which B repeats itself, if it does.
    period: int | None = None
    #: The seconds removed at each place inside the clip. They are negative if B has gained them.
    cuts: tuple[float, ...] = ()
    #: Whether an end was trimmed and then padded again, which the lengths do not show.
    has_zeroed_end: bool = False

    def changes_speed(self, a: ClipFormat, b: ClipFormat) -> bool:
        # Some resamplers stretch a clip to fit a whole number of samples.
        drift = abs(b.frames / self.rate - b.seconds) * min(a.rate, b.rate)
        return self.rate != a.rate and drift > _MAX_DRIFT_SAMPLES

    def slack(self, a: ClipFormat, b: ClipFormat, is_filtered: bool) -> float:
        """Return the seconds by which processing may have moved the sound, with no trim or pad."""
        if abs(a.seconds - b.frames / self.rate) * min(a.rate, self.rate) < 1.5:
            return _MAX_LATENCY_SECONDS
        return _MAX_DELAY_SECONDS if is_filtered else 0


class AudioVerdict(msgspec.Struct, frozen=True, gc=False):
    """Whether B is an altered copy of A or another recording, and what was done to it."""

    audio: Literal["altered", "replaced", "unknown"]
    causes: tuple[Cause, ...] = ()
    sizes: Sizes | None = None
    #: Why it is `replaced` or `unknown`, or what the cause `other` is.
    note: str = ""
    #: From 0 to 1, for choosing among candidates that were judged on the same kind of evidence.
    similarity: float = 0.0


class Causes:
    """Collects the causes of an alteration, each with its size."""

    def __init__(
        self, a: ClipFormat, b: ClipFormat, timing: Timing | None, slack: float = 0
    ) -> None:
        """Start with the causes that the two formats show, and the timing if it is known.

        `slack` is the seconds by which a filter or a codec may have moved the sound without
        trimming or padding it.
        """
        self.names: set[Cause] = set()
        self.sizes: dict[str, Any] = {}
        if a.rate != b.rate and timing and timing.rate == a.rate:
            self.add("rate_header", rate=(a.rate, b.rate), speed=round(b.rate / a.rate, 4))
        elif a.rate != b.rate:
            self.add("resampled", rate=(a.rate, b.rate))
        if a.channels != b.channels:
            self.add("channels", channels=(a.channels, b.channels))
        if timing:
            self._add_timing(a, b, timing, slack)

    def _add_timing(self, a: ClipFormat, b: ClipFormat, timing: Timing, slack: float) -> None:
        if timing.changes_speed(a, b):
            self.add("speed", speed=round(b.rate / timing.rate, 4))
        if timing.period:
            self.add("repeated", repeats=round(b.frames / timing.period, 2))
        if timing.has_zeroed_end:
            self.names |= {"trimmed", "padded"}
        removed = round(sum(timing.cuts) * a.rate)
        if removed > 0:
            self.add("cut", cuts=len(timing.cuts), cut_samples=removed)
        # A resampler rounds the length to a whole sample of its own rate.
        rounding = 1.5 * a.rate / min(a.rate, timing.rate) if timing.rate != a.rate else 0
        longer = round((timing.period or b.frames) / timing.rate * a.rate) - a.frames + removed
        start = round(timing.offset * a.rate)
        if abs(start) <= max(rounding / 2, slack * a.rate):
            start = 0
        end = longer - start
        if abs(end) <= max(rounding, slack * a.rate):
            start, end = start and longer if slack else start, 0
        for name, samples in (("start", start), ("end", end)):
            if samples:
                self.add("padded" if samples > 0 else "trimmed", **{name: samples})

    def add(self, cause: Cause, **sizes: object) -> None:
        """Record a cause. The keywords are fields of `Sizes`."""
        self.names.add(cause)
        self.sizes |= sizes

    def verdict(
        self, evidence: Literal["audio", "sketch"], similarity: float, note: str = ""
    ) -> AudioVerdict:
        """Return an `altered` verdict with these causes, in the order of `Cause`."""
        causes = tuple(cause for cause in _CAUSES if cause in self.names)
        return AudioVerdict(
            "altered", causes, Sizes(evidence=evidence, **self.sizes), note, similarity
        )
