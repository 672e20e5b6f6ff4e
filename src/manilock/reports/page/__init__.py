"""A diff as one HTML file that needs nothing else.

The template escapes every value, the script writes only text nodes, and the page's own security
policy lets it run no other script and make no request.
"""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from importlib import resources

import pyarrow as pa
from markupsafe import Markup

from manilock.reports import outline, score_plots
from manilock.reports.clip_lines import KINDS, clip_row
from manilock.reports.page import spectrograms
from manilock.reports.page.rows import MAX_ROWS, SideFields, rows_as_json
from manilock.reports.templates import page_templates
from manilock.results.diff import GRID, Comparison

_MAX_FILES = 200


def render_page(
    result: Comparison,
    table: pa.Table,
    examples: Sequence[spectrograms.Example],
    players: bool,
    *,
    fields: SideFields | None = None,
    command: str | None = None,
) -> bytes:
    """Return the page.

    Args:
        result: The diff.
        table: A row for each clip that differs, perhaps with its scores.
        examples: The clips to draw.
        players: Whether to embed the examples' audio.
        fields: More columns for the rows of `table`, which can be searched and inspected.
        command: The command that draws a clip, up to the clip's id.
    """
    result, sanitize = outline.without_local_paths(result), outline.value_sanitizer(result)
    script = resources.files(__name__).joinpath("page.js").read_text("utf-8")
    drawn = [example.clip for example in examples]
    rows = rows_as_json(result, table, fields or {}, drawn, command) if result.clips else Markup()
    text = (
        page_templates(__name__, sanitize)
        .get_template("page.html")
        .render(
            result=result,
            findings=list(outline.finding_lines(result)),
            breakdowns=list(outline.breakdowns(result)),
            figures=[spectrograms.draw(example, players) for example in examples],
            files=result.files[:_MAX_FILES],
            rows=rows,
            rows_key=hashlib.sha256(rows.encode()).hexdigest()[:16],
            command=command or "",
            example_numbers={clip.b: number for number, clip in enumerate(drawn, 1)},
            kinds=KINDS,
            max_rows=MAX_ROWS,
            outline=outline,
            spectrograms=spectrograms,
            score_plots=score_plots,
            grid=GRID,
            clip_row=clip_row,
            script=Markup(script),
            script_hash=Markup(b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        )
    )
    return text.encode()
