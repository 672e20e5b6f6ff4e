"""The steps of a transform: their settings, and the bounds on them.

What a step does with given settings is part of the lock's format, and never changes. A lock states
every setting, so a default here only decides what a new pin gets.
"""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, get_args

from msgspec import Meta

from manilock.model.base import Value

MIN_RATE, MAX_RATE, MAX_LENGTH = 1_000, 384_000, 2**26

Rate = Annotated[int, Meta(ge=MIN_RATE, le=MAX_RATE)]
Length = Annotated[int, Meta(ge=1, le=MAX_LENGTH)]
Window = Annotated[int, Meta(ge=16, le=2**14)]
Decibels = Annotated[float, Meta(ge=-120, le=120)]
Hertz = Annotated[float, Meta(ge=0, le=192_000)]
#: The most usual come first, since searches try them in this order.
ResampleMethod = Literal[
    "soxr_hq",
    "kaiser_best",
    "ffmpeg",
    "torchaudio",
    "polyphase",
    "sox",
    "ffmpeg_s16",
    "kaiser_fast",
    "fft",
    "soxr_vhq",
    "torchaudio_kaiser",
    "soxr_mq",
    "soxr_lq",
    "soxr_qq",
]

_MP3_KBPS = {
    (8_000, 11_025, 12_000): (8, 16, 24, 32, 40, 48, 56, 64),
    (16_000, 22_050, 24_000): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (32_000, 44_100, 48_000): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
}
_MPEG_RATES = tuple(rate for rates in _MP3_KBPS for rate in rates)
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)


class BaseStep(Value, frozen=True, omit_defaults=False, tag_field="step"):
    """The base of every step. Its tag is the step's name in a chain."""

    #: How far a probe's sums may differ. It is None for steps that only copy samples, which have no
    #: probe.
    tolerance: ClassVar[float | None] = 2e-6

    @classmethod
    def name(cls) -> str:
        return str(cls.__struct_config__.tag)

    @property
    def libraries(self) -> tuple[str, ...]:
        """The libraries that compute this step."""
        return ("numpy",)

    def __str__(self) -> str:
        """Return the step as it is written in an inline chain."""
        words = (f"{key}={self.setting_text(key)}" for key in self.__struct_fields__)
        return ":".join([self.name(), *words])

    def setting_text(self, key: str) -> str:
        """Return a setting's value as it is written in an inline chain."""
        return str(getattr(self, key)).lower().removesuffix(".0")


class Mono(BaseStep, frozen=True, tag="mono"):
    """Take the mean of the channels."""


class Channel(BaseStep, frozen=True, tag="channel"):
    """Keep one channel, counted from 0."""

    tolerance = None
    index: Annotated[int, Meta(ge=0, le=1023)] = 0


class Resample(BaseStep, frozen=True, tag="resample"):
    """Change the rate, as `librosa.resample` does with this `res_type`, or as the named program."""

    rate: Rate
    method: ResampleMethod = "soxr_hq"

    @property
    def libraries(self) -> tuple[str, ...]:
        match self.method.partition("_")[0]:
            case "soxr" | "sox":
                return "soxr", "libsoxr"
            case "kaiser":
                return "resampy", "numpy"
            case "ffmpeg":
                return "av", "ffmpeg"
            case "torchaudio":
                return ("numpy",)
            case _:
                return "scipy", "numpy"


class AssumeRate(BaseStep, frozen=True, tag="assume_rate"):
    """Treat the samples as being at this rate, as a loader that ignores the file's rate does."""

    tolerance = None
    rate: Rate


class Crop(BaseStep, frozen=True, tag="crop"):
    """Keep at most `length` samples, from `start`."""

    tolerance = None
    length: Length
    start: Annotated[int, Meta(ge=0, le=2**28)] = 0


class CropCenter(BaseStep, frozen=True, tag="crop_center"):
    """Keep the middle `length` samples of a longer clip. An odd sample is cut from the end."""

    tolerance = None
    length: Length


class CropLast(BaseStep, frozen=True, tag="crop_last"):
    """Keep the last `length` samples of a longer clip."""

    tolerance = None
    length: Length


class Repeat(BaseStep, frozen=True, tag="repeat"):
    """Repeat a shorter clip end to end, up to `length` samples."""

    tolerance = None
    length: Length


class Pad(BaseStep, frozen=True, tag="pad"):
    """Add zeros after a shorter clip, up to `length` samples."""

    tolerance = None
    length: Length


class Trim(BaseStep, frozen=True, tag="trim"):
    """Cut silence from both ends, as `librosa.effects.trim` does."""

    top_db: Annotated[float, Meta(gt=0, le=120)] = 60.0
    frame_length: Window = 2048
    hop_length: Window = 512


class Gain(BaseStep, frozen=True, tag="gain"):
    """Scale by `db` decibels, without clipping."""

    db: Decibels


class Normalize(BaseStep, frozen=True, tag="normalize"):
    """Scale so that the peak or RMS level is `db` decibels from full scale."""

    level: Literal["peak", "rms"] = "peak"
    db: Decibels = 0.0


class Preemphasis(BaseStep, frozen=True, tag="preemphasis"):
    """Subtract from each sample the one before it, multiplied by `coefficient`."""

    coefficient: Annotated[float, Meta(gt=0, le=1)] = 0.97
    #: The first sample is kept, or treated as `librosa.effects.preemphasis` treats it.
    first: Literal["keep", "librosa"] = "keep"


class Requantize(BaseStep, frozen=True, tag="requantize"):
    """Round to `bits` bits, ties to even, and clip. There is no dither."""

    bits: Annotated[int, Meta(ge=2, le=24)] = 16


class Truncate(BaseStep, frozen=True, tag="truncate"):
    """Multiply by `scale` and drop the fraction, which leaves 16-bit samples."""

    scale: Annotated[int, Meta(ge=32_767, le=32_768)] = 32_768
    #: NumPy's `astype` rounds towards zero. libsndfile rounds down when it writes a WAV file.
    towards: Literal["zero", "down"] = "zero"
    #: `astype` wraps a value that does not fit, unless the program clips it first. One that clips
    #: to 1 and then scales by 32,768 still wraps its peaks.
    overflow: Literal["clip", "wrap", "wrap_peaks"] = "clip"


class Codec(BaseStep, frozen=True, tag="codec"):
    """Encode and decode again, keeping the rate, the length and the timing."""

    # An encoder's choices can depend on the last bit of a sum, and each changes many samples.
    tolerance = 1e-3
    format: Literal["mp3", "aac", "opus"]
    kbps: Annotated[int, Meta(ge=6, le=320)] = 64

    @property
    def libraries(self) -> tuple[str, ...]:
        return "av", "ffmpeg", "libsndfile"

    def unsupported_reason(self, rate: int, channels: int) -> str | None:
        """Say why such audio cannot be encoded. An encoder would silently pick another bit rate."""
        rates = _OPUS_RATES if self.format == "opus" else _MPEG_RATES
        if rate not in rates:
            return f"{self.format} takes rates of {', '.join(map(str, rates))} Hz, not {rate}"
        if channels > 2:
            return f"{self.format} takes one or two channels, not {channels}"
        if self.format == "mp3":
            allowed = next(kbps for rates, kbps in _MP3_KBPS.items() if rate in rates)
            listed = f"mp3 at {rate} Hz takes {', '.join(map(str, allowed))} kbps"
            return None if self.kbps in allowed else listed
        limit = channels * (256 if self.format == "opus" else 6 * rate // 1000)
        return (
            f"{self.format} at {rate} Hz takes at most {limit} kbps" if self.kbps > limit else None
        )


class G711(BaseStep, frozen=True, tag="g711"):
    """Compand to a telephone line's 8 bits and expand again."""

    law: Literal["ulaw", "alaw"] = "ulaw"

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("libsndfile",)


class Mel(BaseStep, frozen=True, tag="mel", kw_only=True):
    """Make a mel spectrogram, as `librosa.feature.melspectrogram` does."""

    tolerance = 1e-4
    n_mels: Annotated[int, Meta(ge=1, le=1024)] = 128
    n_fft: Window = 2048
    hop_length: Window = 512
    win_length: Window
    fmin: Hertz = 0.0
    fmax: Hertz
    window: Literal["hann", "hamming", "blackman", "boxcar"] = "hann"
    center: bool = True
    pad_mode: Literal["constant", "reflect"] = "constant"
    power: Annotated[int, Meta(ge=1, le=2)] = 2
    htk: bool = False
    norm: Literal["slaney", "none"] = "slaney"
    #: `db` and `log` raise each value to at least `floor` first.
    scale: Literal["linear", "db", "log"] = "linear"
    floor: Annotated[float, Meta(ge=1e-30, le=1)] = 1e-10

    def __post_init__(self) -> None:
        if self.win_length > self.n_fft:
            raise ValueError("`win_length` is above `n_fft`")
        if self.fmin + 1 > self.fmax:
            raise ValueError("`fmin` is not below `fmax`")

    @property
    def libraries(self) -> tuple[str, ...]:
        return "librosa", "scipy", "numpy"


Step = (
    Mono
    | Channel
    | Resample
    | AssumeRate
    | Crop
    | CropCenter
    | CropLast
    | Repeat
    | Pad
    | Trim
    | Gain
    | Normalize
    | Preemphasis
    | Requantize
    | Truncate
    | Codec
    | G711
    | Mel
)
STEPS: dict[str, type[Step]] = {kind.name(): kind for kind in get_args(Step)}


def rate_after(steps: Sequence[Step]) -> int | None:
    """Return the rate that these steps leave every clip at, or None if each keeps its own."""
    return next((s.rate for s in reversed(steps) if isinstance(s, Resample | AssumeRate)), None)
