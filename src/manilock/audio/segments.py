"""Measure each segment of a file as if it were a file of its own, in one pass over the audio."""

from collections.abc import Sequence
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from msgspec.structs import astuple

from manilock.audio.decode import decode_blocks
from manilock.audio.decode.stream import RawBlock
from manilock.audio.info import AudioInfo, Measurements
from manilock.model.segments import MAX_OVERSHOOT_SECONDS, Span


class _Cutter:
    """Hands each block's frames to the segments that they are in."""

    def __init__(self, spans: Sequence[Span], rate: int, channels: int) -> None:
        self.bounds = [span.frames(rate) for span in spans]
        self._measure, self._position = partial(Measurements, rate, channels), 0
        self._waiting = sorted(range(len(spans)), key=lambda i: self.bounds[i][0], reverse=True)
        self._open: dict[int, Measurements] = {}
        self._done: dict[int, dict[str, Any]] = {}

    def update(self, block: RawBlock) -> None:
        first, self._position = self._position, self._position + len(block)
        while self._waiting and self.bounds[self._waiting[-1]][0] < self._position:
            self._open[self._waiting.pop()] = self._measure()
        for index in list(self._open):
            start, stop = self.bounds[index]
            if len(part := block[max(start - first, 0) : None if stop is None else stop - first]):
                self._open[index].update(part)
            if stop is not None and stop <= self._position:
                self._done[index] = _columns(self._open.pop(index))

    def columns(self, index: int) -> dict[str, Any]:
        return self._done.get(index) or _columns(self._open[index])


def _columns(measurements: Measurements) -> dict[str, Any]:
    return measurements.columns() | {"sketch": measurements.sketcher.value()}


# A float file may hold huge values, infinities or NaNs.
@np.errstate(all="ignore")
def read_segment_info(content: bytes | BinaryIO, spans: Sequence[Span]) -> list[tuple[Any, ...]]:
    """Return each span's first frame, the frame after its last, and the values of `AudioInfo`.

    A span that covers the file has no bounds, and neither has one that cannot be cut from it.
    """
    decoded = decode_blocks(content, partial(_Cutter, spans))
    if decoded.error or decoded.format is None or decoded.consumer is None:
        return [(None, None, *astuple(AudioInfo(decode_error=decoded.error)))] * len(spans)
    rate, channels, encoding, decoder = decoded.format
    rows: list[tuple[Any, ...]] = []
    for index, (start, stated_stop) in enumerate(decoded.consumer.bounds):
        stop = decoded.frames if stated_stop is None else min(stated_stop, decoded.frames)
        if stop <= start or (stated_stop or 0) - stop > MAX_OVERSHOOT_SECONDS * rate:
            length = f"{decoded.frames / rate:g} s ({decoded.frames:,} samples)"
            error = f"it lasts {length}, and has no part at {spans[index]}"
            rows.append((None, None, *astuple(AudioInfo(decode_error=error))))
            continue
        is_whole = stop - start == decoded.frames
        info = AudioInfo(
            rate=rate,
            channels=channels,
            frames=stop - start,
            declared_frames=decoded.declared_frames if is_whole else None,
            encoding=encoding,
            decoder=decoder,
            readers_disagree=decoded.readers_disagree or None,
            **decoded.consumer.columns(index),
        )
        rows.append((*((None, None) if is_whole else (start, stop)), *astuple(info)))
    return rows
