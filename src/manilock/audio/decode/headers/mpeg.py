"""MPEG audio, whose length is declared only if its first frame is a Xing or Info header."""

import struct

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers.header import TRUNCATED, Header

_HAS_FRAMES, _HAS_BYTES, _HAS_SEEK_TABLE, _HAS_QUALITY = 1, 2, 4, 8
_GAPLESS_ENCODERS = (b"LAME", b"Lavf", b"Lavc")
_DECODER_DELAY = 529
MAX_PADDING = 2**16
_MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_RATES = (44_100, 48_000, 32_000, 0)

# libsndfile stops at a guessed length if there is no Xing header, and its MPEG decoder prints
# warnings that only redirecting the whole process's standard error could silence.
_UNDECLARED = Header(needs_ffmpeg=True)


def read(content: ByteRange, *, recount: bool = False) -> Header:
    """Return an MP3's header, or an empty one if the content does not start with an MPEG frame.

    With `recount`, the length comes from counting the frames, if they fill the declared size.
    """
    frame = content.at(0, 192)
    if frame[:2] < b"\xff\xe0":
        return Header()
    if len(frame) < 4:
        return _UNDECLARED
    is_mpeg1, is_mono = frame[1] & 0x18 == 0x18, frame[3] >> 6 == 3
    side_information = ((17, 9), (32, 17))[is_mpeg1][is_mono]
    xing = frame[4 + side_information :]
    if xing[:4] not in (b"Xing", b"Info"):
        return _UNDECLARED

    flags, mpeg_frames, size = struct.unpack_from(">4xIII", xing)
    if not flags & _HAS_FRAMES or not mpeg_frames:
        return _UNDECLARED
    slack = _DECODER_DELAY  # It comes out of the audio when the padding is too short to cover it.
    counted = _count_frames(content, size) if recount and flags & _HAS_BYTES else None
    frames = (counted or mpeg_frames) * (1152 if is_mpeg1 else 576)
    field_sizes = {_HAS_FRAMES: 4, _HAS_BYTES: 4, _HAS_SEEK_TABLE: 100, _HAS_QUALITY: 4}
    encoder_tag = xing[8 + sum(length for flag, length in field_sizes.items() if flags & flag) :]
    if encoder_tag.startswith(_GAPLESS_ENCODERS):
        delay, padding = divmod(int.from_bytes(encoder_tag[21:24]), 2**12)
        frames = max(frames - delay - padding, 0)
        if counted and counted != mpeg_frames:
            slack = max(slack, padding)  # The decoder looks for the padding in the wrong place.
    # FFmpeg takes a file much larger than declared for several joined, and keeps their padding.
    has_size = bool(flags & _HAS_BYTES and size)
    ends_at_size = has_size and is_padding_or_tag(content.at(size, MAX_PADDING))
    return Header(
        frames=frames,
        slack_frames=slack,
        audio_end=min(size, content.size) if ends_at_size else None,
        damage=TRUNCATED if has_size and size > content.size else None,
        needs_ffmpeg=True,
    )


def has_length(content: ByteRange, frames: int) -> bool:
    """Return whether `content` is an MP3 of its declared size, whose frames give this length."""
    header = read(content, recount=True)
    return header.frames is not None and not header.rules_out(frames)


def is_padding_or_tag(data: bytes) -> bool:
    """Return whether `data` is only zeros, or starts with a tag after any zeros."""
    rest = data.lstrip(b"\0")
    return not rest or rest.startswith((b"TAG", b"APETAGEX", b"LYRICSBEGIN"))


def is_cut_frame(packet: bytes) -> bool:
    """Return whether `packet` is a Layer III frame with fewer bytes than its bit rate needs."""
    return len(packet) < _frame_size(packet)


def _count_frames(content: ByteRange, size: int) -> int | None:
    """Count the frames after the Xing header's own, unless their chain breaks before `size`."""
    frames = offset = 0
    while offset < size and (length := _frame_size(content.at(offset, 4))):
        frames, offset = frames + 1, offset + length
    return frames - 1 if offset == size <= content.size and frames else None


def _frame_size(packet: bytes) -> int:
    """Return the bytes that a Layer III frame's bit rate calls for, or 0 for anything else."""
    if len(packet) < 4 or packet[0] != 0xFF or packet[1] & 0xE6 != 0xE2:
        return 0
    version = packet[1] >> 3 & 3
    is_mpeg1 = version == 3
    kilobits = (_MPEG1_KILOBITS if is_mpeg1 else _MPEG2_KILOBITS)[packet[2] >> 4]
    rate = _MPEG1_RATES[packet[2] >> 2 & 3] // (4, 4, 2, 1)[version]
    padding = packet[2] >> 1 & 1
    return rate and kilobits and (144_000 if is_mpeg1 else 72_000) * kilobits // rate + padding
