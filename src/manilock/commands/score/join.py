"""Joining a score file to the clips of a pin, manifest or protocol."""

import math
from typing import Any

import msgspec
import numpy as np

from manilock.commands.score.eer import Ints, Mask, Ranking
from manilock.commands.score.score_files import ScoreRows
from manilock.commands.score.trials import NO_CLASS, Trials, class_codes
from manilock.commands.shared.arguments import as_tuple
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import InputError, UsageError
from manilock.model.base import validate
from manilock.model.columns import map_values
from manilock.model.labels import BONAFIDE, SPOOF, attack_classes, bonafide_classes, known_class
from manilock.model.manifest import value_counts
from manilock.model.scores import MAX_DRAWS, ScoreSettings
from manilock.model.selection import parse_splits
from manilock.tables.hints import leading_zero_hints
from manilock.text import pluralize, truncated_list

#: Ties matter where they can move the second decimal.
_MIN_TIE_EFFECT = 0.005
#: The fields that may hold ASVspoof 2021's phases.
PHASE_FIELDS = ("split", "subset")
_OTHER_PHASES = {"progress", "hidden", "hidden_track", "hidden_track_1", "hidden_track_2"}


class JoinedScores(msgspec.Struct, frozen=True):
    """A trial for each clip, in the manifest's order."""

    trials: Trials
    #: Whether each clip has a row, with or without a score.
    has_row: Mask
    warnings: list[str]


def validate_settings(**keywords: Any) -> ScoreSettings:
    """Validate the keywords of `score`. Those that can be repeated take a value or a list."""
    for name, value in keywords.items():
        if name == "split":
            keywords[name] = parse_splits(as_tuple(value))
        elif name in ("columns", "where", "by"):
            keywords[name] = tuple(dict.fromkeys(as_tuple(value)))
        elif name in ("bonafide", "column") and value is not None:
            keywords[name] = str(value)
    settings = validate(keywords, ScoreSettings, UsageError, "{}. Correct that argument.")
    if not 0 <= settings.bootstrap <= MAX_DRAWS or settings.seed < 0:
        raise UsageError(f"Give --bootstrap from 0 to {MAX_DRAWS:,}, and a --seed of 0 or more.")
    if not all(math.isfinite(t or 0) for t in (settings.threshold, settings.tuned_threshold)):
        raise UsageError("A threshold must be a finite number, such as 0.5.")
    return settings


def clip_classes(side: OpenRendition, bonafide: str | None) -> Ints:
    """Return each clip's class code. `bonafide` names the label that means bona fide."""
    labels = side.manifest.clips["label"]
    if bonafide is not None and (distinct := set(filter(None, labels.unique().to_pylist()))):
        classes = bonafide_classes(distinct, bonafide, side.name)
        labels = map_values(labels, classes.get)
    elif bonafide is not None:
        attacks = side.manifest.clips["attack"]
        labels = map_values(attacks, attack_classes(value_counts(attacks), bonafide).get)
    return class_codes(labels)


def require_both_classes(name: str, trials: Trials) -> None:
    """Raise `InputError` unless the trials include bona fide clips and spoofs."""
    if trials.is_bonafide.any() and trials.is_spoof.any():
        return
    labels = sorted({label for label in trials.clips["label"].to_pylist() if label})
    if not labels:
        raise InputError(
            f"'{name}' has no labels. Pin it with --protocol FILE, or name a protocol."
        )
    is_ambiguous = len(labels) == 2 and not all(map(known_class, labels))
    remedy = (
        "Say which is bona fide with --bonafide VALUE" if is_ambiguous else "Select both classes"
    )
    raise InputError(
        f"An EER needs bona fide and spoof clips, but the labels of '{name}' are: "
        f"{truncated_list(labels, 8)}. {remedy}."
    )


def unscored_trials(side: OpenRendition, classes: Ints) -> Trials:
    """Return a trial with no score for each clip."""
    size = len(classes)
    return Trials(side.manifest.clips, classes, np.full(size, np.nan), np.full(size, NO_CLASS))


def join_scores(
    side: OpenRendition, classes: Ints, rows: ScoreRows, settings: ScoreSettings
) -> JoinedScores:
    """Give each clip its score, with the sign changed if need be so that higher is bona fide."""
    file = rows.origin
    scores, has_row = np.full(len(classes), np.nan), np.zeros(len(classes), bool)
    scores[rows.clips] = rows.scores * (-1 if settings.higher == SPOOF else 1)
    has_row[rows.clips] = True
    labels, predicted = np.full((2, len(classes)), NO_CLASS)
    labels[rows.clips], predicted[rows.clips] = rows.labels, rows.predicted

    warnings = []
    if rows.unmatched:
        examples = f": {truncated_list(rows.unmatched_names)}" if rows.unmatched_names else ""
        warnings.append(
            f"{side.name} has no clip for {pluralize(rows.unmatched, 'row')} of {file}{examples}."
        )
        warnings += leading_zero_hints(rows.unmatched_names, side.manifest.values("path"))
    if rows.repeats:
        once = "which counts once" if rows.repeats == 1 else "each counted once"
        warnings.append(f"{file} repeats {pluralize(rows.repeats, 'row')}, {once}.")
    if mismatches := int((np.sign(labels) + np.sign(classes) == 1).sum()):
        warnings.append(
            f"{file} gives {pluralize(mismatches, 'clip')} another label than {side.name} does. "
            f"The labels of {side.name} are used."
        )
    if infinite := int(np.isinf(scores).sum()):
        warnings.append(f"{file} has {pluralize(infinite, 'infinite score')}, ranked as written.")
    return JoinedScores(Trials(side.manifest.clips, classes, scores, predicted), has_row, warnings)


def official_phase(side: OpenRendition) -> str | None:
    """Return the condition that selects the eval phase, if ASVspoof 2021's phases are pooled."""
    for field in PHASE_FIELDS:
        if field in side.manifest.stated_fields:
            values = set(side.manifest.clips[field].unique().to_pylist())
            if {"eval"} < values and values & _OTHER_PHASES:
                return f"{field}=eval"
    return None


def compute_eer(
    trials: Trials, file: str, settings: ScoreSettings
) -> tuple[float, float | None, list[str]]:
    """Return the EER, the EER with the opposite sign if the first is above 50, and warnings."""
    bonafide, spoof = trials.by_class()
    if not len(bonafide) or not len(spoof):
        missing = "spoof" if len(bonafide) else "bona fide clip" if len(spoof) else "clip"
        raise InputError(
            f"{file} has no score for any {missing}, so it has no EER. "
            "Check that the file is complete."
        )
    ranking, warnings, reversed_eer = trials.ranking, [], None
    eer = ranking.eer(settings.rule)
    best, worst = ranking.tie_range()
    if abs(worst - best) >= _MIN_TIE_EFFECT:
        warnings.append(
            f"Ties matter in {file}: equal scores in both classes allow an EER from "
            f"{min(best, worst):.2f}% to {max(best, worst):.2f}%. The asvspoof rule gives "
            f"{worst:.2f}%, and the interpolated rule {ranking.eer('interpolated'):.2f}%."
        )
    if eer > 50:
        reversed_eer = Ranking(-bonafide, -spoof).eer(settings.rule)
        other = SPOOF if settings.higher == BONAFIDE else BONAFIDE
        if reversed_eer < 50:
            warnings.append(
                f"The sign of {file} may be reversed: --higher {other} gives {reversed_eer:.2f}%. "
                "It was not flipped, since real EERs above 50% exist."
            )
    return eer, reversed_eer, warnings
