"""What pinning again would change."""

from collections.abc import Collection

from manilock.commands.diff.changes import build_diff, moved_clips, other_files, shared_fields
from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import pair_clips
from manilock.model.lock import Pin, short_hash
from manilock.model.manifest import SEGMENT_COLUMNS, Manifest
from manilock.text import truncated_list
from manilock.transforms.describe import step_differences


def changes_between(
    old: Pin, before: Manifest, new: Pin, after: Manifest, newly_left_out: Collection[str]
) -> list[str]:
    """Return a sentence for each change, or none if the old pin still describes the data."""
    settings = {
        "source": (old.source, new.source),
        "revision": (short_hash(old.revision), short_hash(new.revision)),
        "ref": (old.ref, new.ref) if old.revision == new.revision else ("", ""),
        "--include": (" ".join(old.options.include), " ".join(new.options.include)),
        "--exclude": (" ".join(old.options.exclude), " ".join(new.options.exclude)),
    }
    changes = [
        f"The {name} goes from {was or 'none'} to {now or 'none'}"
        for name, (was, now) in settings.items()
        if was != now
    ]
    steps = step_differences(old.transform, new.transform, "the old version", "the new version")
    changes += [f"Transform: {text}" for text in steps]
    if old.selection.without_files() != new.selection.without_files():
        other = "other " if str(old.selection) == str(new.selection) else ""
        changes.append(f"The selection goes from {old.selection} to {other}{new.selection}")
    elif newly_left_out:
        changes.append(
            f"The selection leaves out new files: {truncated_list(sorted(newly_left_out))}"
        )
    if old.version == new.version and before.shards == after.shards:
        return changes

    a, b, fields = ClipColumns(before), ClipColumns(after), shared_fields(before, after)
    pairing = pair_clips(a, b, fields)
    changes += [finding.text for finding in build_diff(a, b, pairing, fields).findings]
    recut = [
        a["id"][pair.a]
        for pair in pairing.pairs
        if any(a[column][pair.a] != b[column][pair.b] for column in SEGMENT_COLUMNS)
    ]
    if recut:
        changes.append(f"Segments with other bounds: {truncated_list(recut)}")
    files = [*other_files(before, after, same_source=True), *moved_clips(before, after, pairing)]
    for change in ("changed", "added", "removed"):
        if paths := [file.path for file in files if file.change == change]:
            changes.append(f"Files {change}: {truncated_list(paths)}")
    if columns := sorted({*before.other_columns} ^ {*after.other_columns}):
        changes.append(f"Columns added or removed: {truncated_list(columns)}")
    return changes or ["The files' roles or fields differ"]


def metadata_updates(old: Pin, new: Pin) -> list[str]:
    """Return what an update would bring up to date although the pin's version stays."""
    decoded = [(pin.counts.undecodable, pin.counts.readers_disagree) for pin in (old, new)]
    reasons = {
        "Audio properties are added": old.options.bytes_only and not new.options.bytes_only,
        "FLAC files that readers disagree on are decoded again": (
            not old.options.bytes_only and decoded[0] != decoded[1]
        ),
        "It is read by the newest rules": old.options.reading != new.options.reading,
        "The source's details are recorded again": old.origin != new.origin,
        "The transform's libraries are recorded again": old.transform != new.transform,
    }
    return [text for text, applies in reasons.items() if applies and old.version == new.version]
