"""Joining a score file to the clips of a pin, manifest or protocol."""

import hashlib
import math
import os

import msgspec
import numpy as np

from manilock.analysis.eer import Ints, Mask, Ranking
from manilock.analysis.trials import NO_CLASS, Trials, class_codes
from manilock.api.common import read_table_file
from manilock.api.score_rows import read_score_rows
from manilock.api.sides import Opened
from manilock.errors import InputError, UsageError, count, some
from manilock.model.labels import BONAFIDE, SPOOF, known_class, normalise_label
from manilock.model.scores import MOST_DRAWS, ScoreFile, ScoreSettings
from manilock.model.value import validated
from manilock.tables.remarks import lost_zeros

#: Ties matter where they can move the second decimal.
_TIES_MATTER = 0.005


class Joined(msgspec.Struct, frozen=True):
    """A trial for each of a side's clips, in the manifest's order."""

    trials: Trials
    file: ScoreFile
    #: Whether each clip has a row, with or without a score.
    listed: Mask
    unmatched: int
    warnings: list[str]


def checked_settings(**given: object) -> ScoreSettings:
    settings = validated(given, ScoreSettings, UsageError, "{}. Correct that argument.")
    if not 0 <= settings.bootstrap <= MOST_DRAWS or settings.seed < 0:
        raise UsageError(f"Give --bootstrap from 0 to {MOST_DRAWS:,}, and a --seed of 0 or more.")
    if not all(math.isfinite(t or 0) for t in (settings.threshold, settings.tuned_threshold)):
        raise UsageError("A threshold must be a finite number, such as 0.5.")
    return settings


def classes_of(side: Opened, bonafide: str | None) -> Ints:
    labels = side.manifest.clips["label"].to_pylist()
    written = sorted({label for label in labels if label})
    # One side of a diff may have bare labels, and the other classes.
    if bonafide is not None and not all(map(known_class, written)):
        bonafide = normalise_label(bonafide)
        if bonafide not in written or len(written) > 2:
            raise UsageError(
                f"--bonafide {bonafide} needs two labels, with {bonafide} among them, but those "
                f"of {side.name} are: {some(written, 8)}."
            )
        labels = [label and (BONAFIDE if label == bonafide else SPOOF) for label in labels]
    return class_codes(labels)


def require_both_classes(name: str, trials: Trials) -> None:
    if trials.is_bonafide.any() and trials.is_spoof.any():
        return
    written = sorted({label for label in trials.clips["label"].to_pylist() if label})
    if not written:
        raise InputError(f"{name} has no labels. Pin it with --protocol FILE, or name a protocol.")
    bare = len(written) == 2 and not all(map(known_class, written))
    remedy = "Say which is bona fide with --bonafide VALUE" if bare else "Take clips of both"
    raise InputError(
        f"An EER needs bona fide and spoof clips, but the labels of {name} are: "
        f"{some(written, 8)}. {remedy}."
    )


def without_scores(side: Opened, classes: Ints) -> Trials:
    size = len(classes)
    return Trials(side.manifest.clips, classes, np.full(size, np.nan), np.full(size, NO_CLASS))


def join(side: Opened, classes: Ints, file: str, settings: ScoreSettings) -> Joined:
    data = read_table_file(file)
    table, clips = read_score_rows(side, data, file, settings)
    names = table.rows.names
    rows = np.flatnonzero(clips >= 0)
    strays = [names[row] for row in np.flatnonzero(clips < 0)]
    hints = lost_zeros(strays, side.manifest.values("path")) if strays else []
    if not len(rows):
        remedy = hints[0] if hints else "Check that the two belong together."
        raise InputError(
            f"No row of {file} names a clip of {side.name}: it has {some(names, 2)}, and the clips "
            f"are {some(side.manifest.clips['id'].to_pylist(), 2)}. {remedy}"
        )
    scores, listed = np.full(len(classes), np.nan), np.zeros(len(classes), bool)
    scores[clips[rows]] = np.array(table.scores)[rows] * (-1 if settings.higher == SPOOF else 1)
    listed[clips[rows]] = True
    said = {field: np.full(len(classes), NO_CLASS) for field in ("label", "predicted")}
    for field, values in table.rows.fields.items():
        said[field][clips[rows]] = class_codes(values)[rows]

    warnings = []
    if strays:
        warnings.append(
            f"{side.name} has no clip for {count(len(strays), 'row')} of {file}: {some(strays)}."
        )
        warnings += hints
    if disputed := int((np.sign(said["label"]) + np.sign(classes) == 1).sum()):
        warnings.append(
            f"{file} gives {count(disputed, 'clip')} another label than {side.name} does. "
            f"The labels of {side.name} are used."
        )
    if infinite := int(np.isinf(scores).sum()):
        warnings.append(f"{file} has {count(infinite, 'infinite score')}, ranked as written.")
    source = ScoreFile(name=os.path.basename(file), sha256=hashlib.sha256(data).hexdigest())
    trials = Trials(side.manifest.clips, classes, scores, said["predicted"])
    return Joined(trials, source, listed, len(strays), warnings)


def rate(
    trials: Trials, file: str, settings: ScoreSettings
) -> tuple[float, float | None, list[str]]:
    """Return the EER, that of the other sign where it is above 50, and what to warn of."""
    bonafide, spoof = trials.by_class()
    if not len(bonafide) or not len(spoof):
        lacking = "spoof" if len(bonafide) else "bona fide clip" if len(spoof) else "clip"
        raise InputError(
            f"{file} has a score for no {lacking}, so it has no EER. "
            "Check that the file is complete."
        )
    ranking, warnings, other_sign = Ranking(bonafide, spoof), [], None
    eer = ranking.eer(settings.rule)
    won, lost = ranking.tie_range()
    if abs(lost - won) >= _TIES_MATTER:
        warnings.append(
            f"Ties matter in {file}: equal scores in both classes allow an EER from "
            f"{min(won, lost):.2f}% to {max(won, lost):.2f}%. The asvspoof rule gives {lost:.2f}%, "
            f"and the interpolated rule {ranking.eer('interpolated'):.2f}%."
        )
    if eer > 50:
        other_sign = Ranking(-bonafide, -spoof).eer(settings.rule)
        other = SPOOF if settings.higher == BONAFIDE else BONAFIDE
        if other_sign < 50:
            warnings.append(
                f"The sign of {file} may be reversed: --higher {other} gives {other_sign:.2f}%. "
                "It was not flipped, since real EERs above 50% exist."
            )
    return eer, other_sign, warnings
