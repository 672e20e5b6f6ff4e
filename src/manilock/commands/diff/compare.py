"""Comparing two opened sides, with their audio where it is at hand."""

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.commands.diff.changes import build_diff, moved_clips, shared_fields, with_status
from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import pair_clips, unsettled_rows
from manilock.commands.diff.sides.field_matches import match_columns
from manilock.commands.diff.sides.other_files import compare_other_files
from manilock.commands.diff.sides.shard_columns import compare_shards
from manilock.commands.diff.sides.unread_protocols import check_unread
from manilock.commands.shared.rendition import OpenRendition
from manilock.model.labels import known_class
from manilock.model.manifest import AUDIO_COLUMNS, value_counts
from manilock.model.secrets import REDACTED
from manilock.results.diff import Diff, Finding, Side
from manilock.scan.read import ALWAYS, hash_files
from manilock.scan.workers import Workers
from manilock.text import pluralize, truncated_list

if TYPE_CHECKING:
    from manilock.audio.compare.verdict import AudioVerdict
    from manilock.commands.shared.rendition import OpenRendition
    from manilock.scan.workers import Workers


_ALIKE = "the same after the transform"


def compare_renditions(
    a: OpenRendition,
    b: OpenRendition,
    audio: bool,
    workers: Workers,
    same_source: bool,
    bonafide: str | None = None,
    ignored: Container[str] = (),
) -> Diff:
    """`ignored` holds the paths of files that one side is known to lack."""
    stated = shared_fields(a.manifest, b.manifest)
    fields = [
        f
        for f in stated
        if all(side.known_fields is None or f in side.known_fields for side in (a, b))
    ]
    result = _compare_clips(a, b, fields, audio, workers, same_source)
    if any(side.pin and side.pin.transform for side in (a, b)):
        result = _through_transforms(result, a, b, workers if audio else None)

    only_a, only_b = ([c for c in _columns(side) if c not in fields] for side in (a, b))
    if has_bytes := "sha256" in only_a and "sha256" in only_b:
        only_a.remove("sha256")
        only_b.remove("sha256")
    matching = match_columns(a.manifest, b.manifest, only_a, only_b, "label" in fields)
    fields = ["sha256"] * has_bytes + fields + matching.equal
    one_sided = [[name for name in names if name != "sha256"] for names in matching.only]
    files = compare_other_files(a, b, same_source, "label" in fields, any(one_sided), ignored)
    differs = bool(result.clips or result.transform or result.files or files.differ)

    unchecked = [*a.unchecked, *b.unchecked]
    step = "Pin them again with" if a.pin and b.pin else "Name the protocol's columns with"
    unchecked += [
        f"{a.name} has the column {x} and {b.name} has {y}, which differ and may be one field. "
        f"{step} --columns, as in name,label, with - for a column to skip."
        for x, y in matching.ambiguous[:1]
    ]
    if (a.protocols, a.manifest.shards) != (b.protocols, b.manifest.shards) and not same_source:
        unchecked += [
            f"The column {field} holds secrets that are hidden, and may differ. Compare the two "
            "protocols themselves, or skip that column with --columns."
            for field in fields
            if field in a.fields
            and field in b.fields
            and _is_hidden(a, field)
            and _is_hidden(b, field)
        ]
    lent, findings = [set(a.borrowed), set(b.borrowed)], list(result.findings)
    # These read more data, and cannot undo a difference.
    if not differs and not same_source:
        for side, other, its_lent in zip((a, b), (b, a), lent, strict=True):
            unread = check_unread(side, other, bonafide)
            unchecked += unread.unchecked
            its_lent -= unread.confirmed
            fields += sorted(unread.confirmed)
        shards = compare_shards(a, b, audio)
        unchecked += shards.unchecked
        fields += shards.changed
        for column, clips in shards.changed.items():
            if clips:
                text = f"The shards' column {column} differs for {pluralize(clips, 'clip')}"
                findings.append(Finding(kind="field", clips=clips, text=text))
                differs = True

    borrowed = lent[0] | lent[1]
    compared = [
        "bytes" if field == "sha256" else field
        for field in dict.fromkeys(fields)
        if field != "media" and field not in borrowed and len(a.manifest.clips)
    ]
    one_sided = [[name for name in names if name not in fields] for names in one_sided]
    result = replace(
        result,
        a=_named(a),
        b=_named(b),
        compared=("ids", *compared, *["other files"] * files.any_compared),
        unchecked=tuple(unchecked),
        findings=tuple(findings),
        files=(*files.changes, *result.files),
        notes=(*_notes(a, b, one_sided, borrowed - {"media"}, same_source), *result.notes),
    )
    return with_status(result, differs)


def _is_hidden(side: OpenRendition, field: str) -> bool:
    return bool(pc.any(pc.match_substring(side.manifest.clips[field], REDACTED)).as_py())


def _columns(side: OpenRendition) -> list[str]:
    """Return what a side holds for each clip, besides its id."""
    hashed = not side.manifest.table["sha256"].null_count
    return ["sha256"] * hashed + [field for field in side.fields if field != "media"]


def _compare_clips(
    a: OpenRendition,
    b: OpenRendition,
    fields: Sequence[str],
    audio: bool,
    workers: Workers,
    same_source: bool,
) -> Diff:
    old, new = ClipColumns(a.manifest), ClipColumns(b.manifest)
    pairing = pair_clips(old, new, fields)
    wanted = unsettled_rows(pairing)
    decoded = [
        _decode(side, clips, rows, workers)
        for side, clips, rows in zip((a, b), (old, new), wanted, strict=True)
        if audio or not side.pin
    ]
    if any(decoded):
        pairing = pair_clips(old, new, fields)
    listener = _Listener((a, b), (old, new), workers if audio else None)
    if pairing.undecided or (pairing.removed and pairing.added):
        from manilock.commands.diff.pair_by_audio import pair_recordings

        pair_recordings(old, new, pairing, listener.compare)
    moved = tuple(moved_clips(a.manifest, b.manifest, pairing)) if same_source else ()
    return replace(
        build_diff(old, new, pairing, fields), files=moved, notes=tuple(listener.notes())
    )


def _notes(
    a: OpenRendition,
    b: OpenRendition,
    one_sided: Sequence[Sequence[str]],
    borrowed: Collection[str],
    same_source: bool,
) -> Iterator[str]:
    for side, other, names in zip((a, b), (b, a), one_sided, strict=True):
        if names and not other.notes:
            yield f"Only {side.name} gives {truncated_list(names, 5)}, so that was not compared."
        if lacking := [field for field in side.borrowed if field in borrowed]:
            yield (
                f"{side.name} has no {truncated_list(lacking, 5)} of its own, so that was not "
                "compared."
            )
        if side.pin and not other.pin and not same_source:
            if side.pin.transform:
                yield f"The data was compared as it is stored, without {side.name}'s transform."
            if side.pin.selection and not other.clips_only:
                yield f"Only the clips that {side.name} selects were compared."
        ours, theirs = (list(value_counts(one.manifest.clips["label"])) for one in (side, other))
        if len(ours) == 2 and not any(map(known_class, ours)) and any(map(known_class, theirs)):
            yield (
                f"The labels of {side.name} are {truncated_list(ours)}. Say which is bona "
                "fide with "
                "--bonafide VALUE."
            )
    if a.pin and b.pin and str(a.pin.selection) != str(b.pin.selection):
        yield f"The selections differ: A takes {a.pin.selection}; B {b.pin.selection}."
    yield from a.notes + b.notes


def _through_transforms(
    result: Diff, a: OpenRendition, b: OpenRendition, workers: Workers | None
) -> Diff:
    """Add the steps that differ, and mark the clips that the chain makes the same."""
    from manilock.commands.shared.transform import transform_differences

    steps = transform_differences(a.pin.transform, b.pin.transform) if a.pin and b.pin else ()
    # Equal samples stay equal under one chain, with no need to run it.
    settled = (None, "identical", "repacked")
    pairs = [(c.a, c.b) for c in result.clips if c.a and c.b and c.audio not in settled]
    alike = pairs_equal_after_transform(a, b, pairs, workers) if workers else set()
    clips = tuple(
        replace(
            clip, same_after_transform=True, detail="; ".join(filter(None, [clip.detail, _ALIKE]))
        )
        if (clip.a, clip.b) in alike
        else clip
        for clip in result.clips
    )
    text = (
        f"Of those, {pluralize(len(alike), 'clip')} {'is' if len(alike) == 1 else 'are'} {_ALIKE}"
    )
    finding = Finding(kind="same-after-transform", clips=len(alike), text=text)
    return replace(
        result,
        transform=steps,
        clips=clips,
        findings=(*result.findings, finding) if alike else result.findings,
    )


class _Listener:
    """Compares the waveforms of rows of A and B where both are at hand; never, without workers."""

    def __init__(
        self, sides: Sequence[OpenRendition], clips: Sequence[ClipColumns], workers: Workers | None
    ) -> None:
        self._sides, self._clips, self._workers = sides, clips, workers
        self._unheard = False

    def compare(self, rows: Sequence[tuple[int, int]]) -> "list[AudioVerdict | None]":
        heard: dict[tuple[int, int], AudioVerdict | None] = {}
        if rows and self._workers and all(at_hand := [side.audio() for side in self._sides]):
            from manilock.scan.clip_audio import PinnedFile, compare_clip_pairs

            def pinned(side: int, row: int) -> PinnedFile | None:
                clips = self._clips[side]
                item = (
                    at_hand[side].get(clips["id"][row]) if clips["media"][row] == "audio" else None
                )
                return PinnedFile(item, clips["sha256"][row]) if item else None

            pairs = {(i, j): (x, y) for i, j in rows if (x := pinned(0, i)) and (y := pinned(1, j))}
            heard = dict(
                zip(pairs, compare_clip_pairs([*pairs.values()], self._workers), strict=True)
            )
        verdicts = [heard.get(pair) for pair in rows]
        media = self._clips[0]["media"]
        self._unheard |= any(
            not v and media[i] == "audio" for (i, _), v in zip(rows, verdicts, strict=True)
        )
        return verdicts

    def notes(self) -> list[str]:
        if not self._unheard or not self._workers:
            return []
        if absent := [side.name for side in self._sides if not side.audio()]:
            return [
                f"Judged by sketches, since the audio of {' and '.join(absent)} is not at hand."
            ]
        return [
            "Some clips were judged by sketches, since their files are very long, or missing or "
            "changed since they were pinned."
        ]


def _decode(side: OpenRendition, clips: ClipColumns, rows: Sequence[int], workers: Workers) -> bool:
    """Fill in the audio facts that these rows lack, from files that still hold their bytes."""
    rows = [row for row in rows if not clips["decoder"][row] and not clips["decode_error"][row]]
    rows = [row for row in rows if clips["media"][row] == "audio"]
    at_hand = side.audio() if rows else {}
    rows = [row for row in rows if clips["id"][row] in at_hand]
    if not rows:
        return False
    items = [at_hand[clips["id"][row]] for row in rows]
    readings = hash_files(items, workers, "Decoding", [ALWAYS] * len(items))
    for row, reading in zip(rows, readings, strict=True):
        if reading.facts and reading.sha256 == clips["sha256"][row]:
            for column, value in zip(AUDIO_COLUMNS, reading.facts, strict=True):
                clips[column][row] = value
    return True


def _named(side: OpenRendition) -> Side:
    named = Side(name=side.name, clips=len(side.manifest.clips))
    return replace(named, digest=side.pin.digest, version=side.pin.version) if side.pin else named


def pairs_equal_after_transform(
    a: "OpenRendition", b: "OpenRendition", pairs: Iterable[tuple[str, str]], workers: "Workers"
) -> set[tuple[str, str]]:
    """Return the pairs of ids whose audio is at hand, as pinned, and the same after the chain.

    Each side goes through its own transform; a side with none goes through the other's.
    """
    chains = [side.pin.transform.steps for side in (a, b) if side.pin and side.pin.transform]
    if not chains or not (pairs := list(pairs)):
        return set()
    from manilock.scan.clip_audio import equal_after_transform, pinned_clips

    ours, theirs = (pinned_clips(side.manifest, side.audio()) for side in (a, b))
    at_hand = [(ours[x], theirs[y]) for x, y in pairs if x in ours and y in theirs]
    alike = equal_after_transform(at_hand, (chains[0], chains[-1]), workers)
    return {(x.id, y.id) for (x, y), same in zip(at_hand, alike, strict=True) if same}
