"""Write the files that `diff` can produce: an HTML page, and a table of the clips that differ."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.commands.diff.gap.plots import downsample_plots
from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.outputs import require_replaceable, resolve_output_file, write_output
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import ManilockError, UsageError
from manilock.model.output_checksum import with_checksum
from manilock.project.project import Project
from manilock.reports import clip_table
from manilock.reports.examples import pick_examples
from manilock.results.diff import ClipDiff, Comparison
from manilock.results.plot_data import GapPlots

# The page needs Jinja and the audio libraries, which are loaded only if one is written.
if TYPE_CHECKING:
    from manilock.audio.excerpt import Excerpt
    from manilock.reports.page.spectrograms import Example

_TABLE_WRITERS = {".csv": clip_table.table_as_csv, ".parquet": clip_table.table_as_parquet}
_EXAMPLE_KINDS = ("replaced", "misplaced", "altered", "unknown", "removed", "added", "repacked")
_MAX_EXAMPLES = 16

#: The two sides of each comparison, by the `pin` field of its clips.
Sides = dict[str | None, tuple[OpenRendition, OpenRendition]]


class ReportFiles(NamedTuple):
    """The files to write, and the options for writing them."""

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
    """Check the options for the report files, so that a mistake is refused before audio is read."""
    if players and not (html and audio):
        raise UsageError("--players puts audio in the page. Give --html FILE, and no --no-audio.")
    suffix = Path(table or "").suffix.lower()
    if table is not None and suffix not in _TABLE_WRITERS:
        raise UsageError(
            f"Cannot tell the format of {os.fspath(table)}. End its name with .csv or .parquet."
        )
    page_file, table_file = (
        None if file is None else resolve_output_file(file, inputs, project, kind, force)
        for file, kind in ((html, "page"), (table, "table"))
    )
    if page_file and page_file == table_file:
        raise UsageError("--html and --table name one file. Give each a different file.")
    return ReportFiles(page_file, table_file, suffix, players, audio, project, force)


def write_reports(
    result: Comparison, sides: Sides, plots: GapPlots | None, request: ReportFiles
) -> Comparison:
    """Write the requested files, and return the result with its breakdown and plots."""
    if plots:
        result = replace(result, plots=downsample_plots(plots))
    clips: dict[str | None, list[ClipDiff]] = {pin: [] for pin in sides}
    for clip in result.clips:
        clips[clip.pin].append(clip)
    parts = [
        clip_table.DiffPart(clips[pin], a.manifest, b.manifest) for pin, (a, b) in sides.items()
    ]
    labelled = list(map(clip_table.with_shared_fields, parts))
    table = clip_table.clip_table(labelled)
    named_fields = [finding.field for finding in result.findings if finding.field]
    result = replace(result, breakdown=tuple(clip_table.break_down(labelled, table, named_fields)))

    files = []
    if request.table:
        output_table = clip_table.clip_table(parts)
        if plots and len(plots.curves) == 2:
            output_table = clip_table.with_scores(output_table, plots)
        data = _TABLE_WRITERS[request.table_suffix](output_table)
        require_replaceable(request.table, request.project, "table", request.force, data)
        files.append((request.table, data, "table"))
    if request.html:
        from manilock.reports.page import render_page

        examples = list(_load_examples(result, sides)) if request.audio else []
        text = render_page(result, table, examples, request.players).decode()
        files.append((request.html, with_checksum(text, "page").encode(), "page"))
    for file, data, kind in files:
        write_output(file, data, request.project, kind)
    return result


def _load_examples(result: Comparison, sides: Sides) -> Iterator["Example"]:
    from manilock.reports.page.spectrograms import Example

    for clip in pick_examples(result.clips, _EXAMPLE_KINDS, _MAX_EXAMPLES):
        a, b = map(_read_example_audio, sides[clip.pin], (clip.a, clip.b))
        if not (isinstance(a, str) and isinstance(b, str)):
            yield Example(clip, a, b)


def _read_example_audio(side: OpenRendition, clip: str | None) -> "Excerpt | str":
    """Return the start of a clip if its file is unchanged, or else the reason why it cannot."""
    from manilock.audio.excerpt import DecodeError, read_excerpt
    from manilock.scan.clip_audio import PinnedFile, decode_if_unchanged

    if clip is None:
        return "Not on this side."
    if ref := side.audio().get(clip):
        clips = side.manifest.clips
        sha256 = clips["sha256"][pc.index(clips["id"], clip).as_py()].as_py()
        try:
            if excerpt := decode_if_unchanged(PinnedFile(ref, sha256), read_excerpt):
                return excerpt
        except DecodeError as error:
            return f"Cannot be drawn: {error}."
        except ManilockError:
            pass
    return "The audio of this side is not available."
