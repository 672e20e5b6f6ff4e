"""Decoding bytes whose SHA-256 is the pinned one, using the manifest's columns to skip checks."""

import io
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import soundfile

from manilock.audio.decode import MAX_SAMPLES_IN_MEMORY, DecodeError, decode, fast_flac, libsndfile
from manilock.audio.decode.stream import to_float
from manilock.transforms.sound import Sound

_LOSSLESS_DTYPES = {
    f"{container}/{subtype}": "int16" if subtype == "PCM_16" else "float32"
    for container in ("WAV", "FLAC")
    for subtype in ("PCM_16", "PCM_24", "PCM_32", "FLOAT")
}


class PinnedAudio(NamedTuple):
    """A clip's columns in the manifest. All are None for a pin that was made without decoding."""

    rate: int | None = None
    channels: int | None = None
    frames: int | None = None
    encoding: str | None = None
    decoder: str | None = None
    decode_error: str | None = None


def decode_pinned(content: bytes, pinned: PinnedAudio, max_frames: int | None) -> Sound:
    """Return at least the first `max_frames` of a clip, or all of it if that is None.

    Nothing seeks, since MP3 decoders do not land on the exact frame.
    """
    if sound := decode_unchecked(content, pinned, max_frames):
        return sound
    try:
        samples, rate, _ = decode(content)
    except DecodeError as error:
        raise DecodeError(_explain_error(str(error), pinned)) from None
    actual = rate, samples.shape[1], len(samples)
    if pinned.decoder and not pinned.decode_error and actual != pinned[:3]:
        shapes = f"rate, channels and frames are {actual}, and were {pinned[:3]}"
        raise DecodeError(_explain_error(shapes, pinned))
    with np.errstate(over="ignore", invalid="ignore"):
        return Sound(samples.astype(np.float32), rate)


def decode_unchecked(content: bytes, pinned: PinnedAudio, max_frames: int | None) -> Sound | None:
    """Decode without the checks that these bytes passed with this same decoder when pinned.

    Return None if that is not possible.
    """
    rate, channels, frames, encoding, decoder, error = pinned
    dtype = _LOSSLESS_DTYPES.get(encoding or "")
    if not (dtype and rate and channels and frames) or error:
        return None
    wanted = min(frames, max_frames or frames)
    if min(wanted, channels) < 0 or wanted * channels > MAX_SAMPLES_IN_MEMORY:
        return None
    if decoder and decoder == fast_flac.DECODER:
        return _decode_with_miniaudio(content, rate, channels, wanted, wide=dtype != "int16")
    if decoder != libsndfile.DECODER:
        return None
    samples = np.empty((wanted, channels), dtype)
    try:
        with libsndfile.ForwardReader(io.BytesIO(content)) as file:
            same = (file.samplerate, file.channels, file.frames) == (rate, channels, frames)
            if not same or file.buffer_read_into(samples, dtype) != wanted:
                return None
    except soundfile.LibsndfileError:
        return None
    return Sound(to_float(samples, np.float32), rate)


def _decode_with_miniaudio(
    content: bytes, rate: int, channels: int, frames: int, wide: bool
) -> Sound | None:
    samples = np.empty((frames, channels), np.int32 if wide else np.int16)
    with (
        suppress(DecodeError),
        fast_flac.open_reader(content, wide) as (actual_channels, read_into),
    ):
        if actual_channels == channels and read_into(samples) == frames:
            return Sound(to_float(samples, np.float32), rate)
    return None


def _explain_error(error: str, pinned: PinnedAudio) -> str:
    if error.startswith("longer than the limit"):
        return f"it is {error} that can be held in memory. Leave it out with --exclude-ids."
    if pinned.decode_error or not pinned.decoder:
        when = "did not decode when it was pinned either" if pinned.decode_error else "is unchanged"
        return f"it does not decode ({error}), and {when}. Leave it out with --exclude-ids."
    return (
        f"its bytes are unchanged, but the decoder differs ({error}). {pinned.decoder} read it "
        f"when it was pinned, and this is {_current_decoder(pinned.decoder)}. Install the decoder "
        "that it was pinned with."
    )


def _current_decoder(pinned_decoder: str) -> str:
    """Return the name and version of the decoder that now takes the place of the pinned one."""
    if pinned_decoder.startswith("FFmpeg"):
        from manilock.audio.decode import ffmpeg

        return ffmpeg.DECODER
    if pinned_decoder.startswith("miniaudio") and fast_flac.DECODER:
        return fast_flac.DECODER
    return libsndfile.DECODER
