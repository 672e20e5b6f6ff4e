"""The content that the HTML page and the Markdown report share, and its order."""

import os
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from manilock.model.secrets import redact_secrets
from manilock.project.local_paths import is_in_home, replace_paths
from manilock.reports.claim_lines import describe_conflicts
from manilock.reports.clip_lines import KINDS, describe_compared
from manilock.reports.path_shortener import PathShortener
from manilock.results.diff import BreakdownGroup, Comparison
from manilock.text import escape_controls, pluralize

_MAX_GROUPS = 20
_SHORTEN = PathShortener(())


class Breakdown(NamedTuple):
    """The counts of each kind of change, for each value of one field."""

    field: str
    #: The kinds that occur.
    columns: list[str]
    groups: list[BreakdownGroup]
    #: How many more values the field has.
    more: int

    @property
    def title(self) -> str:
        return "class" if self.field == "label" else self.field

    @property
    def missing_value_name(self) -> str:
        """What to call the clips that have no value."""
        return "(unlabelled)" if self.field == "label" else "(none)"


def without_local_paths(result: Comparison) -> Comparison:
    """Shorten the local paths in every text of the result that can contain one."""
    shorten = PathShortener([result.a.name, result.b.name])

    def shorten_all(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(shorten, texts))

    gap = result.scores
    return replace(
        result,
        a=replace(result.a, name=shorten(result.a.name)),
        b=replace(result.b, name=shorten(result.b.name)),
        notes=shorten_all(result.notes),
        warnings=shorten_all(result.warnings),
        unchecked=shorten_all(result.unchecked),
        # A list of hashes may name its files by absolute paths.
        files=tuple(
            replace(file, path=shorten(file.path)) if os.path.isabs(file.path) else file
            for file in result.files
        ),
        scores=gap
        and replace(gap, notes=shorten_all(gap.notes), warnings=shorten_all(gap.warnings)),
    )


def value_sanitizer(result: Comparison) -> Callable[[str], str]:
    """Return a function that makes ids and fields safe to share. A pin's are already redacted."""
    return escape_controls if result.a.digest and result.b.digest else sanitize_value


def sanitize_value(text: str) -> str:
    """Remove local folders, a URL's secrets and control characters from an id or a field."""
    if "/" in text or "\\" in text:
        text = replace_paths(redact_secrets(text) if "://" in text else text, _shorten_local_path)
    return escape_controls(text)


def _shorten_local_path(path: str) -> str | None:
    return _SHORTEN(path) if path.startswith("/") or is_in_home(path) else None


def conflict_lines(result: Comparison) -> list[str]:
    """Return a sentence for each conflict between the claims on the two sides."""
    return [f"{line.strip()}." for line in describe_conflicts(result.conflicts)]


def finding_lines(result: Comparison) -> Iterator[tuple[str, str]]:
    """Yield a kind and a sentence for each conversion and finding. There is always one."""
    yield from (("altered", conversion.text) for conversion in result.conversions)
    for finding in result.findings:
        yield finding.kind.partition(":")[0].replace("field", "fields"), finding.text
    if result.transform:
        yield "transform", f"The transforms differ: {'; '.join(result.transform)}"
    if result.same:
        yield "unchanged", f"No clip differs. {describe_compared(result)}"
    elif result.status == "not established":
        yield "unknown", f"Not established. {describe_compared(result)} only"
    elif not result.clips and not result.findings:
        yield "unchanged", "No clip differs" + (", but other files do" if result.files else "")
    elif result.clips and (unchanged := result.counts.unchanged):
        verb = "is" if unchanged == 1 else "are"
        yield "unchanged", f"{pluralize(unchanged, 'other clip')} {verb} unchanged"


def count_kind(group: BreakdownGroup, kind: str) -> int:
    """Count a group's clips of one kind. "renamed" and "fields" may overlap the other kinds."""
    return {"renamed": group.renamed, "fields": group.fields}.get(kind, group.kinds.get(kind, 0))


def breakdowns(result: Comparison) -> Iterator[Breakdown]:
    """Yield each field's breakdown. If it has many values, keep the most affected ones."""
    columns = [kind for kind in KINDS if any(count_kind(group, kind) for group in result.breakdown)]
    for field, field_groups in groupby(
        result.breakdown if result.clips else (), lambda group: group.field
    ):
        groups = list(field_groups)
        if len(groups) > _MAX_GROUPS:
            groups.sort(
                key=lambda group: [-count_kind(group, kind) / group.clips for kind in columns]
            )
        yield Breakdown(field, columns, groups[:_MAX_GROUPS], max(0, len(groups) - _MAX_GROUPS))
