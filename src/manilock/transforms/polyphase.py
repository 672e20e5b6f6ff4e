"""A polyphase filter, applied as products of small matrices."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from manilock.transforms.sound import Floats

# OpenBLAS starts threads for a larger product. They would compete with a data loader's workers.
_MAX_MULTIPLICATIONS = 1 << 18
_PHASES_AT_ONCE = 32


class PolyphaseFilter:
    """Makes an output for each row of `taps` from every `down` inputs."""

    def __init__(self, taps: Floats, down: int) -> None:
        up, self._width = taps.shape
        group = min(_PHASES_AT_ONCE, _MAX_MULTIPLICATIONS // (8 * self._width) + 1)
        repeats = -(-group // up)
        self._up, self._down = up * repeats, down * repeats
        #: For neighbouring phases: their slice, their first input, and their taps as columns.
        self._groups: list[tuple[slice, int, Floats]] = []
        for first in range(0, self._up, group):
            phases = np.arange(first, min(first + group, self._up))
            starts = phases * down // up
            rows = (starts - starts[0])[:, np.newaxis] + np.arange(self._width)
            matrix = np.zeros((rows[-1, -1] + 1, len(phases)), np.float32)
            matrix[rows, (phases - first)[:, np.newaxis]] = taps[phases % up]
            self._groups.append((slice(first, first + len(phases)), int(starts[0]), matrix))

    def apply(self, channel: Floats, frames: int) -> Floats:
        """Return the first `frames` outputs, with zeros for the inputs beyond either end."""
        periods, before = -(-frames // self._up), self._width // 2
        padded = np.zeros(max(len(channel), periods * self._down) + 2 * self._width, np.float32)
        padded[before : before + len(channel)] = channel
        output = np.empty((periods, self._up), np.float32)
        for phases, start, matrix in self._groups:
            if phases.start >= frames:
                break
            windows = sliding_window_view(padded, len(matrix))[start :: self._down][:periods]
            step = max(_MAX_MULTIPLICATIONS // matrix.size, 1)
            for row in range(0, periods, step):
                output[row : row + step, phases] = windows[row : row + step].dot(matrix)
        return output.ravel()[:frames]
