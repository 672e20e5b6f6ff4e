"""The template environment and the style sheet that all HTML pages share."""

from collections.abc import Callable
from importlib import metadata, resources

import jinja2
from markupsafe import Markup

from manilock.model.lock import short_hash
from manilock.text import pluralize


def page_templates(package: str, sanitize: Callable[[str], str]) -> jinja2.Environment:
    """Return the templates in a package. Every text passes through `sanitize`, and is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: sanitize(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(count=pluralize, short=short_hash, number="{:,}".format)
    style = resources.files("manilock.reports").joinpath("page/page.css").read_text("utf-8")
    templates.globals.update(style=Markup(style), version=metadata.version("manilock"))
    return templates
