"""Comparing two clips by their decoded waveforms."""

from collections.abc import Iterator

from manilock.audio.compare.clip import Waveform
from manilock.audio.compare.fit import Fit, best_fit, shifted_fit
from manilock.audio.compare.noise import ECHO
from manilock.audio.compare.resynthesis import is_resynthesis
from manilock.audio.compare.room import after_room
from manilock.audio.compare.similarity import measure_similarity
from manilock.audio.compare.speed import find_speed
from manilock.audio.compare.timing import mix
from manilock.audio.verdict import AudioVerdict

__all__ = ["MAX_SAMPLES", "Waveform", "compare_waveforms", "may_be_copies"]

#: Frames times channels. Comparing takes 100 bytes of memory for each, or 250 to fit a speed.
MAX_SAMPLES = 2**24
# A change of speed that adds up to less than this is found without a search.
_FOUND_AS_DRIFT_SECONDS = 0.0007
# The coherence that even a room leaves, and that its replay must reach. In less than this many
# seconds, so long a response can fit a vocoder's copy too.
_MIN_IN_ROOM, _MIN_AFTER_ROOM, _ROOM_SECONDS = 0.1, 0.93, 2


def compare_waveforms(a: Waveform, b: Waveform, same_speed: bool = False) -> AudioVerdict:
    """Decide whether B is A altered or another recording, and name the alterations.

    `same_speed` says that the two are known to keep pace, as their sketches can show.
    """
    for name, waveform in (("A", a), ("B", b)):
        if reason := waveform.unusable_reason():
            return AudioVerdict("unknown", note=f"{name} {reason}")
    tried: dict[float, Fit] = {}
    for rate in [b.format.rate] if same_speed else _playing_rates(a, b):
        if fit := best_fit(a, b, rate):
            tried[rate] = fit
            if fit.is_match and fit.is_throughout:
                return fit.verdict()
    if matches := [fit for fit in tried.values() if fit.is_match]:
        return max(matches, key=lambda fit: fit.aligned.similarity.coherence).verdict()
    if b.format.rate not in tried:
        return AudioVerdict("unknown", note="too little to compare")
    return _verdict_without_match(tried[b.format.rate], list(tried.values()))


def may_be_copies(a: Waveform, b: Waveform) -> bool:
    """Tell quickly whether two clips that keep pace may differ by no more than a codec and cuts."""
    if a.unusable_reason() or b.unusable_reason() or 8 in (a.bits(), b.bits()):
        return True
    fit = shifted_fit(a, b, b.format.rate)
    return not fit or not fit.aligned.overlay.is_interrupted


def _playing_rates(a: Waveform, b: Waveform) -> Iterator[float]:
    """Yield the rates at which B's samples may keep A's pace, the likeliest first."""
    old, new = a.format, b.format
    known = dict.fromkeys(
        [old.rate, new.rate] if old.frames == new.frames else [new.rate, old.rate]
    )
    yield from known
    if speed := find_speed(mix(a.samples), old.rate, mix(b.samples), new.rate):
        rate = new.rate / speed
        if all(
            abs(rate / other - 1) * min(old.seconds, new.seconds) > _FOUND_AS_DRIFT_SECONDS
            for other in known
        ):
            yield rate


def _verdict_in_a_room(plain: Fit) -> AudioVerdict | None:
    """Return a verdict if B is A, heard through a long impulse response."""
    overlay = plain.aligned.overlay
    if len(overlay.x) < overlay.rate / 8 or not plain.aligned.shares_enough:
        return None
    after = measure_similarity(after_room(overlay), is_searched=True)
    if after.coherence < _MIN_AFTER_ROOM:
        return None
    if after.same and len(overlay.x) >= _ROOM_SECONDS * overlay.rate:
        return plain.as_other(ECHO)
    return AudioVerdict("unknown", note="alike only after a long filter, as of a room")


def _verdict_without_match(plain: Fit, fits: list[Fit]) -> AudioVerdict:
    similarity, clips = plain.aligned.similarity, plain.aligned.clips
    coherence = f"(coherence {similarity.coherence:.2f})"
    is_other = all(fit.aligned.similarity.same is False for fit in fits)
    if similarity.coherence > _MIN_IN_ROOM and (verdict := _verdict_in_a_room(plain)):
        return verdict
    if plain.is_resynthesis:
        note = f"resynthesised: the same utterance with another waveform {coherence}"
        return AudioVerdict("replaced" if is_other else "unknown", ("resynthesised",), note=note)
    if is_other and is_resynthesis(*clips.mixes, plain.aligned.overlay.rate, stretched=True):
        return AudioVerdict("unknown", note=f"the same utterance at another tempo {coherence}")
    if is_other:
        return AudioVerdict("replaced", note=f"another waveform {coherence}")
    if similarity.same:
        seconds = len(plain.aligned.overlay.x) / clips.rate
        return AudioVerdict("unknown", note=f"the two share only {seconds:.2f} s")
    return AudioVerdict("unknown", note=f"partly alike {coherence}: edited or heavily processed")
