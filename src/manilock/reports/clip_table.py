"""A diff as a table, one row for each clip that differs, and its breakdown by field."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from manilock.model.manifest import Manifest
from manilock.reports.clip_lines import change_kind
from manilock.results.diff import BreakdownGroup, ClipDiff
from manilock.results.plot_data import GapPlots
from manilock.tables.csv_escape import as_csv
from manilock.text import natural_order

_GROUPING_FIELDS = ("label", "attack", "split", "speaker", "condition")
_PER_SIDE_COLUMNS = (*_GROUPING_FIELDS, "path", "sha256", "rate", "channels", "frames", "encoding")
_SIZE_COLUMNS = {
    "evidence": pa.string(),
    **dict.fromkeys(["gain_db", "residual_db", "residual_steps"], pa.float64()),
    **dict.fromkeys(["start", "end", "bandwidth_hz", "bits:a", "bits:b"], pa.int64()),
    **dict.fromkeys(["codec:a", "codec:b"], pa.string()),
    **dict.fromkeys(["speed", "repeats", "clip_level", "snr_db"], pa.float64()),
    **dict.fromkeys(["cuts", "cut_samples"], pa.int64()),
}


class DiffPart(NamedTuple):
    """Two sides and the clips that differ. A diff of several pins has one part for each pin."""

    clips: Sequence[ClipDiff]
    a: Manifest
    b: Manifest


def clip_table(parts: Sequence[DiffPart]) -> pa.Table:
    """Return a table with one row for each clip that differs, in the order of the parts."""
    return pa.concat_tables(map(_part_table, parts))


def _part_table(part: DiffPart) -> pa.Table:
    clips = part.clips
    texts = {
        "pin": [clip.pin for clip in clips],
        "a": [clip.a for clip in clips],
        "b": [clip.b for clip in clips],
        "change": list(map(change_kind, clips)),
        "audio": [clip.audio for clip in clips],
        "causes": [" ".join(clip.causes) or None for clip in clips],
        "fields": [" ".join(clip.fields) or None for clip in clips],
        "holds": [clip.holds for clip in clips],
        "detail": [clip.detail or None for clip in clips],
    }
    columns = {name: pa.array(values, pa.string()) for name, values in texts.items()}
    rows = {
        side: manifest.clips.select(_PER_SIDE_COLUMNS).take(
            pc.index_in(columns[side], manifest.clips["id"])
        )
        for side, manifest in (("a", part.a), ("b", part.b))
    }
    paired = {f"{name}_{side}": rows[side][name] for name in _PER_SIDE_COLUMNS for side in rows}
    return pa.table(columns | _size_columns(clips) | paired)


def _size_columns(clips: Sequence[ClipDiff]) -> dict[str, pa.Array]:
    """Give each measured size a column, and two where it has a value in A and in B."""
    columns = {}
    for name, arrow_type in _SIZE_COLUMNS.items():
        field, _, side = name.partition(":")
        values = [clip.sizes and getattr(clip.sizes, field) for clip in clips]
        if side:
            values = [pair and pair["ab".index(side)] for pair in values]
        columns[name.replace(":", "_")] = pa.array(values, arrow_type)
    return columns


def with_scores(table: pa.Table, plots: GapPlots) -> pa.Table:
    """Add the scores of the clips that both sides scored."""
    rows = pc.index_in(table["b"], pa.array(plots.ids, pa.string()))
    for name, scores in (("score_a", plots.scores_a), ("score_b", plots.scores_b)):
        table = table.append_column(name, pa.array(scores).take(rows))
    return table


def side_fields(parts: Sequence[DiffPart]) -> dict[str, tuple[pa.ChunkedArray, pa.ChunkedArray]]:
    """Return the path, every field and the encoding of the clips that differ, in A and in B."""
    stated = (field for part in parts for field in part.a.stated_fields + part.b.stated_fields)
    columns: dict[str, tuple[list[pa.Array], ...]] = {
        name: ([], []) for name in ("path", *stated, "encoding")
    }
    for part in parts:
        for index, side in enumerate("ab"):
            clips = getattr(part, side).clips
            ids = pa.array([getattr(clip, side) for clip in part.clips], pa.string())
            rows = pc.index_in(ids, clips["id"])
            for name, chunks in columns.items():
                has_column = name in clips.column_names
                chunks[index].extend(
                    clips[name].take(rows).chunks if has_column else [pa.nulls(len(ids), "string")]
                )
    return {
        name: (pa.chunked_array(a, pa.string()), pa.chunked_array(b, pa.string()))
        for name, (a, b) in columns.items()
    }


def field_values(table: pa.Table, field: str) -> list[Any]:
    """Return each clip's value in A, or in B if it was added."""
    values = pc.if_else(pc.is_valid(table["a"]), table[f"{field}_a"], table[f"{field}_b"])
    return list(values.to_pylist())


def with_shared_fields(part: DiffPart) -> DiffPart:
    """Copy to A the fields that only B has, as when a bare folder is compared with a pin."""
    table, other = part.a.clips, part.b.clips
    renamed = {clip.a: clip.b for clip in part.clips}
    ids = pa.array([renamed.get(name, name) for name in table["id"].to_pylist()], pa.string())
    rows = pc.index_in(ids, other["id"])
    for field in _GROUPING_FIELDS:
        if field not in part.a.stated_fields:
            table = table.drop_columns(field).append_column(field, other[field].take(rows))
    return part._replace(a=Manifest(table))


def break_down(
    parts: Sequence[DiffPart], table: pa.Table, extra_fields: Sequence[str]
) -> Iterator[BreakdownGroup]:
    """Count the changes by label, by attack and by the fields in `extra_fields`."""
    kinds, old, new, fields = (table[name].to_pylist() for name in ("change", "a", "b", "fields"))
    renamed = [bool(a and b and a != b) for a, b in zip(old, new, strict=True)]
    stated = {field for part in parts for field in part.a.stated_fields + part.b.stated_fields}
    grouped = [
        f for f in _GROUPING_FIELDS if f in stated and f in ("label", "attack", *extra_fields)
    ]
    for field in grouped or ["label"]:
        values = field_values(table, field)
        totals = Counter(value for part in parts for value in part.a.clips[field].to_pylist())
        totals.update(value for value, a in zip(values, old, strict=True) if a is None)
        changes: dict[str | None, Counter[str]] = {value: Counter() for value in totals}
        for value, kind in zip(values, kinds, strict=True):
            changes[value][kind] += 1
        renamed_counts, field_counts = (
            Counter(value for value, flag in zip(values, flags, strict=True) if flag)
            for flags in (renamed, fields)
        )
        for value in sorted(totals, key=lambda value: (value is None, natural_order(value or ""))):
            unchanged = Counter(unchanged=totals[value] - changes[value].total())
            yield BreakdownGroup(
                field=field,
                value=value,
                clips=totals[value],
                kinds=dict(changes[value] + unchanged),
                renamed=renamed_counts[value],
                fields=field_counts[value],
            )


def table_as_csv(table: pa.Table) -> bytes:
    batches = ([column.to_pylist() for column in batch.columns] for batch in table.to_batches(8192))
    return as_csv(
        table.column_names, (row for batch in batches for row in zip(*batch, strict=True))
    )


def table_as_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())
