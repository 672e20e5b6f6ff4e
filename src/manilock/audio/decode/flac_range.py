"""Recognising a FLAC file that is intact, but codes a sample that its bit depth cannot hold.

Much of ASVspoof 2021 DF holds +32,768 in 16 bits. libFLAC refuses such a frame, older versions give
a float beyond full scale, and FFmpeg wraps the sample round to the other end of the range. No
decoder reports the cause, so it is inferred: libFLAC refuses frames that are all present and valid.
"""

import numpy as np
import soundfile

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import flac
from manilock.audio.decode.libsndfile import ForwardReader
from manilock.audio.decode.stream import RawBlock, read_blocks

# A seek takes about a quarter as long as decoding a clip of four seconds.
_MAX_SEEKS = 4


class WrapWatcher:
    """Notes where decoded integers may have been wrapped, so that libFLAC need not read them all.

    A wrapped +32,768 is the lowest value. A crest that goes further makes a step across most of
    the range, which even loud speech does not.
    """

    def __init__(self) -> None:
        self._frames, self._has_step = 0, False
        self._lowest_at: list[int] = []

    def update(self, block: RawBlock) -> None:
        half_range, low = 1 << (8 * block.itemsize - 1), int(block.min())
        if low == -half_range and len(self._lowest_at) <= _MAX_SEEKS:
            frames = np.flatnonzero(block == low)[: _MAX_SEEKS + 1] // block.shape[1]
            self._lowest_at += (self._frames + frames).tolist()
        if int(block.max()) - low >= (step := half_range * 3 // 2):
            steps = np.diff(block >> 1, axis=0)  # Halves, so that a step does not overflow.
            self._has_step |= max(int(steps.max()), -int(steps.min())) >= step // 2
        self._frames += len(block)

    def is_suspect(self, content: ByteRange) -> bool:
        """Return whether the file is worth giving to libFLAC as a whole."""
        if self._has_step or len(self._lowest_at) > _MAX_SEEKS:
            return True
        if not self._lowest_at:
            return False
        content.seek(0)
        try:
            with soundfile.SoundFile(content) as file:
                for frame in self._lowest_at:
                    file.seek(frame)
                    if file.read(1).max(initial=0) >= 1:
                        return True
        except soundfile.LibsndfileError:
            return True
        return False


def libflac_disagrees(content: ByteRange) -> bool:
    """Return whether libFLAC opens the file, and then refuses a frame or leaves the range."""
    content.seek(0)
    try:
        file = ForwardReader(content, "r")
    except soundfile.LibsndfileError:
        return False
    with file:
        blocks = read_blocks(
            lambda block: file.buffer_read_into(block, "float64"),
            file.frames,
            file.channels,
            "float64",
        )
        try:
            return any(block.max() >= 1 or block.min() < -1 for block in blocks)
        except soundfile.LibsndfileError:
            return True


def has_intact_frames(content: ByteRange) -> bool:
    """Return whether the frames are numbered in order, pass their CRCs, and fill the file."""
    from fastcrc import crc16

    from manilock.audio.decode import ffmpeg

    offset, expected = flac.frames_offset(content), 0
    for frame, samples in ffmpeg.flac_frames(content):
        offset += len(frame)
        if offset == content.size and crc16.umts(frame):
            frame = flac.without_tag(frame)  # A tag at the file's end comes with the last frame.
        number, counts_samples = flac.frame_number(frame)
        # Zeros between two frames come with the first, and leave its CRC valid.
        if crc16.umts(frame) or frame.endswith(bytes(3)) or number != expected:
            return False
        expected += samples if counts_samples else 1
    return offset == content.size
