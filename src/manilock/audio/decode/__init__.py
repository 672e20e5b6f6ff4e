"""Decoding audio block by block, and checking the result against the file's header.

Every decoder silently skips some kinds of damage. So audio counts as intact only if its container
is valid, and its length and checksum match the header's. flac_range.py has the one exception.
"""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import BinaryIO, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from manilock.audio.decode import fast_flac, flac_range, libsndfile, wide_pcm
from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import Header, mpeg, read_header
from manilock.audio.decode.stream import (
    AudioFormat,
    DecodeError,
    RawBlock,
    Samples,
    Stream,
    to_float,
)

__all__ = ["Consumer", "DecodeError", "DecodeResult", "DecodedAudio", "decode", "decode_blocks"]

# Both count frames times channels. A few kilobytes of FLAC can stand for days of silence.
MAX_SAMPLES = 2**32
MAX_SAMPLES_IN_MEMORY = 2**28

_MD5_MISMATCH = "samples do not match the header's MD5"

_OpenStream = Callable[[ByteRange, Header], AbstractContextManager[Stream]]


class Consumer(Protocol):
    """Receives a clip's samples as they are decoded."""

    def update(self, block: RawBlock, /) -> None:
        """Take the next frames. Blocks vary in length, are never empty, and may be kept.

        They are in the decoder's own type: `to_float` turns them into floats.
        """


C = TypeVar("C", bound=Consumer)


@dataclass(slots=True)
class DecodeResult(Generic[C]):
    """How decoding went. `format` and `consumer` are None if no decoder could open the file."""

    declared_frames: int | None
    format: AudioFormat | None = None
    consumer: C | None = None
    frames: int = 0
    error: str | None = None
    #: Whether it is a FLAC file with a sample out of range, which was wrapped as FFmpeg does.
    readers_disagree: bool = False
    wraps: flac_range.WrapWatcher = field(default_factory=flac_range.WrapWatcher)


class DecodedAudio(NamedTuple):
    samples: Samples
    rate: int
    encoding: str


def decode(content: bytes | BinaryIO, max_samples: int = MAX_SAMPLES_IN_MEMORY) -> DecodedAudio:
    """Return all of the audio, or raise `DecodeError` if it is damaged, too long or not audio."""
    decoded = decode_blocks(content, _Collector, max_samples)
    if decoded.error or decoded.format is None or decoded.consumer is None:
        raise DecodeError(decoded.error)
    samples = np.concatenate(decoded.consumer.blocks)
    return DecodedAudio(samples, decoded.format.rate, decoded.format.encoding)


def decode_blocks(
    content: bytes | BinaryIO,
    new_consumer: Callable[[int, int], C],
    max_samples: int = MAX_SAMPLES,
) -> DecodeResult[C]:
    """Feed the audio to `new_consumer(rate, channels)`, in memory that does not grow with length.

    If a second decoder has to start again, it gets a new consumer. The result holds the one to use.
    """
    audio, header = read_header(ByteRange(content))

    def attempt(open_stream: _OpenStream) -> DecodeResult[C]:
        decoded: DecodeResult[C] = DecodeResult(header.frames)
        audio.seek(0)
        try:
            # Float files may hold signalling NaNs, which NumPy would warn of.
            with open_stream(audio, header) as stream, np.errstate(invalid="ignore"):
                _feed_consumer(stream, audio, header, new_consumer, max_samples, decoded)
        except DecodeError as error:
            decoded.error = str(error)
        audio.raise_read_failure()
        decoded.error = header.damage or decoded.error
        return decoded

    decoded = _try_decoders(audio, header, attempt)
    if header.container == "FLAC":
        decoded = _allow_out_of_range(decoded, audio, header, attempt)
        audio.raise_read_failure()
    return decoded


def _try_decoders(
    audio: ByteRange, header: Header, attempt: Callable[[_OpenStream], DecodeResult[C]]
) -> DecodeResult[C]:
    if header.needs_ffmpeg:
        return attempt(_open_with_ffmpeg)
    if header.wide_samples_at:
        return attempt(wide_pcm.open_stream)
    if fast_flac.can_decode(audio, header) and not (fast := attempt(fast_flac.open_stream)).error:
        return fast
    first = attempt(libsndfile.open_stream)
    # FFmpeg conceals errors, so it may overrule a failed decode only where a checksum can prove it.
    if first.error is None or (first.format is not None and header.md5 is None):
        return first
    second = attempt(_open_with_ffmpeg)
    return first if second.format is None and first.format is not None else second


def _allow_out_of_range(
    decoded: DecodeResult[C],
    audio: ByteRange,
    header: Header,
    attempt: Callable[[_OpenStream], DecodeResult[C]],
) -> DecodeResult[C]:
    """Accept and mark a FLAC file whose only fault is a sample out of range."""
    if decoded.format is None:
        return decoded
    if decoded.format.decoder == fast_flac.DECODER:
        # The MD5 matches. A second decoder is asked only on suspicion, as it doubles the time.
        suspect = decoded.wraps.is_suspect(audio)
        decoded.readers_disagree = suspect and flac_range.libflac_disagrees(audio)
        return decoded
    by_libflac = decoded.format.decoder == libsndfile.DECODER
    # An encoder that overflows may also compute its MD5 from other samples than it writes.
    suspect = decoded.error is not None if by_libflac else decoded.error in (None, _MD5_MISMATCH)
    if not (suspect and flac_range.libflac_disagrees(audio)):
        return decoded
    if not flac_range.has_intact_frames(audio):
        if not header.md5:  # Nothing else would show that FFmpeg has passed over damage.
            decoded.error = decoded.error or "a frame is damaged or out of place"
        return decoded
    wrapped = attempt(_open_with_ffmpeg) if by_libflac else decoded
    if wrapped.error not in (None, _MD5_MISMATCH):
        return decoded
    wrapped.error, wrapped.readers_disagree = None, True
    return wrapped


def _open_with_ffmpeg(content: ByteRange, header: Header) -> AbstractContextManager[Stream]:
    from manilock.audio.decode import ffmpeg

    return ffmpeg.open_stream(content, header)


def _feed_consumer(
    stream: Stream,
    audio: ByteRange,
    header: Header,
    new_consumer: Callable[[int, int], C],
    max_samples: int,
    decoded: DecodeResult[C],
) -> None:
    """Feed a consumer, keep `decoded` up to date, and raise `DecodeError` at the first error."""
    decoded.format = stream.format
    decoded.consumer = new_consumer(stream.format.rate, stream.format.channels)
    _check_limit((header.frames or 0) * stream.format.channels, max_samples)
    md5 = hashlib.md5(usedforsecurity=False)
    for block in stream.blocks:
        _check_limit((decoded.frames + len(block)) * stream.format.channels, max_samples)
        decoded.frames += len(block)
        if header.md5:
            md5.update(_flac_md5_input(block, header.bits).data)
            decoded.wraps.update(block)
        decoded.consumer.update(block)
    # Some encoders miscount the frames of an intact MP3.
    if header.rules_out(decoded.frames) and not mpeg.has_length(audio, decoded.frames):
        raise DecodeError(f"decoded {decoded.frames:,} frames, header declares {header.frames:,}")
    if header.md5 and md5.digest() != header.md5:
        raise DecodeError(_MD5_MISMATCH)


def _check_limit(samples: int, max_samples: int) -> None:
    if samples > max_samples:
        raise DecodeError(f"longer than the limit of {max_samples:,} samples")


def _flac_md5_input(block: RawBlock, bits: int) -> RawBlock:
    """Return the integers right-aligned and little-endian, in the fewest bytes that hold them."""
    if spare_bits := 8 * block.itemsize - bits:
        block = block >> spare_bits
    block = np.ascontiguousarray(block, dtype=f"<i{block.itemsize}")
    width = (bits + 7) // 8
    if width == block.itemsize:
        return block
    return np.ascontiguousarray(block.view(np.uint8).reshape(-1, block.itemsize)[:, :width])


class _Collector:
    def __init__(self, rate: int, channels: int) -> None:
        self.blocks: list[Samples] = [np.empty((0, channels))]

    def update(self, block: RawBlock) -> None:
        self.blocks.append(to_float(block, np.float64))
