"""Reading what a file's header declares, so that a decoder's result can be checked against it."""

import struct
from collections.abc import Callable

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import flac, mpeg, ogg, pcm, video
from manilock.audio.decode.headers.header import TRUNCATED, Header

__all__ = ["TRUNCATED", "Header", "flac", "mpeg", "read_header"]

_READERS: dict[bytes, Callable[[ByteRange], Header]] = {
    b"fLaC": flac.read,
    b"OggS": ogg.read,
    b"RIFF": pcm.read_wav,
    b"RIFX": pcm.read_wav,
    b"RF64": pcm.read_wav,
    b"riff": pcm.read_w64,
    b"FORM": pcm.read_aiff,
    b"caff": pcm.read_caf,
    b".snd": pcm.read_au,
    b"NIST": pcm.read_nist,
    b"\x1a\x45\xdf\xa3": video.read_matroska,
}


def read_header(content: ByteRange) -> tuple[ByteRange, Header]:
    """Return the content without the tags that would mislead a decoder, and its header."""
    while len(start := content.at(0, 10)) == 10 and start.startswith(b"ID3"):
        content = content.part(_id3v2_end(content), content.size)
    try:
        header = _reader_for(start)(content)
    except struct.error:
        return content, Header(damage=TRUNCATED, needs_ffmpeg=True)
    if header.audio_end is not None:
        content = content.part(0, header.audio_end)
    return content, header


def _reader_for(start: bytes) -> Callable[[ByteRange], Header]:
    if start[4:8] == b"ftyp":
        return video.read_mp4
    return _READERS.get(start[:4], mpeg.read)


def _id3v2_end(content: ByteRange) -> int:
    tag = content.at(0, 10)
    body = sum((byte & 0x7F) << shift for byte, shift in zip(tag[6:], (21, 14, 7, 0), strict=True))
    has_footer = tag[5] & 0x10
    end = body + (20 if has_footer else 10)
    # Some taggers leave their padding out of the size. An MP4 starts with zeros of its own.
    following = content.at(end, mpeg.MAX_PADDING)
    unpadded = following.lstrip(b"\0")
    return end + len(following) - len(unpadded) if unpadded.startswith(b"\xff") else end
