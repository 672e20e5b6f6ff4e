"""Checking which audio a score file is for, from the run that wrote it and the paths in it."""

import os
from collections.abc import Sequence
from itertools import combinations

import pyarrow.compute as pc

from manilock.commands.score.score_files import ScoreRows
from manilock.commands.shared.rendition import OpenRendition
from manilock.commands.shared.run_evidence import find_doubt
from manilock.commands.shared.seeds import seed_obstacles
from manilock.errors import InputError, UsageError
from manilock.model.lock import short_hash
from manilock.model.manifest import SEGMENT_COLUMNS
from manilock.model.paths import media_type
from manilock.model.records import RunRecord, UsedPin
from manilock.model.splits import is_split_word, split_use
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.scan.file_hashes import hash_path
from manilock.scan.workers import Workers
from manilock.text import manilock_command, pluralize

#: How many of the files that a score file names are hashed, if no run shows what was read.
_SAMPLE_FILES = 32


def check_origins(project: Project, side: OpenRendition, files: Sequence[ScoreRows]) -> list[str]:
    """Refuse files that hold scores of other audio, or of different systems. Return warnings."""
    warnings = [text for rows in files for text in check_origin(project, side, rows)]
    if len(files) > 1:
        records = Records(project, [])
        _require_seeds([(rows.origin, records.writers(rows.file.sha256)) for rows in files])
    return warnings


def check_origin(project: Project, side: OpenRendition, rows: ScoreRows) -> list[str]:
    """Refuse a file that is shown to hold scores of audio other than the pin's. Return warnings."""
    if not side.pin:
        return []
    sha256, name = rows.file.sha256, side.name.rpartition(":")[2].partition("~")[0]
    writers = Records(project, []).writers(sha256)  # A damaged record must not stop `score`.
    mismatches = [_find_run_mismatch(project, run, side, name, rows) for run in writers]
    mismatch = mismatches[0] if mismatches and all(mismatches) else ""
    if not mismatch and not any(_confirmed_pins(run, sha256) for run in writers):
        mismatch = find_path_mismatch(side, rows)
    if mismatch:
        raise InputError(
            f"{rows.origin} does not hold the scores of pin '{side.name}': {mismatch}. Name the "
            "pin that was scored. To use only this pin's labels, name its manifest instead: "
            f"`{manilock_command('score', side.pin.manifest, rows.origin)}`."
        )
    runs_on_pin = [run for run in writers if name in run.pins]
    doubts = [find_doubt(project, run, name, sha256) for run in runs_on_pin]
    return (
        [f"{runs_on_pin[0].id} wrote {rows.origin}, but {doubts[0]}."]
        if runs_on_pin and all(doubts)
        else []
    )


def find_path_mismatch(side: OpenRendition, rows: ScoreRows) -> str:
    """Describe how the file's paths point to other audio or another split, or return ""."""
    step = len(rows.names) // _SAMPLE_FILES + 1
    clips = side.manifest.clips.select(["id", "path", "sha256", "split", *SEGMENT_COLUMNS]).take(
        rows.clips[::step]
    )
    root = os.path.realpath(side.location.root) if side.location else ""
    for name, clip in zip(rows.names[::step], clips.to_pylist(), strict=True):
        if "/" not in name:
            continue
        if media_type(name) and os.path.isfile(name):
            # The pin's own file may have changed since it was scored, so it is not hashed.
            is_pinned_file = os.path.realpath(name) == os.path.realpath(
                os.path.join(root, clip["path"])
            )
            if clip[SEGMENT_COLUMNS[1]]:
                continue  # A file that holds a segment alone has other bytes.
            if not is_pinned_file and hash_path(name, name, Workers(1)).sha256 != clip["sha256"]:
                return f"it names a file with other bytes than the clip {clip['id']!r}"
        elif (folder := _split_folder(name)) and (
            split := clip["split"] or _split_folder(clip["path"])
        ):
            differ = is_split_word(split) and split_use(folder) != split_use(split)
            if differ and f"/{folder}/" not in f"/{clip['path']}":
                return f"it names files in {folder}/, but the clip {clip['id']!r} is in {split}"
    return ""


def _split_folder(path: str) -> str | None:
    """Return the folder that names a split, if one lies just above the file."""
    folders = path.split("/")[-3:-1]
    return next(filter(is_split_word, reversed(folders)), None)


def _confirmed_pins(run: RunRecord, sha256: str) -> list[str]:
    """Return the pins whose scores the run's record shows this file to hold."""
    return [name for name, scores in run.scores_in(sha256).items() if not scores.doubt]


def _find_run_mismatch(
    project: Project, run: RunRecord, side: OpenRendition, name: str, rows: ScoreRows
) -> str:
    """Describe how the run's record shows that the scores are of other audio, or return ""."""
    assert side.pin
    stored, confirmed = run.scores_in(rows.file.sha256), _confirmed_pins(run, rows.file.sha256)
    for pin, scores in stored.items():
        if scores.contradicted and not confirmed and run.pins[pin].digest == side.pin.digest:
            return f"{run.id} wrote it, and {scores.doubt}"
    handed = [pin for pin, used in run.corpora.items() if used.location == "handed"]
    unconfirmed = [pin for pin, scores in stored.items() if not scores.contradicted]
    mismatches = []
    for pin in confirmed or (unconfirmed if stored else handed or list(run.corpora)):
        used = run.pins[pin]
        context = f"{run.id} wrote it for pin '{pin}' at version {short_hash(used.version)}"
        steps = side.pin.transform.steps if side.pin.transform else ()
        if differing := _count_differing_clips(project, used, side, rows, by_id=not stored):
            mismatches.append(
                f"{context}, which has other audio for {pluralize(differing, 'clip')}"
            )
        elif confirmed and pin != name and used.steps != steps:
            mismatches.append(f"{context}, with another transform")
        elif differing == 0:
            return ""
    return mismatches[0] if mismatches else ""


def _count_differing_clips(
    project: Project, used: UsedPin, side: OpenRendition, rows: ScoreRows, by_id: bool
) -> int | None:
    """Count the scored clips whose bytes the run's pin did not have, or None if no id is shared."""
    if side.pin and used.digest == side.pin.digest:
        return 0
    run_clips = project.manifest(used).clips_by_content
    scored_clips = side.manifest.clips_by_content.select(["id", "sha256"]).take(rows.scored)
    same_id = run_clips["sha256"].take(pc.index_in(scored_clips["id"], run_clips["id"]))
    if by_id and same_id.null_count == len(scored_clips):
        return None
    # A clip that the run's pin has under another id counts by its bytes.
    same = pc.coalesce(
        pc.equal(same_id, scored_clips["sha256"]),
        pc.is_in(scored_clips["sha256"], run_clips["sha256"]),
    )
    return int(pc.sum(pc.invert(same)).as_py() or 0)


def _require_seeds(files: Sequence[tuple[str, Sequence[RunRecord]]]) -> None:
    """Raise `UsageError` if the runs that wrote two of the files differ in more than the seed."""
    for (a, ours), (b, theirs) in combinations(files, 2):
        obstacles = [seed_obstacles(x, y) for x in ours for y in theirs]
        if obstacles and all(obstacles):
            raise UsageError(
                f"{a} and {b} cannot be averaged as seeds of one system, since their runs differ "
                f"in more than the seed ({obstacles[0][0]}). Give each file on its own."
            )
