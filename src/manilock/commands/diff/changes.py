"""Turn a pairing of clips into a `Diff`, and compare the files that are not clips."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import Pair, Pairing
from manilock.commands.diff.summary import FieldChanges, summarize_changes, uneven_changes
from manilock.model.digest import common_prefix
from manilock.model.manifest import CLIP, REPEAT, Manifest
from manilock.model.private_values import redact_column
from manilock.model.rules import FIELDS
from manilock.model.secrets import REDACTED
from manilock.reports.causes import describe_alteration
from manilock.results.diff import ClipDiff, Diff, DiffCounts, FileDiff, Side

#: Follows the name of a protocol that lies outside its source.
OUTSIDE_SUFFIX = " (outside the source)"
#: The role and SHA-256 of each file, by its path.
Files = dict[str, tuple[str, str]]


def shared_fields(a: Manifest, b: Manifest) -> list[str]:
    """Return the known fields that either side states, and the other columns that both have."""
    stated = {*a.stated_fields, *b.stated_fields}
    others = [name for name in a.other_columns if name in b.other_columns]
    return [name for name in (*FIELDS, *others) if name in stated]


def build_diff(a: ClipColumns, b: ClipColumns, pairing: Pairing, fields: Sequence[str]) -> Diff:
    """Turn a pairing into a result. The caller names the sides and adds the other files."""
    clips, changed = [], dict[str, FieldChanges]()
    for pair, values in zip(pairing.pairs, _changed_values(a, b, pairing, fields), strict=True):
        for field, both in values.items():
            changed.setdefault(field, []).append((pair, both))
        clips.append(
            ClipDiff(
                a=a["id"][pair.a],
                b=b["id"][pair.b],
                fields=tuple(values),
                values=values or None,
                audio=pair.audio,
                causes=pair.causes,
                sizes=pair.sizes,
                holds=None if pair.holds is None else a["id"][pair.holds],
                detail=_detail(a, b, pair),
            )
        )
    kinds: Counter[str] = Counter(clip.audio for clip in clips if clip.audio)
    if not any(side.table["sha256"].null_count for side in (a, b)):
        kinds["identical"] += pairing.unchanged
    counts = DiffCounts(
        a=len(a),
        b=len(b),
        unchanged=pairing.unchanged,
        added=len(pairing.added),
        removed=len(pairing.removed),
        renamed=sum(clip.a != clip.b for clip in clips),
        fields=sum(bool(clip.fields) for clip in clips),
        **kinds,
    )
    clips += [ClipDiff(a=a["id"][row], b=None) for row in pairing.removed]
    clips += [ClipDiff(a=None, b=b["id"][row]) for row in pairing.added]
    return Diff(
        same=not clips,
        status="different" if clips else "same",
        a=Side(name="A", clips=len(a)),
        b=Side(name="B", clips=len(b)),
        counts=counts,
        findings=tuple(summarize_changes(a, b, pairing, changed)),
        warnings=tuple(uneven_changes(a, b, pairing)),
        clips=tuple(sorted(clips, key=lambda clip: clip.a or clip.b or "")),
    )


def _changed_values(
    a: ClipColumns, b: ClipColumns, pairing: Pairing, fields: Sequence[str]
) -> list[dict[str, tuple[str | None, str | None]]]:
    """Return each pair's fields that differ, with their values in A and in B.

    Protocols that are not pinned still hold their secrets, which are compared and then hidden.
    """
    changes = [
        {
            field: (a[field][pair.a], b[field][pair.b])
            for field in fields
            if (a[field][pair.a] or "") != (b[field][pair.b] or "")
        }
        for pair in pairing.pairs
    ]
    for field in fields:
        changed = [values for values in changes if field in values]
        redacted = redact_column(field, (value for values in changed for value in values[field]))
        secrets = {value: shown for value, shown in redacted.items() if REDACTED in shown}
        for values in changed if secrets else ():
            old, new = values[field]
            values[field] = secrets.get(old, old), secrets.get(new, new)
    return changes


def with_status(diff: Diff, differs: bool) -> Diff:
    """Set the diff's status. A difference decides it, even if something else is unchecked."""
    if differs:
        return replace(diff, same=False, status="different")
    if diff.unchecked:
        return replace(diff, same=False, status="not established")
    return replace(diff, same=True, status="same")


def _detail(a: ClipColumns, b: ClipColumns, pair: Pair) -> str:
    """Describe in a few words how a pair's audio differs."""
    if pair.sizes:
        return describe_alteration(pair.causes, pair.sizes, pair.note)
    if pair.audio not in ("repacked", "replaced", "unknown"):
        return ""
    for name, side, row in (("B", b, pair.b), ("A", a, pair.a)):
        if error := side["decode_error"][row]:
            return f"{name} does not decode: {error}"
    old, new = a.describe(pair.a), b.describe(pair.b)
    if not old or not new:
        return "other bytes; not decoded"
    if pair.audio == "replaced":
        lengths = (
            f"{side['frames'][row] / side['rate'][row]:.2f} s"
            for side, row in ((a, pair.a), (b, pair.b))
        )
        return f"{pair.note}, {' to '.join(dict.fromkeys(lengths))}"
    parts = [f"{old} to {new}"] if old != new else []
    if (frames := a["frames"][pair.a]) != b["frames"][pair.b]:
        parts.append(f"{frames:,} to {b['frames'][pair.b]:,} frames")
    return "; ".join(filter(None, [pair.note, ", ".join(parts)])) or "other tags"


def other_files(a: Manifest, b: Manifest, same_source: bool) -> Iterator[FileDiff]:
    """Compare the files that are not clips. Shards count only if both sides are one source."""
    old, new = (file_hashes(manifest, same_source) for manifest in (a, b))
    yield from changed_files(old, new)


def changed_files(old: Files, new: Files) -> Iterator[FileDiff]:
    """Yield the files that were removed, added or changed, in order of path."""
    for path in sorted(old.keys() | new.keys()):
        if path not in new:
            yield FileDiff(path=path, role=old[path][0], change="removed")
        elif path not in old:
            yield FileDiff(path=path, role=new[path][0], change="added")
        elif old[path][1] != new[path][1]:
            yield FileDiff(path=path, role=old[path][0], change="changed")


def moved_clips(a: Manifest, b: Manifest, pairing: Pairing) -> Iterator[FileDiff]:
    """Yield the clips whose path changed but not their id or bytes, as `verify` reports them."""
    if a.clips["path"].equals(b.clips["path"]):
        return
    for side, other, change, rows in (
        (a, b, "removed", {*pairing.removed, *(pair.a for pair in pairing.pairs)}),
        (b, a, "added", {*pairing.added, *(pair.b for pair in pairing.pairs)}),
    ):
        other_paths = set(other.values("path"))
        for row, path in enumerate(side.clips["path"].to_pylist()):
            if path not in other_paths and row not in rows:
                yield FileDiff(path=path, role=CLIP, change=change)  # type: ignore[arg-type]


def file_hashes(manifest: Manifest, same_source: bool) -> Files:
    """Return the role and SHA-256 of each file that is not a clip."""
    others = Manifest(manifest.table.filter(pc.invert(manifest.has_role(CLIP))))
    prefix = "" if same_source or not len(others) else common_prefix(manifest)
    rows = zip(*map(others.values, ("path", "role", "sha256", "outside")), strict=True)
    # A clip may lie both in its archive and unpacked beside it, under one path.
    clips = set(manifest.clips["path"].to_pylist()) if REPEAT in others.values("role") else ()
    return {
        path + OUTSIDE_SUFFIX if outside else path.removeprefix(prefix): (role, sha256)
        for path, role, sha256, outside in rows
        if (same_source or path not in manifest.shards) and not (role == REPEAT and path in clips)
    }
