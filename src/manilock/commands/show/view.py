"""The terminal views of `show`, `log` and `remove`."""

from collections.abc import Iterator
from itertools import islice
from textwrap import wrap

from manilock.commands.claim.view import format_claim, format_claim_list
from manilock.commands.pin.view import count_rows, describe_size
from manilock.commands.run.view import format_run, format_run_list
from manilock.commands.shared.terminal import format_notes, format_source, format_table, heading
from manilock.model.lock import short_hash
from manilock.results.gates import Statement
from manilock.results.pins import History, PinDetails, RecipeSummary, Removal
from manilock.results.records import ListedClaim, ProjectOverview, RunReport
from manilock.text import escape_controls, pluralize


def format_details(
    result: PinDetails | RecipeSummary | ProjectOverview | RunReport | ListedClaim | Statement,
) -> Iterator[str]:
    match result:
        case PinDetails():
            yield from _format_pin_details(result)
        case RecipeSummary():
            yield from _format_recipe(result)
        case ProjectOverview():
            yield from _format_overview(result)
        case RunReport():
            yield from format_run(result)
        case ListedClaim():
            yield from format_claim(result)
        case Statement():
            yield escape_controls(result.statement)


def format_log(result: History) -> Iterator[str]:
    for age, pin in enumerate(result.versions):
        name = result.name + (f"~{age}" if age else "")
        yield heading(name, f"version {short_hash(pin.version)}, {pin.date}", "cyan")
        is_first = age == len(result.versions) - 1
        yield from format_table(
            [
                ("reason", pin.reason or ("first pinned" if is_first else "")),
                ("data", f"{pluralize(pin.counts.clips, 'clip')}, digest {short_hash(pin.digest)}"),
                ("source", format_source(pin.source, pin.ref, pin.revision)),
                ("selection", str(pin.selection) if pin.selection else ""),
            ]
        )


def format_removal(result: Removal) -> Iterator[str]:
    yield heading("Removed", f"{', '.join(result.removed)}. The data and manifests stay.", "green")


def _format_pin_details(result: PinDetails) -> Iterator[str]:
    pin, recipe = result.pin, result.recipe
    formats = (f"{count:,} at {format}" for format, count in islice(result.formats.items(), 4))
    yield heading(result.name, describe_size(pin.counts), "cyan")
    yield from format_table(
        [
            ("corpus", recipe.title if recipe else pin.recipe),
            ("rendition", recipe.renditions.get(pin.rendition, "") if recipe else pin.rendition),
            ("source", pin.source),
            (
                "revision",
                pin.revision + (f" ({pin.ref})" if pin.ref not in ("", pin.revision) else ""),
            ),
            *((name, value) for name, value in pin.origin.items() if name != "listing"),
            ("selection", str(pin.selection)),
            ("transform", str(pin.transform or "")),
            ("protocol", ", ".join(protocol.path for protocol in pin.options.protocols)),
            *count_rows(pin.counts),
            ("speakers", f"{result.speakers:,}" if result.speakers else ""),
            ("audio", ", ".join(formats)),
            *(("undecoded", f"{path}: {error}") for path, error in result.decode_errors.items()),
            *(("departure", departure) for departure in pin.departures),
            *(_recipe_rows(recipe) if recipe else ()),
            ("digest", pin.digest if result.clips else ""),
            ("version", pin.version),
            ("manifest", result.manifest),
            ("pinned", pin.date + (f": {pin.reason}" if pin.reason else "")),
            ("history", pluralize(len(pin.history), "earlier version") if pin.history else ""),
            ("location", result.location or "not on this machine"),
        ]
    )
    yield from format_notes((), result.warnings)


def _format_recipe(result: RecipeSummary) -> Iterator[str]:
    yield heading(result.name, f"{result.title} (a recipe)", "cyan")
    yield from format_table(
        [
            ("home", result.homepage),
            *(("published", text) for text in result.published),
            *_recipe_rows(result),
            *(
                (f"@{name}", description + (" (the default)" if name == result.default else ""))
                for name, description in result.renditions.items()
            ),
        ]
    )


def _recipe_rows(recipe: RecipeSummary) -> Iterator[tuple[str, str]]:
    yield "licence", recipe.licence
    yield "cite", recipe.citation
    yield "drawn from", ", ".join(recipe.source_corpora)
    yield from (("known", text) for text in recipe.history)
    yield from (("unconfirmed", text) for text in recipe.unconfirmed)


def _format_overview(result: ProjectOverview) -> Iterator[str]:
    if result.pins:
        yield heading("Pins", f"in {result.project}", "cyan")
        yield from format_table(
            (
                pin.name,
                pluralize(pin.clips, "clip"),
                f"digest {short_hash(pin.digest)}",
                format_source(pin.source, "", pin.revision),
            )
            for pin in result.pins
        )
    else:
        yield "No pins yet. Make one with `manilock pin NAME SOURCE`, or try `manilock demo`."
    yield heading("Recipes", "(see one with `manilock show NAME`)", "cyan")
    if result.pins:  # The project's own contents matter more.
        names = ", ".join(summary.name for summary in result.recipes)
        yield from wrap(
            names, 80, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
    else:
        yield from format_table((summary.name, summary.title) for summary in result.recipes)
    yield from format_run_list(result.runs)
    yield from format_claim_list(result.claims)
    yield from format_notes((), result.problems)
