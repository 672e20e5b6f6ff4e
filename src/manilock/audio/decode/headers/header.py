"""What a file says about itself."""

from typing import NamedTuple

TRUNCATED = "file is cut short"


class Header(NamedTuple):
    """What a file's header declares, and what that means for decoding it."""

    container: str | None = None
    codec: str | None = None
    """Set only where the decoders would name it differently."""
    frames: int | None = None
    slack_frames: int = 0
    """How far an intact file's decoded length may lie from `frames`."""
    md5: bytes | None = None
    """FLAC's checksum of the samples, which are `bits` wide."""
    bits: int = 0
    rate: int = 0
    channels: int = 0
    """`rate` and `channels` are set only for a decoder that does not report them."""
    wide_samples_at: int | None = None
    """Where a WAV's samples start, if they are 5 to 7 bytes wide."""
    audio_end: int | None = None
    """Where to stop reading, if a tag or padding follows that would mislead the decoder."""
    damage: str | None = None
    """What is wrong with the container, even if a decoder accepts it."""
    needs_ffmpeg: bool = False
    """libsndfile would open the file, but cannot be relied on to read it."""

    def rules_out(self, frames: int) -> bool:
        """Return whether a decoded length of `frames` contradicts the declared one."""
        return self.frames is not None and abs(frames - self.frames) > self.slack_frames
