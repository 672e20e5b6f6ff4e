"""Choosing the clips to score, and checking that they can be grouped and resampled as asked."""

import numpy as np

from manilock.commands.score.eer import Ints
from manilock.commands.score.join import clip_classes, require_both_classes, unscored_trials
from manilock.commands.score.speakers import FEW_SPEAKERS
from manilock.commands.score.trials import Trials
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import UsageError
from manilock.model.scores import ScoreSettings
from manilock.model.selection import Condition, allowed_values
from manilock.text import truncated_list

_MAX_GROUPS = 5000


def check_selection(side: OpenRendition, settings: ScoreSettings) -> tuple[Ints, Ints]:
    """Return every clip's class, and the clips to score. Those must include both classes."""
    clips = unscored_trials(side, clip_classes(side, settings.bonafide))
    selected = _select_clips(side, clips, settings)
    require_both_classes(side.name, clips.take(selected, "label"))
    return clips.classes, selected


def _select_clips(side: OpenRendition, clips: Trials, settings: ScoreSettings) -> Ints:
    """Return the clips that satisfy the conditions. One on attacks keeps all bona fide clips."""
    where = [*settings.where, *(f"split={split}" for split in settings.split)]
    predicates, stated_fields = allowed_values(where), side.manifest.stated_fields
    resampled = ["speaker"] if settings.resample == "speaker" else []
    for field in (*settings.by, *predicates, *resampled):
        if field not in stated_fields:
            known = truncated_list(stated_fields, 12) or "none"
            raise UsageError(f"'{side.name}' gives no {field}. Its fields are: {known}.")
    values = {field: clips.codes(field) for field in predicates}
    for field, _, value in map(Condition.parse, where):
        if value not in (names := values[field][0]):
            raise UsageError(
                f"No clip of '{side.name}' has {field} {value}. "
                f"Use one of: {truncated_list(list(filter(None, names)), 20)}."
            )
    is_selected = np.ones(len(clips), bool)
    for field, (names, codes) in values.items():
        passed = np.array(list(map(predicates[field], names)))[codes]
        is_selected &= passed | (clips.is_bonafide & (field == "attack"))
    if not is_selected.any():
        raise UsageError(
            f"No clip of '{side.name}' satisfies all of {', '.join(where)}. Remove a condition."
        )
    return np.flatnonzero(is_selected)


def check_groups(name: str, trials: Trials, settings: ScoreSettings) -> list[str]:
    """Check that `by` and `resample` can be used on these trials, and return any warnings."""
    for field in settings.by:
        if (values := len(trials.clips[field].unique())) > _MAX_GROUPS:
            raise UsageError(
                f"'{name}' has {values:,} values of {field}, and --by takes at most "
                f"{_MAX_GROUPS:,}. Use another field, or narrow the clips with --where."
            )
    if settings.resample != "speaker" or not settings.bootstrap:
        return []
    if (speakers := count_speakers(name, trials)) < FEW_SPEAKERS:
        return [f"An interval from only {speakers} speakers is likely to be too narrow."]
    return []


def count_speakers(name: str, trials: Trials) -> int:
    """Return the number of speakers to resample, which every trial must have one of."""
    speakers, _ = trials.codes("speaker")
    if "" in speakers or len(speakers) < 2:
        raise UsageError(
            f"--resample speaker needs two speakers or more in '{name}', and a speaker for "
            "every clip. Use --resample clip."
        )
    return len(speakers)
