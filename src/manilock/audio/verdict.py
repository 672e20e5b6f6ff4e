"""The result of comparing two clips, and the causes that their formats and lengths show."""

from typing import Any, Literal, NamedTuple, get_args

import msgspec

from manilock.results.diff import Cause, Sizes

_BITS = {"PCM_U8": 8, "PCM_S8": 8, "DPCM_8": 8, "DPCM_16": 16, "FLOAT": 32, "DOUBLE": 64}
_LOSSLESS = ("PCM_", "ALAC", "DWVW", "FLAC", "APE", "WAVPACK", "SHORTEN", "TTA")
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
        self, a: ClipFormat, b: ClipFormat, offset_seconds: float, via_rate: int | None = None
    ) -> None:
        """Start with the causes that the two formats show.

        `offset_seconds` is how much later the sound comes in B. `via_rate` is a lower rate that the
        audio has passed through, if any.
        """
        self.names: set[Cause] = set()
        self.sizes: dict[str, Any] = {}
        if a.rate != b.rate:
            self.add("resampled", rate=(a.rate, b.rate))
        if a.channels != b.channels:
            self.add("channels", channels=(a.channels, b.channels))
        # A resampler rounds the length to a whole sample of its own rate.
        rates = {a.rate, b.rate, via_rate or a.rate}
        rounding = 1.5 * a.rate / min(rates) if len(rates) > 1 else 0
        start = round(offset_seconds * a.rate)
        start = start if abs(start) > rounding / 2 else 0
        end = round((b.seconds - a.seconds) * a.rate) - start
        for name, samples in (("start", start), ("end", end if abs(end) > rounding else 0)):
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
