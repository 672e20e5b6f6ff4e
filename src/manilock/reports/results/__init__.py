"""The results for publishing, as Markdown, LaTeX or HTML."""

from collections.abc import Callable, Iterable
from importlib import resources

from manilock.model.gates import Report
from manilock.model.stamps import stamped
from manilock.reports.results.blocks import Block
from manilock.reports.results.latex import latex
from manilock.reports.results.markdown import markdown
from manilock.reports.results.outline import outline
from manilock.reports.sharing import Shareable


def rendered(report: Report) -> str:
    blocks, shown = list(outline(report)), Shareable(())
    if report.format == "html":
        return stamped(_html(blocks, shown), "report")
    lines = markdown if report.format == "markdown" else latex
    text = "".join("\n".join(lines(block, shown)) + "\n\n" for block in blocks)
    return stamped(text, "report", latex=report.format == "latex")


def _html(blocks: Iterable[Block], shown: Callable[[str], str]) -> str:
    import jinja2
    from markupsafe import Markup

    files = resources.files("manilock.reports")
    template: jinja2.Template = jinja2.Template(
        files.joinpath("results/results.html").read_text("utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: shown(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(
        blocks=[(type(block).__name__, block) for block in blocks],
        style=Markup(files.joinpath("page/page.css").read_text("utf-8")),
    )
