"""The manifest, which is a pin's table with one row for each file, and its form as Parquet."""

from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from manilock.errors import ProjectError
from manilock.model.columns import take_columns
from manilock.model.id_columns import numbered_order
from manilock.model.lock import Counts
from manilock.model.parquet import ColumnTest, all_columns, read_parquet, write_parquet
from manilock.model.rules import FIELDS

FORMAT = 2
CLIP, REPEAT, UNLISTED, SIDECAR = "clip", "repeat", "unlisted", "sidecar"

_TEXT = pa.string()
#: Name, type and meaning. A protocol's other columns follow these, as text.
COLUMNS: tuple[tuple[str, Any, str], ...] = (
    ("id", _TEXT, "The clip's name in every rendition; null for unlisted files and sidecars."),
    ("path", _TEXT, "Below the source, with /, in NFC. An archive counts as unpacked in place."),
    ("role", _TEXT, "clip, repeat (an identical copy of a clip), unlisted (media) or sidecar."),
    ("size", pa.int64(), "Bytes."),
    ("sha256", _TEXT, "SHA-256 of the bytes, in lower-case hex."),
    ("label", _TEXT, "bonafide, spoof, partial, or as the corpus writes it."),
    ("split", _TEXT, "As the corpus writes it."),
    ("speaker", _TEXT, "As the corpus writes it."),
    ("attack", _TEXT, "The generator of a spoofed clip."),
    ("media", _TEXT, "audio, image or video."),
    ("condition", _TEXT, "How the clip was treated, where a protocol says."),
    ("licence", _TEXT, "The clip's licence, where a protocol gives it."),
    ("consent", _TEXT, "The speaker's consent, where a protocol gives it."),
    ("rate", pa.int32(), "Samples a second."),
    ("channels", pa.int32(), "Channels."),
    ("frames", pa.int64(), "Samples in each channel, as decoded."),
    ("declared_frames", pa.int64(), "The length that the header states, where it does."),
    ("encoding", _TEXT, "Container and sample format, from the content."),
    ("samples_hash", _TEXT, "The scheme's name, a colon, and the hash of the decoded samples."),
    ("decoder", _TEXT, "The library and version that gave the audio columns."),
    ("decode_error", _TEXT, "Why the file did not decode to its end."),
    ("sketch", pa.binary(), "The scheme's name, a colon, and the waveform's main peaks, if any."),
    ("peak", pa.float32(), "The largest absolute sample value, with full scale at 1."),
    ("clipped", pa.int64(), "Samples at 99% of full scale or more that equal the one before."),
    (
        "leading_silence_ms",
        pa.int64(),
        "The time before the first sample within 30 dB of the peak.",
    ),
    (
        "readers_disagree",
        pa.bool_(),
        "True for a FLAC file with a sample out of range, which was wrapped as FFmpeg does.",
    ),
    ("container", _TEXT, "The archive or shard that holds the file."),
    ("row", pa.int64(), "The file's row in its shard, from 0."),
    ("outside", pa.bool_(), "True for a protocol that lies outside the source."),
    ("segment_start_frame", pa.int64(), "For a clip that is a part of its file, its first frame."),
    ("segment_stop_frame", pa.int64(), "The frame after its last."),
)
_TYPES = {name: kind for name, kind, _ in COLUMNS}
SCHEMA = pa.schema(_TYPES)
RESERVED = frozenset(_TYPES)
#: What decoding gives, in the order of `AudioInfo`.
AUDIO_COLUMNS = (
    *("rate", "channels", "frames", "declared_frames"),
    *("encoding", "samples_hash", "decoder", "decode_error"),
    *("sketch", "peak", "clipped", "leading_silence_ms", "readers_disagree"),
)
#: These are half of a manifest's size, and serve only to recognise a clip's audio.
FINGERPRINT_COLUMNS = ("samples_hash", "sketch")
#: Only a manifest that has segments stores these.
SEGMENT_COLUMNS = ("segment_start_frame", "segment_stop_frame")

FORMAT_KEY = b"manilock.format"
_NOT_IN_FORMAT_1 = SCHEMA.field("readers_disagree")
_MAX_VALUES_COUNTED = 40


class Manifest:
    """An Arrow table with the fixed `COLUMNS`, followed by a protocol's other columns."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    @classmethod
    def from_columns(cls, columns: dict[str, Any]) -> "Manifest":
        """Build a manifest in its canonical order. Fixed columns that are not given are null.

        `columns` is emptied, so that each can be freed as soon as it has been sorted.
        """
        rows = len(columns["path"])
        types = _TYPES | {name: _TEXT for name in sorted(columns) if name not in _TYPES}
        arrays = {name: _as_arrow(values, types[name]) for name, values in columns.items()}
        columns.clear()
        has_one_role = "role" not in arrays or len(arrays["role"].unique()) == 1
        order = _canonical_order(arrays, has_one_role)
        nulls = {kind: pa.nulls(rows, kind) for kind in set(types.values())}
        in_order = {name: nulls[kind] for name, kind in types.items()}
        # A protocol's names are often its ids too, and then need sorting only once.
        paths_are_ids = arrays["path"] is arrays.get("id")
        if paths_are_ids:
            del arrays["path"]
        if has_one_role and "role" in arrays:
            in_order["role"] = arrays.pop("role")
        in_order |= take_columns(arrays, order)
        if paths_are_ids:
            in_order["path"] = in_order["id"]
        return cls(pa.table(in_order))

    @classmethod
    def from_parquet(
        cls, parts: list[bytes], origin: str, needs: ColumnTest = all_columns
    ) -> "Manifest":
        """Read a manifest. Columns that fail the test `needs` are left null, which saves time."""
        return cls.from_table(read_parquet(parts, origin, needs), origin)

    @classmethod
    def from_table(cls, table: pa.Table, origin: str) -> "Manifest":
        """Check a stored table's format and columns, and add those that it need not store."""
        if _stated_format(table.schema) not in ("1", str(FORMAT)):
            raise ProjectError(
                f"{origin} has a newer format than this manilock reads. Upgrade manilock."
            )
        if not is_manifest(table.schema):
            raise ProjectError(
                f"{origin} does not have a manifest's columns. Name a file in manifests/."
            )
        for number, field in enumerate(SCHEMA):
            if field.name not in table.column_names:
                table = table.add_column(number, field, pa.nulls(len(table), field.type))
        return cls(table.replace_schema_metadata({FORMAT_KEY: _stated_format(table.schema)}))

    def to_parquet(self) -> list[bytes]:
        table = self.table if self.has_segments else self.table.drop_columns(list(SEGMENT_COLUMNS))
        return write_parquet(table.replace_schema_metadata({FORMAT_KEY: self.format}))

    @property
    def format(self) -> str:
        """The format that it was stored in, or the newest if it has not been stored."""
        return _stated_format(self.table.schema) if self.table.schema.metadata else str(FORMAT)

    def __len__(self) -> int:
        return len(self.table)

    def values(self, column: str) -> list[Any]:
        """Return a column as a list."""
        values = self.table[column]
        return [None] * len(values) if values.null_count == len(values) else values.to_pylist()

    @property
    def other_columns(self) -> list[str]:
        """The columns that come from a protocol, and are not among the fixed ones."""
        return [name for name in self.table.column_names if name not in _TYPES]

    @property
    def stated_fields(self) -> list[str]:
        """The fields and other columns that at least one clip has a value for."""
        names = [*FIELDS, *self.other_columns]
        return [name for name in names if self.clips[name].null_count < len(self.clips)]

    @cached_property
    def clips(self) -> pa.Table:
        """The rows whose role is `clip`."""
        is_clip = self.has_role(CLIP)
        first = self.table.slice(0, pc.sum(is_clip).as_py() or 0)
        # In the canonical order the clips come first, and a slice copies nothing.
        return first if pc.all(is_clip[: len(first)]).as_py() else self.table.filter(is_clip)

    @property
    def has_segments(self) -> bool:
        return bool(self.table[SEGMENT_COLUMNS[0]].null_count < len(self.table))

    @cached_property
    def clips_by_content(self) -> pa.Table:
        """The clips, with a segment's bounds after its `sha256`, as in ba78…15ad:8000-16000.

        Compare clips by this, since the segments of a file all have the file's hash.
        """
        clips = self.clips
        if not self.has_segments:
            return clips
        start, stop = (clips[name].cast(_TEXT) for name in SEGMENT_COLUMNS)
        bounds = pc.binary_join_element_wise(start, stop, "-")
        contents = pc.binary_join_element_wise(clips["sha256"], bounds, ":")
        number = clips.column_names.index("sha256")
        return clips.set_column(number, "sha256", pc.coalesce(contents, clips["sha256"]))

    @cached_property
    def shards(self) -> dict[str, str]:
        """Each Parquet shard's path and SHA-256."""
        names = self.table["container"].filter(pc.is_valid(self.table["row"])).unique()
        rows = self.table.select(["path", "sha256"]).filter(pc.is_in(self.table["path"], names))
        return dict(zip(rows["path"].to_pylist(), rows["sha256"].to_pylist(), strict=True))

    def has_role(self, role: str) -> pa.ChunkedArray:
        """Return a mask of the rows that have this role."""
        return pc.starts_with(self.table["role"], role)

    def decoded(self, current: bool = False) -> list[pa.RecordBatch]:
        """Return the whole files that have been through a decoder, copying as few as possible.

        `current` leaves out the FLAC files of a format 1 manifest that may hold a sample out of
        range, since that format either refused or did not mark them.
        """
        batches = []
        table = self.table.select(["path", "sha256", *AUDIO_COLUMNS])
        if self.has_segments:
            table = table.filter(self.table[SEGMENT_COLUMNS[0]].is_null())
        for rows in table.to_batches():
            tried = pc.or_(pc.is_valid(rows["decoder"]), pc.is_valid(rows["decode_error"]))
            if current and self.format == "1":
                is_flac = pc.starts_with(rows["encoding"], "FLAC/").fill_null(False)
                failed_or_full = pc.greater_equal(rows["peak"], 0.99).fill_null(True)
                tried = pc.and_not(tried, pc.and_(is_flac, failed_or_full))
            batches.append(rows if pc.all(tried).as_py() else rows.filter(tried))
        return batches

    def decode_errors(self) -> dict[str, str]:
        """Return each file that did not decode, and why."""
        rows = self.table.select(["path", "decode_error"]).drop_null()
        return dict(zip(*(column.to_pylist() for column in rows.columns), strict=True))

    def counts(self, absent: int = 0) -> Counts:
        """Return the summary for the lock. `absent` is the number of listed clips with no file."""
        roles, clips = value_counts(self.table["role"]), self.clips
        seconds = pc.sum(pc.divide(clips["frames"].cast("float64", safe=False), clips["rate"]))
        labels, splits, attacks, media, conditions = (
            tally if len(tally := value_counts(clips[field])) <= _MAX_VALUES_COUNTED else {}
            for field in ("label", "split", "attack", "media", "condition")
        )
        files = self.table.select(["path", "container", "size"]).filter(self.table["row"].is_null())
        if self.has_segments:
            files = files.group_by(files.column_names, use_threads=False).aggregate([])
        return Counts(
            clips=len(clips),
            bytes=pc.sum(files["size"]).as_py() or 0,
            seconds=round(seconds.as_py() or 0),
            absent=absent,
            unlisted=roles.get(UNLISTED, 0),
            repeats=roles.get(REPEAT, 0),
            sidecars=roles.get(SIDECAR, 0),
            undecodable=len(clips) - clips["decode_error"].null_count,
            readers_disagree=len(clips) - clips["readers_disagree"].null_count,
            labels=labels,
            splits=splits,
            attacks=attacks,
            media={} if media.keys() == {"audio"} else media,
            conditions=conditions,
        )


def is_not_fingerprint(column: str) -> bool:
    return column not in FINGERPRINT_COLUMNS


def _canonical_order(columns: dict[str, pa.Array], has_one_role: bool) -> Any:
    if has_one_role and "id" in columns and (order := numbered_order(columns["id"])) is not None:
        return pa.array(order)
    keys = {k: columns[k] for k in ("role", "id", "path", "container", "row") if k in columns}
    return pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])


def _as_arrow(values: Any, kind: pa.DataType) -> pa.Array:
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, kind)


def value_counts(column: pa.ChunkedArray) -> dict[Any, int]:
    """Count each value but null, in sorted order."""
    values, counts = pc.value_counts(column.drop_null()).flatten()
    return dict(sorted(zip(values.to_pylist(), counts.to_pylist(), strict=True)))


def _stated_format(schema: pa.Schema) -> str:
    return str((schema.metadata or {}).get(FORMAT_KEY, b"1").decode(errors="replace"))


def is_manifest(schema: pa.Schema) -> bool:
    """Tell whether a schema has all the fixed columns of its format."""
    types = dict(zip(schema.names, schema.types, strict=True))
    if _stated_format(schema) == "1":
        types.setdefault(_NOT_IN_FORMAT_1.name, _NOT_IN_FORMAT_1.type)
    if types.keys().isdisjoint(SEGMENT_COLUMNS):
        types |= {name: _TYPES[name] for name in SEGMENT_COLUMNS}
    return all(types.get(name) == kind for name, kind in _TYPES.items())
