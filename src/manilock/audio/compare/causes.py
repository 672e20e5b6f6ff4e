"""Naming what was done to a recording, from the residual between its two copies.

To add a cause, add its name to `Cause` in results/diff.py, and call `causes.add(NAME)` in
`name_causes`. The aligned waveforms and their spectra are in `residual.overlay`. Reports show a
cause by its name, in the order of `Cause`.
"""

import math

from manilock.audio.compare.residual import FILTER, Residual, decibels, step
from manilock.audio.verdict import Causes, ClipFormat

_USUAL_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_MIN_GAIN_DB, _MIN_GAIN_DB_IF_FILTERED, _MIN_GAIN_DB_IF_NOISY = 0.005, 0.1, 0.75
_MAX_FILTER_DELAY_SECONDS = 0.005


def name_causes(
    a: ClipFormat, b: ClipFormat, offset_seconds: float, residual: Residual
) -> tuple[Causes, str]:
    """Return the causes, and a note that describes the cause `other` if it is among them."""
    has_lossy_format = a.lossy or b.lossy
    note = "" if residual.is_small or has_lossy_format else residual.non_codec_cause()
    # A lossy A may only have been decoded.
    lossy = b.lossy or not (residual.is_small or note)
    # At a high bit rate a codec leaves as little as a resampler does, but noise and not a filter.
    if not lossy and not note and residual.bandwidth and residual.exceeds_rounding:
        lossy = not residual.non_codec_cause()
    # A codec has a low-pass filter of its own.
    bandwidth = 0 if lossy else residual.bandwidth or 0
    lower_rate = next((rate for rate in _USUAL_RATES if 0.85 < 2 * bandwidth / rate < 1.06), None)
    if bandwidth and not lower_rate:
        note = note or "a low-pass filter"
    # A filter or a codec delays the sound a little without cutting anything.
    same_length = abs(a.seconds - b.seconds) * min(a.rate, b.rate) < 1
    if same_length and not residual.is_small and abs(offset_seconds) < _MAX_FILTER_DELAY_SECONDS:
        offset_seconds = 0

    causes = Causes(a, b, offset_seconds, lower_rate)
    causes.sizes["residual_db"] = round(decibels(math.sqrt(residual.share)), 1)
    causes.sizes["residual_steps"] = round(math.sqrt(residual.power) / step(16), 2)
    if residual.bandwidth:
        causes.sizes["bandwidth_hz"] = int(round(residual.bandwidth, -1))
    if lower_rate:
        causes.add("resampled")
    if note:
        causes.add("other")
    if lossy:
        causes.add("lossy", codec=(a.codec, b.codec) if has_lossy_format else None)
    elif all(residual.bits) and len(set(residual.bits)) == 2:
        causes.add("requantized", bits=residual.bits)
    # A filter may turn the strongest harmonic upside down, or weaken it.
    if residual.gain < 0 and note != FILTER:
        causes.add("polarity")
    if note != FILTER and (gain_db := _gain_db(residual)):
        causes.add("gain", gain_db=gain_db)
    return causes, note


def _gain_db(residual: Residual) -> float | None:
    """Return the gain, but only if it is significant whichever side holds the noise."""
    threshold = _MIN_GAIN_DB_IF_FILTERED if residual.filtered else _MIN_GAIN_DB
    threshold = threshold if residual.is_small else _MIN_GAIN_DB_IF_NOISY
    # Rounding a quiet clip, above all towards zero, makes a gain that is not there.
    threshold += 10 * math.sqrt(residual.share) if residual.is_small else 0
    low, high = decibels(residual.gain), decibels(residual.max_gain)
    if low > threshold or high < -threshold:
        return round(high if residual.bits[0] == 8 else low, 2)
    return None
