"""What the page and the Markdown both say, and in what order."""

import os
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from manilock.model.secrets import redact_secrets
from manilock.project.local_paths import is_in_home, replace_paths
from manilock.reports.claim_lines import describe_conflicts
from manilock.reports.clip_lines import what_was_compared
from manilock.reports.sharing import PathShortener
from manilock.results.diff import BreakdownGroup, Comparison
from manilock.text import escape_controls, pluralize

#: Each kind of change and its meaning, the gravest first.
KINDS = {
    "replaced": "Another recording. A resynthesis of the same sentence counts as one.",
    "misplaced": "This id now holds the recording that another id had.",
    "altered": "The same recording, processed.",
    "unknown": "The bytes differ, and the evidence at hand says no more.",
    "removed": "Only in A.",
    "added": "Only in B.",
    "fields": "A protocol field, such as the label, has changed.",
    "renamed": "The same clip under another id.",
    "repacked": "The same samples in another container, or with other tags.",
    "unchanged": "No difference was found.",
}
_MAX_GROUPS = 20


class Breakdown(NamedTuple):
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
    def nameless(self) -> str:
        """What to call the clips that have no value."""
        return "(unlabelled)" if self.field == "label" else "(none)"


def without_local_paths(result: Comparison) -> Comparison:
    """Shorten the paths in the text that can hold one."""
    shown = PathShortener([result.a.name, result.b.name])

    def all_shown(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(shown, texts))

    gap = result.scores
    return replace(
        result,
        a=replace(result.a, name=shown(result.a.name)),
        b=replace(result.b, name=shown(result.b.name)),
        notes=all_shown(result.notes),
        warnings=all_shown(result.warnings),
        unchecked=all_shown(result.unchecked),
        # A list of hashes may name its files by absolute paths.
        files=tuple(
            replace(f, path=shown(f.path)) if os.path.isabs(f.path) else f for f in result.files
        ),
        scores=gap and replace(gap, notes=all_shown(gap.notes), warnings=all_shown(gap.warnings)),
    )


def value_filter(result: Comparison) -> Callable[[str], str]:
    """Return what makes ids and fields fit to share. Only a pin's are known to be so already."""
    if result.a.digest and result.b.digest:
        return escape_controls
    shown = PathShortener(())

    def shortened(path: str) -> str | None:
        return shown(path) if path.startswith("/") or is_in_home(path) else None

    def filtered(text: str) -> str:
        if "/" in text or "\\" in text:
            text = replace_paths(redact_secrets(text) if "://" in text else text, shortened)
        return escape_controls(text)

    return filtered


def conflicts(result: Comparison) -> list[str]:
    return [f"{line.strip()}." for line in describe_conflicts(result.conflicts)]


def findings(result: Comparison) -> Iterator[tuple[str, str]]:
    """Yield a kind and a sentence for each finding. There is always one."""
    for finding in result.findings:
        yield finding.kind.partition(":")[0].replace("field", "fields"), finding.text
    if result.transform:
        yield "transform", f"The transforms differ: {'; '.join(result.transform)}"
    if result.same:
        yield "unchanged", f"No clip differs. {what_was_compared(result)}"
    elif result.status == "not established":
        yield (
            "unknown",
            f"Not established. {what_was_compared(result)} only",
        )
    elif not result.clips and not result.findings:
        yield "unchanged", "No clip differs" + (", but other files do" if result.files else "")
    elif result.clips and (unchanged := result.counts.unchanged):
        verb = "is" if unchanged == 1 else "are"
        yield "unchanged", f"{pluralize(unchanged, 'other clip')} {verb} unchanged"


def count_kind(group: BreakdownGroup, kind: str) -> int:
    """Count a kind. A clip that is renamed, or has a changed field, counts as that too."""
    return {"renamed": group.renamed, "fields": group.fields}.get(kind, group.kinds.get(kind, 0))


def breakdowns(result: Comparison) -> Iterator[Breakdown]:
    columns = [kind for kind in KINDS if any(count_kind(g, kind) for g in result.breakdown)]
    for field, found in groupby(result.breakdown if result.clips else (), lambda g: g.field):
        groups = list(found)
        if len(groups) > _MAX_GROUPS:
            groups.sort(key=lambda group: [-count_kind(group, k) / group.clips for k in columns])
        yield Breakdown(field, columns, groups[:_MAX_GROUPS], max(0, len(groups) - _MAX_GROUPS))
