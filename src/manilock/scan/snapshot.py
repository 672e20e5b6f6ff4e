"""From a source on this machine to a manifest.

A strict snapshot is what `pin` locks: anything doubtful stops it. A lenient one describes
whatever is there, for `diff`.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import pyarrow as pa
from msgspec.structs import asdict

from manilock.containers.base import FileRef
from manilock.containers.contents import list_contents, unreadable_error
from manilock.model.location import StatCache
from manilock.model.manifest import Manifest, value_counts
from manilock.model.selection import Condition
from manilock.scan.plan import Choice, Plan, choose
from manilock.scan.rows import Rows
from manilock.scan.stat_cache import build_stat_cache
from manilock.scan.survey import FileScanner
from manilock.scan.workers import Workers
from manilock.text import truncated_list


class Snapshot(Choice, kw_only=True):
    manifest: Manifest
    #: The outside protocols that were used: name, and path on this machine.
    outside: dict[str, str]
    #: For a lenient snapshot: where each clip's bytes are, by id.
    clips: Callable[[], dict[str, FileRef]] = dict
    #: For a strict one: what a check of it would have worked out.
    checked: StatCache | None = None


def take_snapshot(plan: Plan, workers: Workers) -> Snapshot:
    workers.progress("Listing", 0, 0)
    by_split = any(Condition.parse(rule).field == "split" for rule in plan.selection.where)
    containers = value_counts(plan.known.table["container"]) if plan.known and plan.lenient else {}
    contents = list_contents(
        plan.root, plan.rules, plan.options, by_split, plan.prefix_map, containers
    )
    decode, early = not plan.options.bytes_only, list[bool]()
    decoded = [*map(pa.table, plan.known.decoded() if plan.known else ()), *plan.decoded]
    survey = FileScanner(workers, decoded, plan.on_decoded)
    if not (plan.selection or plan.ids or plan.exclude_ids or plan.left_out):
        # Every file will be read, so the workers need not wait for the protocols.
        early = [media == "audio" for media in contents.media]
        survey.start(contents.items, early if decode else None)
    choice, rows, entries = choose(plan, contents)
    read = _read(survey, rows, entries, early, decode)
    decided = asdict(choice)
    decided["outside"] = {item.path: item.file for item, outside, _ in choice.protocols if outside}
    if plan.lenient:
        manifest = rows.fill(survey, read, plan.known, lenient=True)
        return Snapshot(**decided, manifest=manifest, clips=rows.clips)

    if survey.faults:
        raise unreadable_error(
            [(survey.items[i], fault) for i, fault in sorted(survey.faults.items())]
        )
    confirm = survey.start_confirming([(item, sha256) for item, _, sha256 in choice.protocols])
    manifest = rows.fill(survey, read, plan.known, lenient=False)
    decided["warnings"] += _case_collisions([item.path for item in rows.items])
    confirm()
    checked = _checked(rows, survey, read, contents.listing)
    return Snapshot(**decided, manifest=manifest, checked=checked)


def _read(
    survey: FileScanner, rows: Rows, entries: Sequence[int], early: Sequence[bool], decode: bool
) -> list[int]:
    """Read the rows that were not started early, and return each row's index in the survey."""
    audio = [media == "audio" for media in rows.columns["media"]]
    read = [*entries, *[len(early)] * (len(audio) - len(entries))]
    late = [
        row
        for row, (entry, wanted) in enumerate(zip(read, audio, strict=True))
        if entry >= len(early) or (decode and wanted and not early[entry])
    ]
    started = survey.start(
        [rows.items[row] for row in late], [audio[r] for r in late] if decode else None
    )
    for row, index in zip(late, started, strict=True):
        read[row] = index
    survey.finish()
    return read


def _checked(rows: Rows, survey: FileScanner, read: Sequence[int], listing: str) -> StatCache:
    # A shard's rows are checked through its own hash.
    files = [
        index for index, item in zip(read, rows.items, strict=True) if type(item.key) is not int
    ]
    items, hashes, stamps = (
        list(map(column.__getitem__, files))
        for column in (survey.items, survey.hashes, survey.stamps)
    )
    return build_stat_cache(items, hashes, stamps, (), listing, ("", ""))  # type: ignore[arg-type]


def _case_collisions(listed: Sequence[str]) -> list[str]:
    paths = set(listed)
    if len(set(map(str.casefold, paths))) == len(paths):
        return []
    seen = Counter(path.casefold() for path in paths)
    alike = sorted((p for p in paths if seen[p.casefold()] > 1), key=lambda p: (p.casefold(), p))
    return [
        f"Names differ only in letter case: {truncated_list(alike, 4)}. On macOS and Windows "
        "one would "
        "overwrite the other."
    ]
