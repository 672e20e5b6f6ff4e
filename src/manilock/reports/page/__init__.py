"""A diff as one HTML file that needs nothing else.

The template escapes every value, the script writes only text nodes, and the page's own security
policy lets it run no other script and make no request.
"""

import hashlib
from base64 import b64encode
from collections.abc import Callable, Sequence
from importlib import metadata, resources
from typing import Any

import jinja2
import msgspec
import pyarrow as pa
from markupsafe import Markup

from manilock.model.lock import short_hash
from manilock.reports import outline, score_plots
from manilock.reports.clip_lines import change_kind, clip_row
from manilock.reports.clip_table import field_values
from manilock.reports.page import spectrograms
from manilock.results.diff import GRID, Comparison
from manilock.text import pluralize

MAX_ROWS = 250_000
_MAX_FILES = 200


def render_page(
    result: Comparison, table: pa.Table, examples: Sequence[spectrograms.Example], players: bool
) -> bytes:
    """Return the page. `table` has the clips that differ, and `players` embeds example audio."""
    result, sanitize = outline.without_local_paths(result), outline.value_sanitizer(result)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: sanitize(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(count=pluralize, short=short_hash, number="{:,}".format)
    style, script = (
        resources.files(__name__).joinpath(name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    text = templates.get_template("page.html").render(
        result=result,
        findings=list(outline.finding_lines(result)),
        breakdowns=list(outline.breakdowns(result)),
        figures=[spectrograms.draw(example, players) for example in examples],
        files=result.files[:_MAX_FILES],
        rows=_rows_as_json(result, table, sanitize),
        max_rows=MAX_ROWS,
        outline=outline,
        spectrograms=spectrograms,
        score_plots=score_plots,
        grid=GRID,
        clip_row=clip_row,
        style=Markup(style),
        script=Markup(script),
        script_hash=Markup(b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        version=metadata.version("manilock"),
    )
    return text.encode()


def _rows_as_json(result: Comparison, table: pa.Table, sanitize: Callable[[str], str]) -> Markup:
    """Return the table as JSON, the most serious rows first. Each distinct value is stored once."""
    rank = {kind: index for index, kind in enumerate(outline.KINDS)}
    ranks = [rank[change_kind(clip)] for clip in result.clips]
    order = sorted(range(len(ranks)), key=ranks.__getitem__)[:MAX_ROWS]
    clips, table = [result.clips[row] for row in order], table.take(pa.array(order, pa.int64()))
    described = list(map(clip_row, clips))
    fields = dict.fromkeys(group.field for group in result.breakdown)
    columns: dict[str, list[Any]] = {
        "change": [row[0] for row in described],
        "clip": [row[1] for row in described],
        **{field: field_values(table, field) for field in (*fields, "speaker")},
        "causes": [", ".join(clip.causes) for clip in clips],
        "detail": [row[2] for row in described],
        "renamed": ["yes" * bool(clip.a and clip.b and clip.a != clip.b) for clip in clips],
        "fields": ["yes" * bool(clip.fields) for clip in clips],
    }
    encoded = {}
    for name, values in columns.items():
        codes: dict[str, int] = {}
        rows = [codes.setdefault(value or "", len(codes)) for value in values]
        encoded[name] = {"values": list(map(sanitize, codes)), "rows": rows}
    # With every "<" escaped, no value can close the script element around this JSON.
    return Markup(msgspec.json.encode(encoded).decode().replace("<", "\\u003c"))
