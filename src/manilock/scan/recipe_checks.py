"""Comparing a copy with what its recipe says was published.

Only a figure that the recipe marks as confirmed can stop a pin.
"""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress

import pyarrow.compute as pc

from manilock.errors import InputError
from manilock.model.columns import to_list
from manilock.model.manifest import CLIP, Manifest, value_counts
from manilock.model.recipe import Checksum, Published, Recipe
from manilock.model.selection import Condition, excludes
from manilock.scan.file_table import FileTable
from manilock.scan.plan import Plan
from manilock.scan.summary import ProtocolFile, Summary
from manilock.sources.base import RemoteFile, file_in, matches_checksum
from manilock.text import join_with_and, pluralize

#: The number of clips for each split, label and attack.
ClipCounts = Mapping[tuple[str | None, ...], int]
_HASHING_THREADS = 4


def check_published_counts(files: FileTable, plan: Plan, summary: Summary) -> None:
    """Record how the clips differ from the published counts, and refuse a copy with too few."""
    # The user's own list of clips need not have the published counts.
    if not (recipe := plan.recipe) or summary.has_own_list:
        return
    counts, where = _count_clips(files), plan.selection.where
    splits = {split for split, _, _ in counts}
    if plan.rendition in recipe.renditions:
        splits.update(recipe.renditions[plan.rendition].splits)
    selected_by = {Condition.parse(rule).field for rule in where} - {"split"}
    by_ids = bool(summary.id_lists[0])

    absent = 0
    for published in recipe.published:
        if not splits.issuperset(published.splits) or any(
            excludes(where, {"split": split}) for split in published.splits
        ):
            continue
        shortfalls: Counter[str] = Counter()
        for field, value, actual, expected in _comparisons(published, counts):
            # A copy that was made for a narrower selection need not have the rest.
            needs_all = selected_by <= {field} and not by_ids
            if excludes(where, {field: value}) or (actual < expected and not needs_all):
                continue
            if actual != expected:
                summary.departures.append(_describe_count(published, value, actual, expected))
            shortfalls[field] += max(0, expected - actual)
        # With the total right, clips are not missing but under another label.
        missing = shortfalls[""] if "" in shortfalls else max(shortfalls.values(), default=0)
        if missing and published.confirmed:
            absent = max(absent, missing) if len(published.splits) > 1 else absent + missing
        if absent and not plan.partial:
            raise InputError(
                f"This copy of {recipe.name} lacks {pluralize(missing, 'clip')}: it has "
                f"{'; '.join(summary.departures[:3])}. Complete it, or pin it as it is with "
                "--partial."
            )
    summary.absent = max(summary.absent, absent)


def _count_clips(files: FileTable) -> ClipCounts:
    """Count the clips that are there, selected or not. Files with one id count once."""
    is_clip = pc.and_(files.has_role(CLIP), files["absent_from"].is_null())
    columns = [to_list(files.field(name).filter(is_clip)) for name in ("split", "label", "attack")]
    by_id = dict(zip(files.values("id", is_clip), zip(*columns, strict=True), strict=True))
    return Counter(by_id.values())


def _describe_count(published: Published, value: str, actual: int, expected: int) -> str:
    clips = pluralize(actual, f"{value} clip" if value else "clip")
    within = f" in {join_with_and(published.splits)}" if published.splits else ""
    caveat = "" if published.confirmed else " (unconfirmed)"
    return f"{clips}{within}, against {expected:,} published{caveat}"


def _comparisons(published: Published, counts: ClipCounts) -> Iterator[tuple[str, str, int, int]]:
    """Yield a field, its value, and the actual and published counts. The total has no field."""
    within = {k: n for k, n in counts.items() if not published.splits or k[0] in published.splits}
    if published.clips is not None:
        yield "", "", sum(within.values()), published.clips
    fields = ((1, "label", published.labels), (2, "attack", published.attacks))
    for position, field, expected_counts in fields:
        if any(key[position] for key in within):  # Some renditions name no attacks.
            for value, expected in expected_counts.items():
                actual = sum(n for key, n in within.items() if key[position] == value)
                yield field, value, actual, expected


def other_departures(
    recipe: Recipe,
    rendition: str,
    manifest: Manifest,
    protocols: Sequence[ProtocolFile],
    root: str,
    remote_files: Mapping[str, RemoteFile],
) -> Iterator[str]:
    """Yield how checksums, protocols and audio formats differ from the published ones."""
    archives = {path: file_in(root, path) for path in value_counts(manifest.table["container"])}
    archives |= {ref.container.name: ref.file for ref, *_ in protocols if ref.container.name}
    yield from _checksum_departures(recipe, rendition, archives, root, remote_files)
    hashes = {ref.path: sha256 for ref, _, sha256 in protocols}
    for path, sha256 in hashes.items():
        for rule in recipe.rules.protocols:
            if rule.sha256 not in (None, sha256) and f"/{path}".endswith(f"/{rule.outside_name}"):
                yield f"{path} does not have the published SHA-256"
    for column, published, unit in (
        ("rate", recipe.rate, "Hz"),
        ("channels", recipe.channels, "channels"),
    ):
        for value, clips in value_counts(manifest.clips[column]).items():
            if published not in (None, value):
                actual = f"{pluralize(clips, 'clip')} with {value:,} {unit}"
                yield f"{actual}, against {published:,} published"


def _checksum_departures(
    recipe: Recipe,
    rendition: str,
    archives: Mapping[str, str],
    root: str,
    remote_files: Mapping[str, RemoteFile],
) -> Iterator[str]:
    """Compare `archives`, given with their local files, and a download's files."""
    checksums = [(name, c) for name, other in recipe.renditions.items() for c in other.checksums]
    checksums += dict.fromkeys(
        ("", Checksum(file=rule.archives[0], md5=rule.md5))
        for rule in recipe.rules.protocols
        if rule.md5
    )
    pairs = []
    for name, published in checksums:
        paths = [path for path in archives if f"/{path}".endswith(f"/{published.file}")]
        if name == rendition and published.file in remote_files:
            paths = [published.file]
        pairs += [(path, published) for path in paths]

    def differs(pair: tuple[str, Checksum]) -> bool:
        path, published = pair
        scheme = "sha256" if published.sha256 else "md5" if published.md5 else ""
        expected = RemoteFile(published.size, scheme, published.sha256 or published.md5 or "")
        listed, file = remote_files.get(path), archives.get(path) or file_in(root, path)
        if listed and listed.scheme == scheme:
            return listed.value != expected.value
        # An unconfirmed checksum is not worth reading gigabytes again.
        return published.confirmed and os.path.isfile(file) and not matches_checksum(expected, file)

    with ThreadPoolExecutor(_HASHING_THREADS) as pool:
        differing = list(compress(pairs, pool.map(differs, pairs)))
    for confirmed, caveat in ((True, ""), (False, " (which is unconfirmed)")):
        if paths := [path for path, published in differing if published.confirmed == confirmed]:
            verb = "does" if len(paths) == 1 else "do"
            yield f"{', '.join(paths)} {verb} not have the published size or checksum{caveat}"
