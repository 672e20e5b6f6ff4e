"""Compare two opened renditions, using their audio where it is available."""

from collections.abc import Collection, Container, Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.audio.verdict import AudioVerdict
from manilock.commands.diff.changes import build_diff, moved_clips, shared_fields, with_status
from manilock.commands.diff.clips import ClipColumns
from manilock.commands.diff.pair import Pairing, RowPair, pair_clips, undecided_rows
from manilock.commands.diff.sides.field_matches import match_columns
from manilock.commands.diff.sides.other_files import compare_other_files
from manilock.commands.diff.sides.shard_columns import compare_shards
from manilock.commands.diff.sides.unread_protocols import check_unread_tables
from manilock.commands.diff.transforms import IdPair, compare_transforms, transform_chains
from manilock.commands.shared.rendition import OpenRendition
from manilock.model.labels import known_class
from manilock.model.manifest import AUDIO_COLUMNS, value_counts
from manilock.model.secrets import REDACTED
from manilock.results.diff import Conversion, Diff, Finding, Side
from manilock.scan.workers import Workers
from manilock.text import pluralize, truncated_list

# The audio code is imported where it is used, since it is slow to load and many diffs need none.
if TYPE_CHECKING:
    from manilock.commands.diff.conversions.finder import ConversionFinder


def compare_renditions(
    a: OpenRendition,
    b: OpenRendition,
    audio: bool,
    workers: Workers,
    same_source: bool,
    bonafide: str | None = None,
    ignored: Container[str] = (),
) -> Diff:
    """Compare the clips, fields, transforms and other files of two renditions.

    `audio` allows clips to be read. `same_source` means that B is a fresh scan of A's own data, so
    that every changed file counts. `ignored` has the paths of the files that one side is known not
    to have.
    """
    stated = shared_fields(a.manifest, b.manifest)
    fields = [
        field
        for field in stated
        if all(side.known_fields is None or field in side.known_fields for side in (a, b))
    ]
    result = _compare_clips(a, b, fields, audio, workers, same_source)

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
    advice = "Pin them again with" if a.pin and b.pin else "Name the protocol's columns with"
    unchecked += [
        f"{a.name} has the column {x} and {b.name} has {y}, which differ and may be one field. "
        f"{advice} --columns, as in name,label, with - for a column to skip."
        for x, y in matching.ambiguous[:1]
    ]
    if (a.protocols, a.manifest.shards) != (b.protocols, b.manifest.shards) and not same_source:
        unchecked += [
            f"The column {field} holds secrets that are hidden, and may differ. Compare the two "
            "protocols themselves, or skip that column with --columns."
            for field in fields
            if field in a.fields
            and field in b.fields
            and _is_redacted(a, field)
            and _is_redacted(b, field)
        ]
    borrowed_by_side, findings = [set(a.borrowed), set(b.borrowed)], list(result.findings)
    # These checks read more data, so they are skipped once a difference is known.
    if not differs and not same_source:
        for side, other, side_borrowed in zip((a, b), (b, a), borrowed_by_side, strict=True):
            unread = check_unread_tables(side, other, bonafide)
            unchecked += unread.unchecked
            side_borrowed -= unread.confirmed
            fields += sorted(unread.confirmed)
        shards = compare_shards(a, b, audio)
        unchecked += shards.unchecked
        fields += shards.changed
        for column, clips in shards.changed.items():
            if clips:
                text = f"The shards' column {column} differs for {pluralize(clips, 'clip')}"
                findings.append(Finding(kind="field", clips=clips, text=text))
                differs = True

    borrowed = borrowed_by_side[0] | borrowed_by_side[1]
    compared = [
        "bytes" if field == "sha256" else field
        for field in dict.fromkeys(fields)
        if field != "media" and field not in borrowed and len(a.manifest.clips)
    ]
    one_sided = [[name for name in names if name not in fields] for names in one_sided]
    result = replace(
        result,
        a=_describe_side(a),
        b=_describe_side(b),
        compared=("ids", *compared, *["other files"] * files.any_compared),
        unchecked=tuple(unchecked),
        findings=tuple(findings),
        files=(*files.changes, *result.files),
        notes=(*_notes(a, b, one_sided, borrowed - {"media"}, same_source), *result.notes),
    )
    return with_status(result, differs)


def _is_redacted(side: OpenRendition, field: str) -> bool:
    return bool(pc.any(pc.match_substring(side.manifest.clips[field], REDACTED)).as_py())


def _columns(side: OpenRendition) -> list[str]:
    """Return the columns that a side has for each clip, besides its id."""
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
    """Pair the clips by id and bytes, then by decoded samples, then by sketch and waveform."""
    old, new = ClipColumns(a.manifest), ClipColumns(b.manifest)
    pairing = pair_clips(old, new, fields)
    rows_to_decode = undecided_rows(pairing)
    decoded = [
        _fill_audio_columns(side, clips, rows, workers)
        for side, clips, rows in zip((a, b), (old, new), rows_to_decode, strict=True)
        if audio or not side.pin
    ]
    if any(decoded):
        pairing = pair_clips(old, new, fields)
    conversions: tuple[Conversion, ...] = ()
    comparer = _WaveformComparer((a, b), (old, new), workers if audio else None)
    if pairing.undecided or (pairing.removed and pairing.added):
        conversions = comparer.settle(pairing)
    moved = tuple(moved_clips(a.manifest, b.manifest, pairing)) if same_source else ()
    result = build_diff(old, new, pairing, fields)
    result = replace(result, conversions=conversions, files=moved, notes=tuple(comparer.notes()))
    if not transform_chains(a, b):
        return result
    known = comparer.same_after_transform()
    return compare_transforms(result, a, b, known, workers if audio else None)


def _notes(
    a: OpenRendition,
    b: OpenRendition,
    one_sided: Sequence[Sequence[str]],
    borrowed: Collection[str],
    same_source: bool,
) -> Iterator[str]:
    """Yield the notes on what was not compared, and why."""
    for side, other, names in zip((a, b), (b, a), one_sided, strict=True):
        if names and not other.notes:
            yield f"Only {side.name} gives {truncated_list(names, 5)}, so that was not compared."
        if borrowed_here := [field for field in side.borrowed if field in borrowed]:
            yield (
                f"{side.name} has no {truncated_list(borrowed_here, 5)} of its own, so that was "
                "not compared."
            )
        if side.pin and not other.pin and not same_source:
            if side.pin.transform:
                yield f"The data was compared as it is stored, without {side.name}'s transform."
            if side.pin.selection and not other.clips_only:
                yield f"Only the clips that {side.name} selects were compared."
        labels = list(value_counts(side.manifest.clips["label"]))
        other_labels = value_counts(other.manifest.clips["label"])
        has_bare_labels = len(labels) == 2 and not any(map(known_class, labels))
        if has_bare_labels and any(map(known_class, other_labels)):
            yield (
                f"The labels of {side.name} are {truncated_list(labels)}. Say which is bona "
                "fide with --bonafide VALUE."
            )
    if a.pin and b.pin and str(a.pin.selection) != str(b.pin.selection):
        yield f"The selections differ: A takes {a.pin.selection}; B {b.pin.selection}."
    yield from a.notes + b.notes


class _WaveformComparer:
    """Compares rows of A and B by waveform. Without `workers`, it reads no audio."""

    def __init__(
        self, sides: Sequence[OpenRendition], clips: Sequence[ClipColumns], workers: Workers | None
    ) -> None:
        self._sides, self._clips, self._workers = sides, clips, workers
        self._used_sketches = False
        self._finder: ConversionFinder | None = None

    def settle(self, pairing: Pairing) -> tuple[Conversion, ...]:
        """Decide what hashes left open, and return the conversions that replaying confirms."""
        from manilock.commands.diff.pair_by_audio import pair_recordings

        a, b = self._clips
        if self._workers and all(side.audio() for side in self._sides):
            from manilock.commands.diff.conversions.finder import ConversionFinder

            refs = [side.audio() for side in self._sides]
            self._finder = ConversionFinder(
                a, b, refs, self._workers, transform_chains(*self._sides)
            )
            self._finder.search([(pair.a, pair.b) for pair in pairing.undecided])
        pair_recordings(a, b, pairing, self._compare)
        return self._finder.finish(pairing) if self._finder else ()

    def _compare(self, rows: Sequence[RowPair]) -> Sequence[AudioVerdict | None]:
        """Return a verdict for each pair of rows, or None where its audio is not available."""
        verdicts = self._finder.compare(rows) if self._finder else [None] * len(rows)
        media = self._clips[0]["media"]
        self._used_sketches |= any(
            not verdict and media[i] == "audio"
            for (i, _), verdict in zip(rows, verdicts, strict=True)
        )
        return verdicts

    def same_after_transform(self) -> dict[IdPair, bool]:
        """Return for each pair that was compared whether the transforms make it equal."""
        if not self._finder:
            return {}
        a, b = (list(clips["id"]) for clips in self._clips)
        return {(a[i], b[j]): same for (i, j), same in self._finder.same_after_transform.items()}

    def notes(self) -> list[str]:
        """Say why sketches were used, if some pair could not be compared by waveform."""
        if not self._used_sketches or not self._workers:
            return []
        if absent := [side.name for side in self._sides if not (side.audio_of or side.audio())]:
            return [
                f"Judged by sketches, since the audio of {' and '.join(absent)} is not available."
            ]
        return [
            "Some clips were judged by sketches, since their files are very long, or missing or "
            "changed since they were pinned."
        ]


def _fill_audio_columns(
    side: OpenRendition, clips: ClipColumns, rows: Sequence[int], workers: Workers
) -> bool:
    """Decode those of `rows` that have no samples hash yet. Return whether any file was read."""
    # A clip that did not decode is tried again, since an older manilock refused some FLAC files.
    rows = [row for row in rows if not clips["samples_hash"][row]]
    rows = [row for row in rows if clips["media"][row] == "audio"]
    if not (ids := {row: clips["id"][row] for row in rows}):
        return False
    refs = side.audio_of([*ids.values()]) if side.audio_of else side.audio()
    rows = [row for row in rows if ids[row] in refs]
    if not rows:
        return False
    from manilock.scan.clip_audio import PinnedFile, read_audio_columns

    files = [PinnedFile(refs[ids[row]], clips["sha256"][row]) for row in rows]
    for row, values in zip(rows, read_audio_columns(files, workers), strict=True):
        if values:
            for column, value in zip(AUDIO_COLUMNS, values, strict=True):
                clips[column][row] = value
    return True


def _describe_side(side: OpenRendition) -> Side:
    summary = Side(name=side.name, clips=len(side.manifest.clips))
    return (
        replace(summary, digest=side.pin.digest, version=side.pin.version) if side.pin else summary
    )
