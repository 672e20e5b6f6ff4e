"""Write the files that `diff` can produce: an HTML page, and a table of the clips that differ."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from manilock.commands.diff.gap.plots import downsample_plots
from manilock.commands.diff.views.examples import ClipKey, Sides, load_examples
from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.outputs import require_replaceable, resolve_output_file, write_output
from manilock.errors import UsageError
from manilock.model.output_checksum import with_checksum
from manilock.project.project import Project
from manilock.reports import clip_table
from manilock.results.diff import ClipDiff, Comparison
from manilock.results.plot_data import GapPlots

_TABLE_WRITERS = {".csv": clip_table.table_as_csv, ".parquet": clip_table.table_as_parquet}


class ReportFiles(NamedTuple):
    """The files to write, and the options for writing them."""

    html: Path | None
    table: Path | None
    table_suffix: str
    players: bool
    audio: bool
    project: Project
    force: bool
    #: The command that draws a clip, up to the clip's id.
    command: str | None = None


def plan_reports(
    html: PathLike | None,
    table: PathLike | None,
    players: bool,
    audio: bool,
    inputs: Sequence[str],
    project: Project,
    force: bool = False,
    examples: Sequence[str] = (),
    command: str | None = None,
) -> ReportFiles:
    """Check the options for the report files, so that a mistake is refused before audio is read."""
    if players and not (html and audio):
        raise UsageError("--players puts audio in the page. Give --html FILE, and no --no-audio.")
    if examples and not (html and audio):
        raise UsageError("--example draws a clip in the page. Give --html FILE, and no --no-audio.")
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
    return ReportFiles(page_file, table_file, suffix, players, audio, project, force, command)


def write_reports(
    result: Comparison,
    sides: Sides,
    plots: GapPlots | None,
    request: ReportFiles,
    requested: Sequence[ClipKey] = (),
) -> Comparison:
    """Write the requested files, and return the result with its breakdown and plots.

    `requested` are clips that the page must draw.
    """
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
    scored = plots if plots and len(plots.curves) == 2 else None
    if request.table:
        output_table = clip_table.clip_table(parts)
        if scored:
            output_table = clip_table.with_scores(output_table, scored)
        data = _TABLE_WRITERS[request.table_suffix](output_table)
        require_replaceable(request.table, request.project, "table", request.force, data)
        files.append((request.table, data, "table"))
    if request.html:
        # The page needs Jinja and the audio libraries, which are loaded only if one is written.
        from manilock.reports.page import render_page

        scores = {}
        if scored:
            table = clip_table.with_scores(table, scored)
            pairs = zip(scored.scores_a.tolist(), scored.scores_b.tolist(), strict=True)
            scores = dict(zip(scored.ids, pairs, strict=True))
        examples, warnings = (
            load_examples(result.clips, sides, requested, scores) if request.audio else ([], [])
        )
        result = replace(result, warnings=(*result.warnings, *warnings))
        fields = clip_table.side_fields(parts)
        text = render_page(
            result, table, examples, request.players, fields=fields, command=request.command
        ).decode()
        files.append((request.html, with_checksum(text, "page").encode(), "page"))
    for file, data, kind in files:
        write_output(file, data, request.project, kind)
    return result
