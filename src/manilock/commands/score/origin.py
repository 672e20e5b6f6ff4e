"""Whose scores a file holds, as the run that wrote it and the paths in it show."""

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
from manilock.model.paths import media_type
from manilock.model.records import RunRecord, UsedPin
from manilock.model.splits import is_split_word, split_use
from manilock.project.project import Project
from manilock.project.records import Records
from manilock.scan.file_hashes import hash_path
from manilock.scan.workers import Workers
from manilock.text import manilock_command, pluralize

#: How many of the files that a score file names are hashed, where no run tells what it read.
_SAMPLE_FILES = 32


def check_origins(project: Project, side: OpenRendition, files: Sequence[ScoreRows]) -> list[str]:
    """Refuse files that hold scores of other audio, or of different systems. Return warnings."""
    warnings = [text for rows in files for text in check_origin(project, side, rows)]
    if len(files) > 1:
        records = Records(project, [])
        _require_seeds([(rows.origin, records.writers(rows.file.sha256)) for rows in files])
    return warnings


def check_origin(project: Project, side: OpenRendition, rows: ScoreRows) -> list[str]:
    """Refuse a file that is shown to hold scores of other audio than a pin's. Return warnings."""
    if not side.pin:
        return []
    sha256, name = rows.file.sha256, side.name.rpartition(":")[2].partition("~")[0]
    writers = Records(project, []).writers(sha256)  # A damaged record must not stop `score`.
    faults = [_other_audio(project, run, side, name, rows) for run in writers]
    fault = faults[0] if faults and all(faults) else ""
    if not fault and not any(_tied(run, sha256) for run in writers):
        fault = path_fault(side, rows)
    if fault:
        raise InputError(
            f"{rows.origin} does not hold the scores of {side.name}: {fault}. Name the pin that "
            f"was scored. To use only the labels of {side.name}, name its manifest instead: "
            f"`{manilock_command('score', side.pin.manifest, rows.origin)}`."
        )
    own = [run for run in writers if name in run.pins]
    doubts = [find_doubt(project, run, name, sha256) for run in own]
    return [f"{own[0].id} wrote {rows.origin}, but {doubts[0]}."] if own and all(doubts) else []


def path_fault(side: OpenRendition, rows: ScoreRows) -> str:
    """Say so if the file's own paths lead to other audio on this machine, or to another split."""
    step = len(rows.names) // _SAMPLE_FILES + 1
    clips = side.manifest.clips.select(["id", "path", "sha256", "split"]).take(rows.clips[::step])
    root = os.path.realpath(side.location.root) if side.location else ""
    for name, clip in zip(rows.names[::step], clips.to_pylist(), strict=True):
        if "/" not in name:
            continue
        if media_type(name) and os.path.isfile(name):
            # The pin's own file may have changed since it was scored, which says nothing of then.
            own = os.path.realpath(name) == os.path.realpath(os.path.join(root, clip["path"]))
            if not own and hash_path(name, name, Workers(1)).sha256 != clip["sha256"]:
                return f"it names a file with other bytes than the clip {clip['id']!r}"
        elif (said := _split_folder(name)) and (
            split := clip["split"] or _split_folder(clip["path"])
        ):
            differ = is_split_word(split) and split_use(said) != split_use(split)
            if differ and f"/{said}/" not in f"/{clip['path']}":
                return f"it names files in {said}/, but the clip {clip['id']!r} is in {split}"
    return ""


def _split_folder(path: str) -> str | None:
    """Return the folder that names a split, if one lies just above the file."""
    folders = path.split("/")[-3:-1]
    return next(filter(is_split_word, reversed(folders)), None)


def _tied(run: RunRecord, sha256: str) -> list[str]:
    return [name for name, kept in run.scores_in(sha256).items() if not kept.doubt]


def _other_audio(
    project: Project, run: RunRecord, side: OpenRendition, name: str, rows: ScoreRows
) -> str:
    """Say how the run's record shows that the rows are scores of other audio, if it does."""
    assert side.pin
    kept, tied = run.scores_in(rows.file.sha256), _tied(run, rows.file.sha256)
    for pin, scores in kept.items():
        if scores.contradicted and not tied and run.pins[pin].digest == side.pin.digest:
            return f"{run.id} wrote it, and {scores.doubt}"
    handed = [pin for pin, used in run.corpora.items() if used.location == "handed"]
    unsure = [pin for pin, scores in kept.items() if not scores.contradicted]
    faults = []
    for pin in tied or (unsure if kept else handed or list(run.corpora)):
        used = run.pins[pin]
        on = f"{run.id} wrote it for {pin} at version {short_hash(used.version)}"
        steps = side.pin.transform.steps if side.pin.transform else ()
        if differing := _differing_clips(project, used, side, rows, by_id=not kept):
            faults.append(f"{on}, which has other audio for {pluralize(differing, 'clip')}")
        elif tied and pin != name and used.steps != steps:
            faults.append(f"{on}, with another transform")
        elif differing == 0:
            return ""
    return faults[0] if faults else ""


def _differing_clips(
    project: Project, used: UsedPin, side: OpenRendition, rows: ScoreRows, by_id: bool
) -> int | None:
    """Count the scored clips whose bytes the run's pin did not have. None if it is unrelated."""
    if side.pin and used.digest == side.pin.digest:
        return 0
    then = project.manifest(used).clips
    now = side.manifest.clips.select(["id", "sha256"]).take(rows.scored)
    same_id = then["sha256"].take(pc.index_in(now["id"], then["id"]))
    if by_id and same_id.null_count == len(now):
        return None
    # A clip that the run's pin has under another id counts by its bytes.
    same = pc.coalesce(pc.equal(same_id, now["sha256"]), pc.is_in(now["sha256"], then["sha256"]))
    return int(pc.sum(pc.invert(same)).as_py() or 0)


def _require_seeds(files: Sequence[tuple[str, Sequence[RunRecord]]]) -> None:
    for (a, ours), (b, theirs) in combinations(files, 2):
        obstacles = [seed_obstacles(x, y) for x in ours for y in theirs]
        if obstacles and all(obstacles):
            raise UsageError(
                f"{a} and {b} cannot be averaged as seeds of one system, since their runs differ "
                f"in more than the seed ({obstacles[0][0]}). Give each file on its own."
            )
