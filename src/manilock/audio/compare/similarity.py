"""Whether two aligned waveforms are one recording. docs/audio-comparison.md has the measurements.

A vocoder's copy can stay in step with the original's strongest harmonic for a whole vowel. So quiet
frames and weak bands are given extra weight, and the less sound there is, the more must agree.
"""

from typing import NamedTuple

import numpy as np

from manilock.audio.compare.align import TINY, Overlay, Spectra

_SPEECH_HZ = (100, 4000)
_BAND_HZ = 250
# For each length of sound: the coherence above which two clips are one recording, and below which
# they are different recordings.
_SECONDS = (0.1, 0.15, 0.3, 0.45, 0.7, 1.2)
_MIN_SAME = (0.99, 0.98, 0.95, 0.86, 0.76, 0.68)
_MAX_DIFFERENT = (0.62, 0.62, 0.6, 0.55, 0.5, 0.45)
# Between those limits, phase decides. For each length without silence: the agreement it needs.
_PHASE_SECONDS, _MIN_PHASE_AGREEMENT = (0.05, 0.12, 0.25, 0.5), (0.99, 0.88, 0.65, 0.55)
_EXACT, _EXACT_SECONDS = 0.995, 0.2


class Similarity(NamedTuple):
    """How alike two aligned waveforms are."""

    #: From 0 to 1. Each band may have its own gain and phase, so a filter hardly lowers it.
    coherence: float
    #: The correlation, with no weights. Added noise lowers it much less.
    plain: float
    #: Whether they are one recording; None if the waveforms do not settle it.
    same: bool | None


def measure_similarity(overlay: Overlay, is_searched: bool = False) -> Similarity:
    """Measure the coherence in the speech band, and decide whether they are one recording.

    `is_searched` says that more than a delay was chosen to make them agree. Chance agreement is
    then likelier, so the sound counts as half as long.
    """
    bins = overlay.bins(_SPEECH_HZ[0], min(_SPEECH_HZ[1], 0.45 * overlay.rate))
    x, y, cross = overlay.power_x[:, bins], overlay.power_y[:, bins], overlay.cross[:, bins]
    if not x.size:
        return Similarity(0, 0, None)
    energy = np.sqrt(x.sum(axis=1)) * np.sqrt(y.sum(axis=1))
    weight = (energy + energy.max() / 1000 + np.float32(TINY)) ** np.float32(-0.5)
    edges = np.arange(0, x.shape[1], max(round(_BAND_HZ / overlay.hertz[1]), 1))
    band_x, band_y, band_cross = (
        np.abs(np.add.reduceat((values * weight[:, None]).sum(axis=0), edges)).astype(np.float64)
        for values in (x, y, cross)
    )
    size = (band_x * band_y) ** 0.25 + TINY
    share = (energy * weight).astype(np.float64)
    frames = share.sum() ** 2 / ((share**2).sum() + TINY)
    total_x, total_y, total_cross = (abs(complex(values[bins].sum())) for values in overlay.totals)
    coherence = float((band_cross / size).sum() / size.sum())
    plain = total_cross / ((total_x * total_y) ** 0.5 + TINY)

    hop = overlay.hop / overlay.rate / (2 if is_searched else 1)
    min_same, max_different = (
        float(np.interp(frames * hop, _SECONDS, limits)) for limits in (_MIN_SAME, _MAX_DIFFERENT)
    )
    if coherence < max_different and plain < max_different + 0.15:
        # Cutting out pauses leaves only one stretch in step, but that one exactly.
        exact = (np.abs(cross.sum(axis=1)) > _EXACT * energy) & (energy > energy.max() / 1000)
        return Similarity(coherence, plain, None if exact.sum() * hop >= _EXACT_SECONDS else False)
    same = coherence >= min_same or (coherence >= _MIN_SAME[-1] and _phases_agree(cross, hop))
    return Similarity(coherence, plain, same or None)


def _phases_agree(cross: Spectra, hop_seconds: float) -> bool:
    """Return whether the phases agree, with nearly equal weight for every bin of every frame.

    The weak bins of a vocoder's copy have random phases.
    """
    size = np.abs(cross)
    weight = 1 / (size + (0.3 * np.median(size) + size.max() / 1e6 + np.float32(TINY)))
    agreement = abs((cross * weight).sum()) / (size * weight).sum()
    loudness = size.sum(axis=1)
    seconds = (np.count_nonzero(loudness > loudness.max() / 1e4) + 1) * hop_seconds
    return bool(agreement >= np.interp(seconds, _PHASE_SECONDS, _MIN_PHASE_AGREEMENT))
