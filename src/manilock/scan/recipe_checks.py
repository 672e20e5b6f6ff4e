"""Holding a copy against what was published. Only confirmed facts can stop a pin."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from manilock.errors import InputError
from manilock.model.manifest import CLIP, SIDECAR, Manifest, value_counts
from manilock.model.recipe import Published, Recipe
from manilock.model.selection import Condition, Selection, excludes
from manilock.scan.catalogue import Catalogue
from manilock.sources.base import RemoteFile, file_in, matches_checksum
from manilock.text import pluralize


def count_departures(
    catalogue: Catalogue,
    recipe: Recipe,
    rendition: str,
    selection: Selection,
    by_ids: bool,
    partial: bool,
) -> tuple[list[str], int]:
    """Return how the clips that are there differ from the published counts, and how many lack."""
    columns = [catalogue.column(field) for field in ("split", "label", "attack")]
    present = {
        catalogue.ids[entry]: tuple(column[entry] for column in columns)
        for entry in catalogue.with_role(CLIP)
        if entry not in catalogue.absent
    }
    held = Counter(present.values())
    expected = {split for split, _, _ in held}
    expected.update(recipe.renditions[rendition].splits if rendition in recipe.renditions else ())
    selected = {Condition.parse(rule).field for rule in selection.where} - {"split"}

    departures, lacking = [], 0
    for fact in recipe.published:
        if not expected.issuperset(fact.splits) or any(
            excludes(selection.where, {"split": split}) for split in fact.splits
        ):
            continue
        shortfalls: Counter[str] = Counter()
        for field, value, found, published in _comparisons(fact, held):
            # A copy that was made for a narrower selection need not hold the rest.
            binding = selected <= {field} and not by_ids
            if excludes(selection.where, {field: value}) or (found < published and not binding):
                continue
            if found != published:
                kind = f"{value} " if value else ""
                within = f" in {' and '.join(fact.splits)}" if fact.splits else ""
                doubt = "" if fact.confirmed else " (unconfirmed)"
                departures.append(
                    f"{pluralize(found, f'{kind}clip')}{within}, against {published:,} "
                    f"published{doubt}"
                )
            shortfalls[field] += max(0, published - found)
        # With the total right, clips are not missing but under another label.
        missing = shortfalls[""] if "" in shortfalls else max(shortfalls.values(), default=0)
        if missing and fact.confirmed:
            lacking = max(lacking, missing) if len(fact.splits) > 1 else lacking + missing
        if lacking and not partial:
            raise InputError(
                f"This copy of {recipe.name} lacks {pluralize(missing, 'clip')}: it has "
                f"{'; '.join(departures[:3])}. Complete it, or pin it as it is with --partial."
            )
    return departures, lacking


def _comparisons(
    fact: Published, held: Mapping[tuple[str | None, ...], int]
) -> Iterator[tuple[str, str, int, int]]:
    """Yield a field, its value, and the clips found and published.

    `held` counts the clips by split, label and attack.
    """
    within = {key: n for key, n in held.items() if not fact.splits or key[0] in fact.splits}
    if fact.clips is not None:
        yield "", "", sum(within.values()), fact.clips
    for position, field, counts in ((1, "label", fact.labels), (2, "attack", fact.attacks)):
        if any(key[position] for key in within):  # Some renditions name no attacks.
            for value, published in counts.items():
                found = sum(n for key, n in within.items() if key[position] == value)
                yield field, value, found, published


def other_departures(
    recipe: Recipe,
    rendition: str,
    manifest: Manifest,
    root: str,
    remote_files: Mapping[str, RemoteFile],
) -> Iterator[str]:
    """Yield how checksums, protocols and audio formats differ from the published ones."""
    yield from _checksums(recipe, rendition, manifest, root, remote_files)
    sidecars = manifest.table.filter(manifest.has_role(SIDECAR))
    for path, sha256 in zip(*(sidecars[c].to_pylist() for c in ("path", "sha256")), strict=True):
        for rule in recipe.rules.protocols:
            if rule.sha256 not in (None, sha256) and f"/{path}".endswith(f"/{rule.path}"):
                yield f"{path} does not have the published SHA-256"
    for column, published, unit in (
        ("rate", recipe.rate, "Hz"),
        ("channels", recipe.channels, "channels"),
    ):
        for value, clips in value_counts(manifest.clips[column]).items():
            if published not in (None, value):
                found = f"{pluralize(clips, 'clip')} with {value:,} {unit}"
                yield f"{found}, against {published:,} published"


def _checksums(
    recipe: Recipe,
    rendition: str,
    manifest: Manifest,
    root: str,
    remote_files: Mapping[str, RemoteFile],
) -> Iterator[str]:
    archives: Sequence[str] = [*value_counts(manifest.table["container"])]
    for name, about in recipe.renditions.items():
        for published in about.checksums:
            paths = [path for path in archives if f"/{path}".endswith(f"/{published.file}")]
            if name == rendition and published.file in remote_files:
                paths = [published.file]
            for path in paths:
                scheme = "sha256" if published.sha256 else "md5" if published.md5 else ""
                wanted = RemoteFile(published.size, scheme, published.sha256 or published.md5 or "")
                listed, file = remote_files.get(path, RemoteFile()), file_in(root, path)
                if listed.scheme == scheme:
                    same = listed.value == wanted.value
                elif published.confirmed and os.path.isfile(file):
                    same = matches_checksum(wanted, file)
                else:
                    continue  # Not worth reading gigabytes again.
                if not same:
                    doubt = "" if published.confirmed else " (which is unconfirmed)"
                    yield f"{path} does not have the published size or checksum{doubt}"
