"""The files that `diff` writes: a page, and the table of clips."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.api.common import PathLike
from manilock.api.outputs import checked_output, require_replaceable, write_output
from manilock.api.sides import Opened
from manilock.errors import ManilockError, UsageError
from manilock.model.comparison import Comparison
from manilock.model.differences import ClipDiff
from manilock.model.stamps import stamped
from manilock.reports import clip_table
from manilock.reports.picking import examples
from manilock.scan.reading import hash_content
from manilock.sources.pack import Fault
from manilock.store.project import Project

if TYPE_CHECKING:
    from manilock.analysis.gap import GapPlots
    from manilock.audio.excerpts import Excerpt
    from manilock.reports.page.sounds import Example

_TABLES = {".csv": clip_table.table_as_csv, ".parquet": clip_table.table_as_parquet}
_PICTURED = ("replaced", "misplaced", "altered", "unknown", "removed", "added", "repacked")
_MOST_PICTURED = 16

#: The two sides, under the `pin` that their clips carry.
Sides = dict[str | None, tuple[Opened, Opened]]


class Reports(NamedTuple):
    html: Path | None
    table: Path | None
    table_suffix: str
    players: bool
    audio: bool
    project: Project
    force: bool


def plan_reports(
    html: PathLike | None,
    table: PathLike | None,
    players: bool,
    audio: bool,
    inputs: Sequence[str],
    project: Project,
    force: bool = False,
) -> Reports:
    """Refuse a bad request before any audio is read."""
    if players and not (html and audio):
        raise UsageError("--players puts audio in the page. Give --html FILE, and no --no-audio.")
    suffix = Path(table or "").suffix.lower()
    if table is not None and suffix not in _TABLES:
        raise UsageError(f"Cannot tell the format of {os.fspath(table)}. End it .csv or .parquet.")
    page_file, table_file = (
        None if file is None else checked_output(file, inputs, project, kind, force)
        for file, kind in ((html, "page"), (table, "table"))
    )
    if page_file and page_file == table_file:
        raise UsageError("--html and --table name one file. Give each its own.")
    return Reports(page_file, table_file, suffix, players, audio, project, force)


def report(
    result: Comparison, sides: Sides, plots: "GapPlots | None", wanted: Reports
) -> Comparison:
    """Write the wanted files, and return the result with its breakdown and plots."""
    if plots:
        from manilock.analysis.thinning import thinned

        result = replace(result, plots=thinned(plots))
    clips: dict[str | None, list[ClipDiff]] = {pin: [] for pin in sides}
    for clip in result.clips:
        clips[clip.pin].append(clip)
    parts = [clip_table.Part(clips[pin], a.manifest, b.manifest) for pin, (a, b) in sides.items()]
    labelled = list(map(clip_table.labelled, parts))
    table = clip_table.clip_table(labelled)
    isolating = [finding.field for finding in result.findings if finding.field]
    result = replace(result, breakdown=tuple(clip_table.break_down(labelled, table, isolating)))

    files = []
    if wanted.table:
        exact = clip_table.clip_table(parts)
        if plots and len(plots.curves) == 2:
            exact = clip_table.with_scores(exact, plots)
        data = _TABLES[wanted.table_suffix](exact)
        require_replaceable(wanted.table, wanted.project, "table", wanted.force, data)
        files.append((wanted.table, data, "table"))
    if wanted.html:
        from manilock.reports.page import page

        pictured = list(_examples(result, sides)) if wanted.audio else []
        text = page(result, table, pictured, wanted.players).decode()
        files.append((wanted.html, stamped(text, "page").encode(), "page"))
    for file, data, kind in files:
        write_output(file, data, wanted.project, kind)
    return result


def _examples(result: Comparison, sides: Sides) -> Iterator["Example"]:
    from manilock.reports.page.sounds import Example

    for clip in examples(result.clips, _PICTURED, _MOST_PICTURED):
        a, b = map(_sound, sides[clip.pin], (clip.a, clip.b))
        if not (isinstance(a, str) and isinstance(b, str)):
            yield Example(clip, a, b)


def _sound(side: Opened, clip: str | None) -> "Excerpt | str":
    """Return a clip's sound if its file still holds the compared bytes, or else why not."""
    from manilock.audio.excerpts import DecodeError, excerpt

    if clip is None:
        return "Not on this side."
    if item := side.audio().get(clip):
        clips = side.manifest.clips
        sha256 = clips["sha256"][pc.index(clips["id"], clip).as_py()].as_py()
        try:
            for opened in item.pack.read([item.key]):
                if not isinstance(opened, Fault) and hash_content(opened[0])[0] == sha256:
                    return excerpt(opened[0])
        except DecodeError as error:
            return f"Cannot be drawn: {error}."
        except (ManilockError, OSError):
            pass
    return "The audio of this side is not at hand."
