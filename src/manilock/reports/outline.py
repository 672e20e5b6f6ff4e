"""What the page and the Markdown both say, and in what order."""

import os
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple

from click import unstyle
from msgspec.structs import replace

from manilock.errors import count
from manilock.model.comparison import Comparison, Group
from manilock.model.secrets import redact_secrets
from manilock.reports.claims import conflicts_noted
from manilock.reports.diffs import what_was_compared
from manilock.reports.sharing import Shareable
from manilock.reports.text import safe
from manilock.store.local_paths import is_in_home, replace_paths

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
_MOST_GROUPS = 20


class Breakdown(NamedTuple):
    field: str
    #: The kinds that occur.
    columns: list[str]
    groups: list[Group]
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
    shown = Shareable([result.a.name, result.b.name])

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
        return safe
    shown = Shareable(())

    def shortened(path: str) -> str | None:
        return shown(path) if path.startswith("/") or is_in_home(path) else None

    def filtered(text: str) -> str:
        if "/" in text or "\\" in text:
            text = replace_paths(redact_secrets(text) if "://" in text else text, shortened)
        return safe(text)

    return filtered


def conflicts(result: Comparison) -> list[str]:
    return [f"{unstyle(line).strip()}." for line in conflicts_noted(result.conflicts)]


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
        yield "unchanged", f"{count(unchanged, 'other clip')} {verb} unchanged"


def number_of(group: Group, kind: str) -> int:
    """Count a kind. A clip that is renamed, or has a changed field, counts as that too."""
    return {"renamed": group.renamed, "fields": group.fields}.get(kind, group.kinds.get(kind, 0))


def breakdowns(result: Comparison) -> Iterator[Breakdown]:
    columns = [kind for kind in KINDS if any(number_of(g, kind) for g in result.breakdown)]
    for field, found in groupby(result.breakdown if result.clips else (), lambda g: g.field):
        groups = list(found)
        if len(groups) > _MOST_GROUPS:
            groups.sort(key=lambda group: [-number_of(group, k) / group.clips for k in columns])
        yield Breakdown(field, columns, groups[:_MOST_GROUPS], max(0, len(groups) - _MOST_GROUPS))
