"""The closing sentence on what the analysis of a gap does and does not show."""

from msgspec.structs import asdict

from manilock.commands.diff.gap.parts import is_uninformative
from manilock.commands.explain.sentences import pattern_clause
from manilock.model.score_pattern import ScorePattern
from manilock.model.scores import TOLERANCE, ScoreGap
from manilock.text import join_with_and, pluralize

#: Fewer points than this print as 0.00.
_MIN_POINTS = 0.005
_PART_PHRASES = {
    "membership": "clips that only one side scored",
    "labels": "changed labels",
    "audio": "changed audio",
    "unknown": "clips whose audio could not be compared",
    "unexplained": "scores that moved although the samples did not",
}
_CAVEATS = {
    "unknown": "so the evidence does not show whether the data or the model differs",
    "unexplained": "so the data does not account for that: look at the model or the transform",
}


def write_conclusion(gap: ScoreGap, same: bool) -> str:
    """Return the sentence. `same` says whether the two sides have the same data."""
    if gap.setup:
        return (
            f"The two runs differ in {join_with_and(gap.setup)}, so the gap cannot be put down "
            "to the data. Run one system on both sides to see what the data does."
        )
    return _conclude_from_parts(gap) if gap.parts else _conclude_from_range(gap, same)


def _conclude_from_parts(gap: ScoreGap) -> str:
    assert gap.parts and gap.gap is not None
    parts = {
        name: points for name, points in asdict(gap.parts).items() if abs(points) >= _MIN_POINTS
    }
    if abs(gap.gap) < _MIN_POINTS:
        if parts:
            return "The two EERs agree only because the parts cancel out; the runs are not alike."
        if any(gap.part_clips.values()):
            return "The two EERs agree, although the runs differ in some clips, labels or scores."
        return "The two EERs agree: both runs give the same scores to the same trials."
    if not parts:
        return "The gap is too small to place in any one part."
    name = max(parts, key=lambda part: abs(parts[part]))
    phrase = _PART_PHRASES[name]
    attacks = [share.name for share in gap.audio_by_attack if abs(share.points) >= _MIN_POINTS]
    if name == "audio" and len(attacks) == 1:
        phrase = f"the changed audio of {attacks[0]} clips"
    if len(parts) == 1:
        finding = f"The whole gap of {gap.gap:+.2f} points lies in {phrase}"
    else:
        finding = f"The largest part of the gap, {parts[name]:+.2f} of {gap.gap:+.2f} points, "
        finding += f"lies in {phrase}"
    if gap.interval and gap.interval.low <= 0 <= gap.interval.high:
        finding += " (and another sample of clips might show no gap)"
    if gap.pattern and (clause := _pattern_conclusion(gap.pattern, name)):
        return f"{finding}: {clause}."
    if name in _CAVEATS:
        return f"{finding}, {_CAVEATS[name]}."
    return f"{finding}; this is an accounting, not proof of cause, nor of which side is right."


def _pattern_conclusion(pattern: ScorePattern, part: str) -> str:
    """Return what the scores add where the audio does not account for the gap, or ""."""
    if part not in _CAVEATS or pattern.verdict in ("everywhere", "undecided"):
        return ""
    if pattern.verdict != "subset":
        return pattern_clause(pattern)
    if part == "unexplained":
        return (
            f"{pattern_clause(pattern)}, so look at how those are loaded" if pattern.where else ""
        )
    return f"{pattern_clause(pattern)}, which points to those clips and not to the model"


def _conclude_from_range(gap: ScoreGap, same: bool) -> str:
    assert gap.reachable and gap.free is not None
    low, high = gap.reachable
    claim = f"{gap.claimed:g}%" if gap.claimed is not None else ""
    if not gap.free:
        premise = "The data is the same" if same else "No clip of B has other samples"
        statement = f"{premise}, so these scores give B {low:.2f}% by the {gap.rule} rule"
        if gap.verdict == "impossible":
            return (
                f"{statement}; {claim} must come from other scores or another way of scoring them."
            )
        if gap.verdict:
            return (
                f"{statement}, within {TOLERANCE} of {claim}; that does not show how it was made."
            )
        return (
            f"{statement}; any other figure comes from other scores or another way of scoring them."
        )
    free_clips = f"the {pluralize(gap.free, 'clip')} whose score may differ"
    if gap.verdict == "impossible":
        return (
            f"No scores for {free_clips} give {claim}, so these differences alone cannot account "
            "for it; that does not show what does."
        )
    if is_uninformative(low, high):
        return (
            f"With {free_clips}, nearly any EER is possible. `manilock explain NAME SCORES "
            "--claimed EER` tries other EER rules, and one group of clips at a time."
        )
    if gap.verdict:
        return (
            f"Other scores for {free_clips} could give {claim}; that does not show that they did."
        )
    return (
        f"Other scores for {free_clips} could put B anywhere from {low:.2f}% to {high:.2f}%; only "
        "B's own scores can show where."
    )
