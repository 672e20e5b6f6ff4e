"""`diff --scores`: how much of a gap in EER the differences between two sides account for."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from manilock.commands.diff.gap import parts as accounting
from manilock.commands.diff.gap.conclusion import write_conclusion
from manilock.commands.diff.gap.parts import ClipPairs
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
from manilock.commands.score.trials import NO_CLASS
from manilock.commands.shared.rendition import OpenRendition
from manilock.commands.shared.run_comparison import setup_differences
from manilock.errors import UsageError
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
    """`scores` names A's score file, and perhaps B's. `claimed` is an EER reported for B."""
    if claimed is not None and not 0 <= claimed <= 100:
        raise UsageError(f"--claimed {claimed:g} is not an EER. Give it in percent, such as 39.05.")
    rule, higher, bonafide = settings.rule, settings.higher, settings.bonafide
    tables = a.manifest.clips, b.manifest.clips
    hashed = not any(table["sha256"].null_count for table in tables)
    links = ClipPairs(tables[0]["id"].to_pylist(), tables[1]["id"].to_pylist(), diff, hashed)
    classes, notes = _classes(a, b, links, bonafide)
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
        eer, _, remarks = compute_eer(joined.trials, file, settings)
        trials[index] = joined.trials
        eers.append(eer)
        files.append(rows.file)
        warnings += remarks + joined.warnings
        if unscored := int(joined.trials.unscored.sum()):
            warnings.append(
                f"{file} has no score for {pluralize(unscored, 'clip')} of {side.name}."
            )
    if diff.transform:
        warnings.append("The transforms differ, so scores may move although the samples did not.")

    old, new = trials
    sign = 1 if higher == "bonafide" else -1
    gap = ScoreGap(
        rule=rule,
        higher=higher,
        files=tuple(files),
        eer_a=eers[0],
        unscored_a=int(old.unscored.sum()),
        coverage_a=old.coverage(),
        claimed=claimed,
    )
    if len(scores) == 2:
        possible = eers[1], eers[1]
        gap = replace(
            gap,
            eer_b=eers[1],
            unscored_b=int(new.unscored.sum()),
            coverage_b=new.coverage(),
            interval=gap_interval(old, new, links.partner, settings),
            moved=accounting.moved_most(old, new, links, sign),
            **accounting.split_gap(old, new, links, rule),
        )
        if setup := _setup(project, files):
            gap = _with_setup(gap, setup)
        if gap.shared_eer_a is None or gap.shared_eer_b is None:
            notes.append("The clips that both sides scored lack a class, so all is membership.")
    else:
        possible, free = accounting.reachable_range(old, new, links, rule)
        gap = replace(gap, reachable=possible, free=free, assumption=_ASSUMPTION)
    if claimed is not None:
        gap = replace(gap, verdict=accounting.judge_claim(claimed, *possible))
    gap = replace(
        gap,
        conclusion=write_conclusion(gap, same=diff.same),
        notes=tuple(notes),
        warnings=tuple(dict.fromkeys(warnings)),
    )
    return gap, accounting.plot_data(old, new, links, sign)


def _setup(project: Project, files: Sequence[ScoreFile]) -> list[str]:
    """Return what differs between the runs that wrote the two files, unless two of them agree."""
    records = Records(project, [])
    ours, theirs = (records.writers(file.sha256) for file in files)
    return min((setup_differences(a, b) for a in ours for b in theirs), key=len, default=[])


def _with_setup(gap: ScoreGap, setup: Sequence[str]) -> ScoreGap:
    """Under another model every score may move, so no move can be put down to the audio."""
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


def _classes(
    a: OpenRendition, b: OpenRendition, links: ClipPairs, bonafide: str | None
) -> tuple[list[Ints], list[str]]:
    """Return each side's classes. A side with no labels at all takes those of the other."""
    classes = [clip_classes(side, bonafide) for side in (a, b)]
    rows = links.partner[links.paired], np.flatnonzero(links.paired)
    labelled = ["label" in side.manifest.stated_fields for side in (a, b)]
    if labelled[0] == labelled[1]:
        return classes, []
    bare, other = labelled.index(False), labelled.index(True)
    classes[bare][rows[bare]] = classes[other][rows[other]]
    return classes, [
        f"{(a, b)[bare].name} has no labels, so it takes those of {(a, b)[other].name}."
    ]
