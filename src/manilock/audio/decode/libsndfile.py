"""Decoding with libsndfile, through soundfile."""

from collections.abc import Iterator
from contextlib import contextmanager

import soundfile

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import Header
from manilock.audio.decode.stream import AudioFormat, DecodeError, RawBlock, Stream, read_blocks

DECODER = f"libsndfile {soundfile.__libsndfile_version__}"
_NATIVE_TYPES = {"PCM_16": "int16", "PCM_24": "int32", "PCM_32": "int32", "FLOAT": "float32"}


class ForwardReader(soundfile.SoundFile):  # type: ignore[misc]
    """A sound file that is read from start to end, with no seeking."""

    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which is slow and fails on a FLAC from a pipe.
        return False


@contextmanager
def open_stream(content: ByteRange, header: Header) -> Iterator[Stream]:
    """Open the audio. Raise `DecodeError` if libsndfile cannot read it."""
    try:
        with ForwardReader(content, "r") as file:
            encoding = f"{header.container or file.format}/{header.codec or file.subtype}"
            yield Stream(
                AudioFormat(file.samplerate, file.channels, encoding, DECODER),
                _blocks(file, header),
            )
    except soundfile.LibsndfileError as error:
        reason = error.error_string.removeprefix("Error : ").rstrip(".")
        raise DecodeError(f"cannot decode: {reason}") from None


def _blocks(file: ForwardReader, header: Header) -> Iterator[RawBlock]:
    # FLAC's MD5 is over integers. Float64 is exact for every format, though slower.
    if header.md5:
        dtype = "int16" if header.bits <= 16 else "int32"
    else:
        dtype = "float64" if file.format == "FLAC" else _NATIVE_TYPES.get(file.subtype, "float64")
    # Asking for more than the declared length makes the FLAC decoder trip over a trailing tag.
    return read_blocks(
        lambda block: file.buffer_read_into(block, dtype), file.frames, file.channels, dtype
    )
