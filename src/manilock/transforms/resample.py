"""Changing the sample rate as other programs do, down to the length of what they return."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from manilock.model.steps import Resample
from manilock.transforms.filter_graphs import frees_filter_graphs
from manilock.transforms.polyphase import PolyphaseFilter
from manilock.transforms.sound import Floats, StepError, check_size, with_length

# A polyphase filter's length grows with the rate, which a file's header may state as it likes.
_MAX_RATE = 768_000
# torchaudio's defaults: the sinc's zero crossings on each side, its cutoff, and Kaiser's beta.
_TORCH_ZEROS, _TORCH_ROLLOFF, _TORCH_BETA = 6, 0.99, 14.769656459379492


def resample(step: Resample, samples: Floats, rate: int) -> Floats:
    """Resample finite samples that are at another rate than the step's."""
    if rate > _MAX_RATE:
        raise StepError(f"the clip's rate of {rate:,} Hz is over {_MAX_RATE:,}")
    # Dividing first, in floating point, is how librosa computes the length.
    frames = math.ceil(len(samples) * (step.rate / rate))
    check_size(frames * samples.shape[1])
    samples = np.ascontiguousarray(samples)
    # librosa's methods do not call librosa, which takes seconds to import.
    match step.method.partition("_")[0]:
        case "soxr":
            import soxr

            output = soxr.resample(samples, rate, step.rate, step.method)
        case "polyphase":
            from scipy.signal import resample_poly

            output = resample_poly(samples, step.rate, rate)
        case "kaiser":
            output = np.stack([_kaiser(step, column, rate) for column in samples.T], axis=1)
        case "fft":
            import scipy.signal

            frames = _whole_frames(step, samples, rate)
            output = scipy.signal.resample(samples, frames)
        case "sox":
            import soxr

            return np.asarray(soxr.resample(samples, rate, step.rate, "HQ"))
        case "ffmpeg":
            return np.stack([_ffmpeg(step, column, rate) for column in samples.T], axis=1)
        case _:
            return np.stack([_torchaudio(step, column, rate) for column in samples.T], axis=1)
    return with_length(output.astype(np.float32, copy=False), frames)


def _whole_frames(step: Resample, samples: Floats, rate: int) -> int:
    if frames := len(samples) * step.rate // rate:
        return frames
    raise StepError("the clip is shorter than one sample at the new rate")


@frees_filter_graphs
def _ffmpeg(step: Resample, channel: Floats, rate: int) -> Floats:
    import av

    internal = "s16p" if step.method == "ffmpeg_s16" else "fltp"
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(
            sample_rate=rate, format="fltp", layout="mono", time_base=Fraction(1, rate)
        ),
        graph.add("aresample", f"{step.rate}:out_sample_fmt=fltp:internal_sample_fmt={internal}"),
        graph.add("abuffersink"),
    )
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(channel[np.newaxis]), "fltp", "mono")
    frame.sample_rate, frame.pts = rate, 0
    parts = [channel[:0]]
    try:
        graph.configure()
        graph.push(frame)
        graph.push(None)
        while True:
            parts.append(graph.pull().to_ndarray()[0])
    except EOFError:
        return np.concatenate(parts)
    except av.FFmpegError as error:
        raise StepError(f"FFmpeg's resampler did not work ({error})") from None


def _kaiser(step: Resample, channel: Floats, rate: int) -> Floats:
    """Give what `resampy.resample` gives, which looks up every tap anew for every sample."""
    up, down = Fraction(step.rate, rate).as_integer_ratio()
    polyphase, taps = _kaiser_filter(up, down, step.method)
    output = polyphase.apply(channel, _whole_frames(step, channel, rate))
    # resampy's clock is a float. Where it falls just short of an input sample, it takes other taps.
    periods = np.arange(len(output[::up]))
    early = periods[periods * up * (1 / (step.rate / rate)) < periods * down]
    if len(early):
        windows = sliding_window_view(np.pad(channel, len(taps) // 2 + 1), len(taps))
        output[early * up] = np.einsum("ij,j", windows[early * down], taps)
    return output


@lru_cache(8)
def _kaiser_filter(up: int, down: int, name: str) -> tuple[PolyphaseFilter, Floats]:
    """Return resampy's filter, and its taps for an output just before an input."""
    from resampy.filters import get_filter  # type: ignore[import-untyped]

    table, per_zero, _ = get_filter(name)
    scale = min(up / down, 1)
    stride = max(int(scale * per_zero), 1)
    reach = len(table) // stride
    check_size(4 * up * reach)
    fractions = np.append(np.arange(up) * down % up / up, 1)[:, np.newaxis]

    def wing(distance: NDArray[np.float64]) -> NDArray[np.float64]:
        start, index = distance * scale * per_zero, np.arange(reach)
        weights = scale * np.interp(start + index * stride, np.arange(len(table)), table)
        return np.where(index < (len(table) - start.astype(int)) // stride, weights, 0)

    # The left wing starts at the middle of the window.
    wings = np.zeros_like(fractions), wing(fractions)[:, ::-1], wing(1 - fractions)
    taps = np.hstack(wings, dtype=np.float32)
    return PolyphaseFilter(taps[:up], down), taps[up].copy()


def _torchaudio(step: Resample, channel: Floats, rate: int) -> Floats:
    up, down = Fraction(step.rate, rate).as_integer_ratio()
    polyphase = _torchaudio_filter(up, down, kaiser=step.method == "torchaudio_kaiser")
    # torchaudio rounds the length to a 32-bit float before it rounds it up.
    frames = math.ceil(np.float32(up * len(channel) / down))
    return polyphase.apply(channel, frames)


@lru_cache(8)
def _torchaudio_filter(up: int, down: int, kaiser: bool) -> PolyphaseFilter:
    """Return a windowed sinc for each of `up` outputs in a row, around the input before it."""
    cutoff = _TORCH_ROLLOFF * min(up / down, 1)
    reach = math.ceil(_TORCH_ZEROS / cutoff)
    check_size(4 * up * reach)
    fractions = np.arange(up)[:, np.newaxis] * down % up / up
    position = np.clip((np.arange(-reach, reach + 1) - fractions) * cutoff / _TORCH_ZEROS, -1, 1)
    if kaiser:
        window = np.i0(_TORCH_BETA * np.sqrt(1 - position**2)) / np.i0(_TORCH_BETA)
    else:
        window = np.cos(position * np.pi / 2) ** 2
    taps = cutoff * np.sinc(position * _TORCH_ZEROS) * window
    return PolyphaseFilter(taps.astype(np.float32), down)
