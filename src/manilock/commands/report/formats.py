"""Rendering a report as Markdown, LaTeX, HTML or CSV."""

from collections.abc import Callable, Iterable
from importlib import resources

from manilock.commands.report.blocks import Block
from manilock.commands.report.csv_table import table_csv
from manilock.commands.report.latex import latex_lines
from manilock.commands.report.markdown import markdown_lines
from manilock.commands.report.outline import outline
from manilock.commands.report.paper_table import paper_table
from manilock.model.output_checksum import with_checksum, with_checksum_cell
from manilock.reports.path_shortener import PathShortener
from manilock.results.gates import Report


def render_report(report: Report, full: bool) -> str:
    """Return the document, with a checksum that shows whether it is edited later.

    LaTeX is the table alone, unless it is to be `full`.
    """
    shorten_paths = PathShortener(())
    if report.format == "csv":
        return with_checksum_cell(table_csv(report.table, shorten_paths))
    blocks = (
        [paper_table(report)] if report.format == "latex" and not full else list(outline(report))
    )
    if report.format == "html":
        return with_checksum(_render_html(blocks, shorten_paths), "report")
    block_lines = markdown_lines if report.format == "markdown" else latex_lines
    text = "".join("\n".join(block_lines(block, shorten_paths)) + "\n\n" for block in blocks)
    return with_checksum(text, "report", latex=report.format == "latex")


def _render_html(blocks: Iterable[Block], shorten_paths: Callable[[str], str]) -> str:
    import jinja2
    from markupsafe import Markup

    files = resources.files("manilock.reports")
    template: jinja2.Template = jinja2.Template(
        resources.files("manilock.commands.report").joinpath("results.html").read_text("utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: shorten_paths(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(
        blocks=[(type(block).__name__, block) for block in blocks],
        style=Markup(files.joinpath("page/page.css").read_text("utf-8")),
    )
