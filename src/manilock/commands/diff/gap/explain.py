"""`diff --scores`: how much of a gap in EER the differences between two sides account for."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from manilock.commands.diff.gap.conclusion import write_conclusion
from manilock.commands.diff.gap.parts import (
    ClipPairs,
    judge_claim,
    most_moved_clips,
    plot_data,
    reachable_range,
    split_gap,
)
from manilock.commands.explain.pattern import find_pattern
from manilock.commands.score.bootstrap import gap_interval
from manilock.commands.score.eer import Ints
from manilock.commands.score.join import (
    clip_classes,
    compute_eer,
    join_scores,
    official_phase,
    require_both_classes,
    unscored_trials,
)
from manilock.commands.score.origin import check_origin
from manilock.commands.score.score_files import read_score_file
from manilock.commands.score.trials import NO_CLASS, Trials
from manilock.commands.shared.rendition import OpenRendition
from manilock.commands.shared.run_comparison import setup_differences
from manilock.errors import UsageError
from manilock.model.score_pattern import ScorePattern
from manilock.model.scores import ScoreFile, ScoreGap, ScoreSettings
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.results.diff import Diff
from manilock.results.plot_data import GapPlots
from manilock.text import pluralize

_ASSUMPTION = "Identical and repacked clips keep their scores, and B's labels hold."


def explain_gap(
    a: OpenRendition,
    b: OpenRendition,
    diff: Diff,
    scores: Sequence[str],
    claimed: float | None,
    settings: ScoreSettings,
    project: Project,
) -> tuple[ScoreGap, GapPlots]:
    """Account for the gap between the two sides' EERs, and return it with the data for plots.

    `scores` names A's score file, and perhaps B's. With A's alone, the result is the range of EERs
    that B could have. `claimed` is an EER that was reported for B.
    """
    if claimed is not None and not 0 <= claimed <= 100:
        raise UsageError(f"--claimed {claimed:g} is not an EER. Give it in percent, such as 39.05.")
    rule, higher, bonafide = settings.rule, settings.higher, settings.bonafide
    tables = a.manifest.clips, b.manifest.clips
    hashed = not any(table["sha256"].null_count for table in tables)
    pairs = ClipPairs(tables[0]["id"].to_pylist(), tables[1]["id"].to_pylist(), diff, hashed)
    classes, notes = _classes_of_both(a, b, pairs, bonafide)
    for side, codes in zip((a, b), classes, strict=True):
        if phase := official_phase(side):
            field, _, value = phase.partition("=")
            codes[np.array(side.manifest.clips[field].to_pylist()) != value] = NO_CLASS
            notes.append(f"Only the eval phase of {side.name} counts, as in the official figures.")
    trials = [unscored_trials(side, codes) for side, codes in zip((a, b), classes, strict=True)]
    eers, files, warnings = [], [], []
    for side, clips in zip((a, b), trials, strict=True):
        require_both_classes(side.name, clips)
        if not official_phase(side) and (unlabelled := int((clips.classes == NO_CLASS).sum())):
            notes.append(f"Left out: {pluralize(unlabelled, 'clip')} of {side.name} with no class.")
    for index, (side, file) in enumerate(zip((a, b), scores, strict=False)):
        rows = read_score_file(side, file, settings)
        warnings += check_origin(project, side, rows)
        joined = join_scores(side, classes[index], rows, settings)
        eer, _, eer_warnings = compute_eer(joined.trials, file, settings)
        trials[index] = joined.trials
        eers.append(eer)
        files.append(rows.file)
        warnings += eer_warnings + joined.warnings
        if unscored := int(joined.trials.unscored.sum()):
            warnings.append(
                f"{file} has no score for {pluralize(unscored, 'clip')} of {side.name}."
            )
    if diff.transform:
        warnings.append("The transforms differ, so scores may move although the samples did not.")

    trials_a, trials_b = trials
    sign = 1 if higher == "bonafide" else -1
    gap = ScoreGap(
        rule=rule,
        higher=higher,
        files=tuple(files),
        eer_a=eers[0],
        unscored_a=int(trials_a.unscored.sum()),
        coverage_a=trials_a.coverage(),
        claimed=claimed,
    )
    if len(scores) == 2:
        eer_bounds = eers[1], eers[1]
        gap = replace(
            gap,
            eer_b=eers[1],
            unscored_b=int(trials_b.unscored.sum()),
            coverage_b=trials_b.coverage(),
            interval=gap_interval(trials_a, trials_b, pairs.partner, settings),
            moved=most_moved_clips(trials_a, trials_b, pairs, sign),
            pattern=_score_pattern(trials_a, trials_b, pairs, sign),
            **split_gap(trials_a, trials_b, pairs, rule),
        )
        if setup := _differing_setup(project, files):
            gap = _with_setup(gap, setup)
        if gap.shared_eer_a is None or gap.shared_eer_b is None:
            notes.append(
                "The clips that both sides scored lack a class, so the whole gap counts as "
                "membership."
            )
    else:
        eer_bounds, free = reachable_range(trials_a, trials_b, pairs, rule)
        gap = replace(gap, reachable=eer_bounds, free=free, assumption=_ASSUMPTION)
    if claimed is not None:
        gap = replace(gap, verdict=judge_claim(claimed, *eer_bounds))
    gap = replace(
        gap,
        conclusion=write_conclusion(gap, same=diff.same),
        notes=tuple(notes),
        warnings=tuple(dict.fromkeys(warnings)),
    )
    return gap, plot_data(trials_a, trials_b, pairs, sign)


def _score_pattern(a: Trials, b: Trials, pairs: ClipPairs, sign: int) -> ScorePattern:
    """Compare the scores as written, over B's clips."""
    return find_pattern(sign * pairs.scores_in_b_order(a.scores), sign * b.scores, b.clips).pattern


def _differing_setup(project: Project, files: Sequence[ScoreFile]) -> list[str]:
    """Return how the runs that wrote the two files differ, for the two runs that differ least."""
    records = Records(project, [])
    runs_a, runs_b = (records.writers(file.sha256) for file in files)
    return min((setup_differences(a, b) for a in runs_a for b in runs_b), key=len, default=[])


def _with_setup(gap: ScoreGap, setup: Sequence[str]) -> ScoreGap:
    """Count every moved score as unexplained, since another model can move any score."""
    assert gap.parts
    parts, clips = gap.parts, dict(gap.part_clips)
    clips["unexplained"] += clips["audio"] + clips["unknown"]
    moved = parts.audio + parts.unknown + parts.unexplained
    return replace(
        gap,
        setup=tuple(setup),
        parts=replace(parts, audio=0.0, unknown=0.0, unexplained=moved),
        part_clips=clips | {"audio": 0, "unknown": 0},
        audio_by_attack=(),
        audio_by_cause=(),
    )


def _classes_of_both(
    a: OpenRendition, b: OpenRendition, pairs: ClipPairs, bonafide: str | None
) -> tuple[list[Ints], list[str]]:
    """Return each side's classes. A side with no labels at all takes those of the other."""
    classes = [clip_classes(side, bonafide) for side in (a, b)]
    rows = pairs.partner[pairs.paired], np.flatnonzero(pairs.paired)
    labelled = ["label" in side.manifest.stated_fields for side in (a, b)]
    if labelled[0] == labelled[1]:
        return classes, []
    unlabelled, other = labelled.index(False), labelled.index(True)
    classes[unlabelled][rows[unlabelled]] = classes[other][rows[other]]
    names = a.name, b.name
    return classes, [f"{names[unlabelled]} has no labels, so it takes those of {names[other]}."]
