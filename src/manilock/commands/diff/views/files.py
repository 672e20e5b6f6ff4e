"""The files that `diff` writes: a page, and the table of clips."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.outputs import require_replaceable, resolve_output_file, write_output
from manilock.commands.shared.rendition import OpenRendition
from manilock.containers.base import ReadError
from manilock.errors import ManilockError, UsageError
from manilock.model.output_checksum import with_checksum
from manilock.project.project import Project
from manilock.reports import clip_table
from manilock.reports.examples import pick_examples
from manilock.results.diff import ClipDiff, Comparison
from manilock.scan.read import hash_content

if TYPE_CHECKING:
    from manilock.audio.excerpt import Excerpt
    from manilock.reports.page.spectrograms import Example
    from manilock.results.plot_data import GapPlots

_TABLES = {".csv": clip_table.table_as_csv, ".parquet": clip_table.table_as_parquet}
_PICTURED = ("replaced", "misplaced", "altered", "unknown", "removed", "added", "repacked")
_MAX_PICTURED = 16

#: The two sides, under the `pin` that their clips carry.
Sides = dict[str | None, tuple[OpenRendition, OpenRendition]]


class ReportFiles(NamedTuple):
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
) -> ReportFiles:
    """Refuse a bad request before any audio is read."""
    if players and not (html and audio):
        raise UsageError("--players puts audio in the page. Give --html FILE, and no --no-audio.")
    suffix = Path(table or "").suffix.lower()
    if table is not None and suffix not in _TABLES:
        raise UsageError(f"Cannot tell the format of {os.fspath(table)}. End it .csv or .parquet.")
    page_file, table_file = (
        None if file is None else resolve_output_file(file, inputs, project, kind, force)
        for file, kind in ((html, "page"), (table, "table"))
    )
    if page_file and page_file == table_file:
        raise UsageError("--html and --table name one file. Give each its own.")
    return ReportFiles(page_file, table_file, suffix, players, audio, project, force)


def write_reports(
    result: Comparison, sides: Sides, plots: "GapPlots | None", wanted: ReportFiles
) -> Comparison:
    """Write the wanted files, and return the result with its breakdown and plots."""
    if plots:
        from manilock.commands.diff.gap.plots import downsample_plots

        result = replace(result, plots=downsample_plots(plots))
    clips: dict[str | None, list[ClipDiff]] = {pin: [] for pin in sides}
    for clip in result.clips:
        clips[clip.pin].append(clip)
    parts = [
        clip_table.DiffPart(clips[pin], a.manifest, b.manifest) for pin, (a, b) in sides.items()
    ]
    labelled = list(map(clip_table.with_shared_fields, parts))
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
        from manilock.reports.page import render_page

        pictured = list(_examples(result, sides)) if wanted.audio else []
        text = render_page(result, table, pictured, wanted.players).decode()
        files.append((wanted.html, with_checksum(text, "page").encode(), "page"))
    for file, data, kind in files:
        write_output(file, data, wanted.project, kind)
    return result


def _examples(result: Comparison, sides: Sides) -> Iterator["Example"]:
    from manilock.reports.page.spectrograms import Example

    for clip in pick_examples(result.clips, _PICTURED, _MAX_PICTURED):
        a, b = map(_sound, sides[clip.pin], (clip.a, clip.b))
        if not (isinstance(a, str) and isinstance(b, str)):
            yield Example(clip, a, b)


def _sound(side: OpenRendition, clip: str | None) -> "Excerpt | str":
    """Return a clip's sound if its file still holds the compared bytes, or else why not."""
    from manilock.audio.excerpt import DecodeError, read_excerpt

    if clip is None:
        return "Not on this side."
    if item := side.audio().get(clip):
        clips = side.manifest.clips
        sha256 = clips["sha256"][pc.index(clips["id"], clip).as_py()].as_py()
        try:
            for opened in item.pack.read([item.key]):
                if not isinstance(opened, ReadError) and hash_content(opened[0])[0] == sha256:
                    return read_excerpt(opened[0])
        except DecodeError as error:
            return f"Cannot be drawn: {error}."
        except (ManilockError, OSError):
            pass
    return "The audio of this side is not at hand."
