"""Round trips through lossy codecs, in memory."""

import io

import numpy as np
import soundfile

from manilock.audio.decode import DecodeError, decode
from manilock.model.steps import G711, Codec
from manilock.transforms.filter_graphs import frees_filter_graphs
from manilock.transforms.sound import Floats, StepError, with_length

# Each of these containers records the encoder's delay, so that decoding takes it off again.
_ENCODERS = {"mp3": ("libmp3lame", "mp3"), "aac": ("aac", "mp4"), "opus": ("libopus", "ogg")}
# Demuxers do not recognise a file of fewer than a few packets.
_MIN_FRAMES = 4096


@frees_filter_graphs
def round_trip(step: Codec, samples: Floats, rate: int) -> Floats:
    """Encode the samples and decode them again, keeping their length."""
    import av

    frames, channels = samples.shape
    if reason := step.unsupported_reason(rate, channels):
        raise StepError(reason)
    (encoder, container), file = _ENCODERS[step.format], io.BytesIO()
    layout = "mono" if channels == 1 else "stereo"
    planes = np.ascontiguousarray(np.clip(with_length(samples, max(frames, _MIN_FRAMES)), -1, 1).T)
    frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
    frame.sample_rate, frame.pts = rate, 0
    try:
        with av.open(file, "w", container) as output:
            stream = output.add_stream(encoder, rate, layout=layout, bit_rate=step.kbps * 1000)
            assert isinstance(stream, av.AudioStream)
            # Given the choice, libopus would be handed 16-bit integers.
            stream.format = av.AudioFormat("flt" if step.format == "opus" else "fltp")
            output.mux([*stream.encode(frame), *stream.encode(None)])
        decoded = decode(file.getvalue())
    except (av.FFmpegError, ValueError, DecodeError) as error:
        raise StepError(f"FFmpeg's {encoder} encoder did not work ({error})") from None
    if decoded.rate != rate:
        raise StepError(f"it came back at {decoded.rate:,} Hz")
    return with_length(decoded.samples.astype(np.float32), frames)


def compand(step: G711, samples: Floats) -> Floats:
    """Encode samples that lie on the 16-bit grid with G.711, and decode them again.

    Each sample is treated alone, so the rate does not matter.
    """
    file = io.BytesIO()
    soundfile.write(file, (samples * 2**15).astype(np.int16).ravel(), 8000, step.law, format="WAV")
    return decode(file.getvalue()).samples[: samples.size].astype(np.float32).reshape(samples.shape)
