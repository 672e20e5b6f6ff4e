"""Fitting and replaying a long impulse response, which can leave little of the waveform."""

import numpy as np
from scipy import fft

from manilock.audio.compare.align import TINY, Overlay, coarsen, power

_RATE, _MAX_SECONDS = 4000, 12
_BEFORE_SECONDS, _AFTER_SECONDS = 0.04, 0.4
# A response explains about its own share of the clip's length by chance.
_MAX_SHARE = 1 / 6


def after_room(overlay: Overlay) -> Overlay:
    """Return the overlay, at a low rate, with x passed through the response that fits best."""
    step = max(overlay.rate // _RATE, 1)
    x, y = (coarsen(side[: _MAX_SECONDS * overlay.rate], step) for side in (overlay.x, overlay.y))
    rate, size = overlay.rate / step, fft.next_fast_len(len(x) * 5 // 4, real=True)
    after = round(min(_AFTER_SECONDS * rate, _MAX_SHARE * len(x)))
    before = min(round(_BEFORE_SECONDS * rate), after // 3) + 1
    spectrum = fft.rfft(x, size)
    level = np.convolve(power(spectrum), np.ones(33, np.float32) / 33)[16:-16]
    inverse = spectrum.conj() / (power(spectrum) + 0.3 * level + level.max() / 1e5 + TINY)
    replayed = np.zeros_like(y)
    # One division of the spectra is inexact, so what it leaves is fitted again.
    for _ in range(3):
        response = fft.irfft(fft.rfft(y - replayed, size) * inverse, size)
        response[after:-before] = 0
        replayed += fft.irfft(fft.rfft(response) * spectrum, size)[: len(y)]
    return Overlay(replayed, y, round(rate))
