"""The gate that holds a test set apart from the training data."""

from collections import Counter
from collections.abc import Sequence

from manilock.analysis import remedies
from manilock.analysis.commands import command
from manilock.analysis.evaluation import Evaluation
from manilock.analysis.gates import Found
from manilock.errors import count, some
from manilock.model.audits import Audit
from manilock.model.gates import Lack, Unchecked
from manilock.model.manifest import tally


def leaks(of: Evaluation, audit: Audit | None, tested: Sequence[str]) -> Found:
    """`tested` names every pin that has results. `audit` is None where none was made."""
    audited = [pin.name for pin in audit.pins] if audit else tested
    look = command("audit", *audited)
    if audit is None:
        yield Lack("No audit has looked for leaks.", look)
        return
    media = set(tally(of.manifest.clips["media"]))
    if media - {"audio"}:
        yield f"The images and videos of {of.name} were compared by their bytes alone."
    if of.pin.options.bytes_only and "audio" in media:
        yield Lack(
            f"{of.name} was pinned by bytes alone, so a re-encoded copy would not be seen.",
            command("pin", of.name, "SOURCE", "--update", "--reason", "Decoded the audio"),
        )
    found = [one for one in audit.findings if one.severity == "invalid" and of.name in one.pins]
    for kind, number in Counter(one.kind for one in found).items():
        first = next(one for one in found if one.kind == kind)
        kept = [word for condition in of.pin.selection.where for word in ("--where", condition)]
        yield Lack(
            f"{of.name} has {count(number, kind.replace('-', ' '))}, such as {some(first.ids)}: "
            f"{first.summary}. `{look}` lists the ids to leave out.",
            remedies.update(of, "REASON", *kept, "--exclude-ids", "FILE"),
        )
    splits = list(tally(of.manifest.clips["split"]))
    others = [name for name in audited if name != of.name]
    if not found and len(splits) > 1:
        yield f"{of.name}: the audit found no leak between its splits ({some(splits, 8)})."
    if not found and others:
        yield f"{of.name}: the audit found no leak to or from {some(others, 8)}."
    if len(splits) < 2 and not others:
        yield Unchecked(
            f"{of.name} is one split, audited alone: overlap with a detector's training data was "
            "not looked for."
        )
