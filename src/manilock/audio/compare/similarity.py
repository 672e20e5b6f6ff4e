"""Whether two aligned waveforms are one recording. docs/audio-comparison.md has the measurements.

A vocoder's copy can stay in step with the original's strongest harmonic for a whole vowel. So quiet
frames and weak bands are given extra weight, and the less sound there is, the more must agree.
"""

from typing import NamedTuple

import numpy as np

from manilock.audio.compare.align import TINY, Overlay, Spectra

_SPEECH_HZ = (100, 4000)
_BAND_HZ = 250
# By the seconds of sound: the least coherence of one recording, and the most of two.
_SECONDS = (0.1, 0.15, 0.3, 0.45, 0.7, 1.2)
_SAME_FROM = (0.99, 0.98, 0.95, 0.86, 0.76, 0.68)
_OTHER_BELOW = (0.62, 0.62, 0.6, 0.55, 0.5, 0.45)
# Between the two, by the seconds that are not silent: the least agreement of phase.
_PHASE_SECONDS, _SAME_PHASE_FROM = (0.05, 0.12, 0.25, 0.5), (0.99, 0.88, 0.65, 0.55)
_EXACT, _EXACT_SECONDS = 0.995, 0.2


class Similarity(NamedTuple):
    #: From 0 to 1. Each band may have its own gain and phase, so a filter hardly lowers it.
    coherence: float
    #: The correlation, with no weights. Added noise lowers it much less.
    plain: float
    #: Whether they are one recording; None if the waveforms do not settle it.
    same: bool | None


def measure_similarity(overlay: Overlay) -> Similarity:
    bins = overlay.bins(_SPEECH_HZ[0], min(_SPEECH_HZ[1], 0.45 * overlay.rate))
    x, y, cross = overlay.power_x[:, bins], overlay.power_y[:, bins], overlay.cross[:, bins]
    if not x.size:
        return Similarity(0, 0, None)
    energy = np.sqrt(x.sum(axis=1)) * np.sqrt(y.sum(axis=1))
    weight = (energy + energy.max() / 1000 + np.float32(TINY)) ** np.float32(-0.5)
    edges = np.arange(0, x.shape[1], max(round(_BAND_HZ / overlay.hertz[1]), 1))
    band_x, band_y, band_cross = (
        np.abs(np.add.reduceat((one * weight[:, None]).sum(axis=0), edges)).astype(np.float64)
        for one in (x, y, cross)
    )
    size = (band_x * band_y) ** 0.25 + TINY
    share = (energy * weight).astype(np.float64)
    frames = share.sum() ** 2 / ((share**2).sum() + TINY)
    total_x, total_y, total_cross = (abs(complex(one[bins].sum())) for one in overlay.totals)
    coherence = float((band_cross / size).sum() / size.sum())
    plain = total_cross / ((total_x * total_y) ** 0.5 + TINY)

    hop = overlay.hop / overlay.rate
    same_from, other_below = (
        float(np.interp(frames * hop, _SECONDS, limits)) for limits in (_SAME_FROM, _OTHER_BELOW)
    )
    if coherence < other_below and plain < other_below + 0.15:
        # Cutting out pauses leaves only one stretch in step, but that one exactly.
        exact = (np.abs(cross.sum(axis=1)) > _EXACT * energy) & (energy > energy.max() / 1000)
        return Similarity(coherence, plain, None if exact.sum() * hop >= _EXACT_SECONDS else False)
    same = coherence >= same_from or (coherence >= _SAME_FROM[-1] and _phases_agree(cross, hop))
    return Similarity(coherence, plain, same or None)


def _phases_agree(cross: Spectra, hop_seconds: float) -> bool:
    """Give nearly every bin of every frame one vote. A vocoder's weak bins vote at random."""
    size = np.abs(cross)
    weight = 1 / (size + (0.3 * np.median(size) + size.max() / 1e6 + np.float32(TINY)))
    agreement = abs((cross * weight).sum()) / (size * weight).sum()
    loudness = size.sum(axis=1)
    seconds = (np.count_nonzero(loudness > loudness.max() / 1e4) + 1) * hop_seconds
    return bool(agreement >= np.interp(seconds, _PHASE_SECONDS, _SAME_PHASE_FROM))
