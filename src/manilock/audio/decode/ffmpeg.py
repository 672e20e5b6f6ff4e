"""Decoding with FFmpeg, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain

import av
import numpy as np
from av.container import InputContainer

from manilock.audio.decode.content import ByteRange
from manilock.audio.decode.headers import TRUNCATED, Header, flac, mpeg
from manilock.audio.decode.stream import BLOCK_SAMPLES, AudioFormat, DecodeError, RawBlock, Stream

DECODER = f"FFmpeg {av.ffmpeg_version_info}"

# Playlists are left out, since they would have FFmpeg open other files and addresses.
_DEMUXERS = "aac,aiff,amr,ape,asf,au,caf,flac,matroska,mov,mp3,nistsphere,ogg,shn,w64,wav,wv"

# libsndfile's names, where FFmpeg's differ by more than case.
_CONTAINERS = {"nistsphere": "NIST", "mov": "MP4"}
_CODECS = {
    "mp1": "MPEG_LAYER_I",
    "mp2": "MPEG_LAYER_II",
    "mp3": "MPEG_LAYER_III",
    "pcm_alaw": "ALAW",
    "pcm_mulaw": "ULAW",
    "adpcm_ima_wav": "IMA_ADPCM",
    "adpcm_ms": "MS_ADPCM",
    "gsm_ms": "GSM610",
    **{f"pcm_s{bits}{end}": f"PCM_{bits}" for bits in (16, 24, 32, 64) for end in ("le", "be")},
    **{f"pcm_f32{end}": "FLOAT" for end in ("le", "be")},
    **{f"pcm_f64{end}": "DOUBLE" for end in ("le", "be")},
}
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


@contextmanager
def open_stream(content: ByteRange, header: Header) -> Iterator[Stream]:
    """Open the first audio stream. Raise `DecodeError` if FFmpeg cannot read it."""
    # Older versions of FFmpeg reject a FLAC's last frame if a tag follows it.
    end = flac.tag_offset(content) if header.container == "FLAC" else None
    try:
        container = _open(content.part(0, end) if end else content)
    except av.FFmpegError:
        raise DecodeError(
            f"unreadable {header.container}" if header.container else "not a known audio format"
        ) from None
    try:
        with container:
            yield _first_audio_stream(container, header)
    except av.FFmpegError as error:
        # The system words its own error numbers differently from one machine to the next.
        reason = "invalid data" if isinstance(error, av.InvalidDataError) else type(error).__name__
        raise DecodeError(f"cannot decode: {reason}") from None


def flac_frames(content: ByteRange) -> Iterator[tuple[bytes, int]]:
    """Yield each frame of a FLAC file and its length in samples, and stop at any error."""
    content.seek(0)
    with suppress(av.FFmpegError), _open(content) as container:
        for packet in container.demux(container.streams.audio[:1]):
            if packet.size:
                yield bytes(packet), packet.duration or 0


def _open(content: ByteRange) -> InputContainer:
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
    return av.open(content, "r", container_options=options, metadata_errors="ignore")


def _first_audio_stream(container: InputContainer, header: Header) -> Stream:
    if not container.streams.audio:
        raise DecodeError("no audio stream")
    stream = container.streams.audio[0]
    context = stream.codec_context
    if context is None:
        raise DecodeError("unsupported sample format")
    context.options = {"err_detect": "crccheck+explode"}
    context.thread_count = 1

    # Only a decoded frame can be trusted for the rate and channels: HE-AAC's header may halve both.
    frames = _decode_frames(container, stream)
    first = next(frames, None)
    rate = (first or context).sample_rate
    channels = (first or context).layout.nb_channels
    if not rate or not channels:
        raise DecodeError("no audio stream")

    demuxer = container.format.name.partition(",")[0]
    codec = context.codec.canonical_name
    container_name = header.container or _CONTAINERS.get(demuxer, demuxer.upper())
    encoding = f"{container_name}/{header.codec or _CODECS.get(codec, codec.upper())}"
    joined = _join_frames(chain([first] if first else [], frames), BLOCK_SAMPLES // channels)
    blocks = (_to_block(frame, rate, channels) for frame in joined)
    return Stream(AudioFormat(rate, channels, encoding, DECODER), blocks)


def _join_frames(frames: Iterator[av.AudioFrame], length: int) -> Iterator[av.AudioFrame]:
    """Join a codec's short frames, since each block costs its consumer a fixed time."""
    queue = av.AudioFifo()
    try:
        for frame in frames:
            frame.pts = None  # The queue would refuse a gap in time.
            try:
                queue.write(frame)
            except ValueError:  # The frame is in another format than those before it.
                yield from _flush(queue)
                queue = av.AudioFifo()
                queue.write(frame)
            if queue.samples >= length:
                yield from _flush(queue)
    except (av.FFmpegError, DecodeError):
        yield from _flush(queue)  # What came before an error still counts as decoded.
        raise
    yield from _flush(queue)


def _flush(queue: av.AudioFifo) -> Iterator[av.AudioFrame]:
    if frame := queue.read():
        yield frame


def _decode_frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    is_mp3 = container.format.name == "mp3"
    for packet in container.demux(stream):
        # FFmpeg rejects the padding after an MP3's last frame, yet makes up the rest of a cut one.
        if is_mp3 and packet.size:
            data = bytes(packet)
            if mpeg.is_padding_or_tag(data):
                continue
            if mpeg.is_cut_frame(data):
                raise DecodeError(TRUNCATED)
        yield from (frame for frame in stream.decode(packet) if frame.samples)


def _to_block(frame: av.AudioFrame, rate: int, channels: int) -> RawBlock:
    if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
        raise DecodeError("rate or channels change mid-stream")
    # Not `to_ndarray`, which refuses 64-bit integers.
    dtype = _SAMPLE_TYPES[frame.format.name.removesuffix("p")]
    width = 1 if frame.format.is_planar else channels
    columns = [
        np.frombuffer(memoryview(plane), dtype, frame.samples * width).reshape(-1, width)
        for plane in frame.planes
    ]
    block: RawBlock = np.concatenate(columns, axis=1)
    return (block ^ 0x80).view(np.int8) if block.dtype == np.uint8 else block
