"""The stage that reads every file once, to hash it and, if it is audio, to decode it.

Audio info is looked up by SHA-256, so what an earlier manifest or an interrupted pin has decoded
need not be decoded again.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from manilock.containers.base import FileRef, ReadError
from manilock.containers.contents import unreadable_error
from manilock.errors import InputError
from manilock.model.columns import release_memory, take_columns, to_list
from manilock.model.manifest import AUDIO_COLUMNS, SCHEMA, SEGMENT_COLUMNS
from manilock.model.segments import Span
from manilock.scan.file_table import MANY_FILES, FileTable, Mask, count_true, is_in
from manilock.scan.plan import Plan
from manilock.scan.read import ALWAYS, HashResult, hash_files, start_hashing
from manilock.scan.workers import Workers
from manilock.tables.spans import SKIP_ADVICE
from manilock.text import pluralize

_AUDIO_INFO = pa.schema(SCHEMA.field(name) for name in ("path", "sha256", *AUDIO_COLUMNS))
_SEGMENT_INFO = pa.schema(SCHEMA.field(name) for name in (*SEGMENT_COLUMNS, *AUDIO_COLUMNS))
#: What reading a file gives. `index` is the file's row in the table of files.
_RESULTS = pa.schema(
    {
        "index": pa.int64(),
        "sha256": pa.string(),
        "size": pa.int64(),
        "signature": pa.binary(),
        "error": pa.string(),
    }
)


class _Job(NamedTuple):
    """Files that the workers have been given."""

    files: FileTable
    #: Each file's row in the whole table.
    indices: pa.Array
    #: Each batch's rows in `files`.
    batches: list[pa.Array]
    results: Iterator[tuple[int, list[HashResult]]]


class FileHasher:
    """Reads files on the workers, while the other stages go on."""

    def __init__(self, plan: Plan, workers: Workers) -> None:
        self._workers, self._on_decoded = workers, plan.on_decoded
        self._decodes = not plan.options.bytes_only
        known = plan.known.decoded(current=self._decodes) if plan.known else ()
        decoded = [*map(pa.table, known), *plan.decoded]
        self._audio_info = [table.select(_AUDIO_INFO.names) for table in decoded]
        self._jobs: list[_Job] = []
        #: For each of the table's first rows, which were started early, whether it is audio.
        self._early = pa.array([], pa.bool_())
        #: The files that could not be read, in the order in which they were started.
        self.errors: list[tuple[FileRef, ReadError]] = []

    def start_early(self, files: FileTable) -> None:
        """Start on the files as they were listed, if no later stage will drop any of them.

        Ignored files come last and are not started, so each started file keeps its row's index.
        """
        wanted, is_audio = pc.invert(files["ignored"]), is_in(files["media_type"], ["audio"])
        self._early = is_audio.filter(wanted).combine_chunks()
        self._start(files, wanted, is_audio)

    def read(self, files: FileTable, is_audio: Mask) -> pa.Table:
        """Read what was not started early, wait for all, and return a result for each file."""
        # A file is read again if a protocol has since shown it to be audio.
        again = pc.and_not(is_audio[: len(self._early)], self._early).combine_chunks()
        again = pc.and_(again, self._decodes)
        rest = pa.repeat(True, len(files) - len(self._early))
        self._start(files, pa.concat_arrays([again, rest]), is_audio)
        release_memory()
        results = self._finish()
        if len(files) > MANY_FILES:
            self._workers.stop()
            release_memory()
        every_row = pc.indices_nonzero(pa.repeat(True, len(files))).cast(pa.int64())
        return results.take(pc.index_in(every_row, results["index"]))

    def read_segments(self, files: FileTable) -> FileTable:
        """Add what `hash_and_decode` does to rows that are segments, reading each file once."""
        rows_by_file: dict[int, list[int]] = {}
        for row, first in enumerate(to_list(files.first_rows())):
            rows_by_file.setdefault(first, []).append(row)
        groups = list(rows_by_file.values())
        spans = list(map(msgspec.msgpack.Decoder(Span).decode, files.values("span")))
        refs = files.only().take(pa.array(rows_by_file)).refs()
        wanted = [[spans[row] for row in rows] for rows in groups]
        results = hash_files(refs, self._workers, "Reading segments", wanted)
        self.errors += [(ref, r.error) for ref, r in zip(refs, results, strict=True) if r.error]
        unread, of_rows, info = [None] * len(_SEGMENT_INFO), list[HashResult](), list[Any]()
        for rows, result in zip(groups, results, strict=True):
            of_rows += [result] * len(rows)
            info += result.audio_info or [unread] * len(rows)
        table = _result_table(pa.array(chain.from_iterable(groups)), of_rows)
        for field, values in zip(_SEGMENT_INFO, zip(*info, strict=True), strict=True):
            table = table.append_column(field, pa.array(values, field.type))
        table = table.sort_by("index")
        return _with_results(files, table, {name: table[name] for name in _SEGMENT_INFO.names})

    def take_audio_info(
        self, hashes: pa.ChunkedArray, is_audio: Mask
    ) -> dict[str, pa.ChunkedArray]:
        """Return the audio columns for these hashes, null for other files, and forget them."""
        info = pa.concat_tables([_AUDIO_INFO.empty_table(), *self._audio_info])
        self._audio_info = []
        release_memory()
        rows = pc.if_else(is_audio, pc.index_in(hashes, info["sha256"], skip_nulls=True), None)
        columns = {name: info[name] for name in AUDIO_COLUMNS}
        del info
        return take_columns(columns, rows)

    def _start(self, files: FileTable, wanted: Mask, is_audio: Mask) -> None:
        if not count_true(wanted):
            return
        files, decode = files.only().filter(wanted), None
        if self._decodes:
            known = pa.concat_tables([_AUDIO_INFO.empty_table(), *reversed(self._audio_info)])
            hashes = known["sha256"].take(pc.index_in(files["path"], known["path"]))
            decode = to_list(pc.if_else(is_audio.filter(wanted), hashes.fill_null(ALWAYS), None))
        groups, results = start_hashing(files.refs(), self._workers, decode)
        batches = [pa.array(group, pa.int64()) for group in groups]
        self._jobs.append(_Job(files, pc.indices_nonzero(wanted), batches, results))

    def _finish(self) -> pa.Table:
        """Return all results, with the later first where a file was read twice."""
        jobs, self._jobs = self._jobs, []
        tables, done, total = [_RESULTS.empty_table()], 0, sum(len(job.files) for job in jobs)
        self._workers.progress("Reading", done, total)
        for job in jobs:
            errors: dict[int, ReadError] = {}
            # Taking from a chunked column would join its chunks again for every batch.
            paths = job.files["path"].combine_chunks()
            for batch, results in job.results:
                rows = job.batches[batch]
                tables.append(_result_table(job.indices.take(rows), results))
                errors |= {rows[i].as_py(): r.error for i, r in enumerate(results) if r.error}
                if any(result.audio_info for result in results):
                    self._add_audio_info(to_list(paths.take(rows)), results)
                done += len(results)
                self._workers.progress("Reading", done, total)
            if errors:
                refs = job.files.refs()
                self.errors += [(refs[row], errors[row]) for row in sorted(errors)]
        return pa.concat_tables(reversed(tables))

    def _add_audio_info(self, paths: Sequence[str], results: Sequence[HashResult]) -> None:
        pairs = zip(paths, results, strict=True)
        rows = [
            (path, result.sha256, *result.audio_info) for path, result in pairs if result.audio_info
        ]
        columns = zip(zip(*rows, strict=True), _AUDIO_INFO, strict=True)
        arrays = [pa.array(values, column.type) for values, column in columns]
        self._audio_info.append(pa.table(arrays, schema=_AUDIO_INFO))
        if self._on_decoded:
            self._on_decoded(self._audio_info[-1])


def hash_and_decode(files: FileTable, hasher: FileHasher, plan: Plan) -> FileTable:
    """Add `sha256`, `size`, `signature`, the audio columns, and the bounds of segments."""
    segments, files = (files.filter(is_cut(files["span"])) for is_cut in (pc.is_valid, pc.is_null))
    is_audio = is_in(files.field("media"), ["audio"])
    results = hasher.read(files, is_audio)
    audio = hasher.take_audio_info(results["sha256"], is_audio)
    files = _with_results(files, results, audio | dict.fromkeys(SEGMENT_COLUMNS))
    if len(segments):
        segments = hasher.read_segments(segments)
        tables = [files.table, segments.table.select(files.table.column_names)]
        files = FileTable(pa.concat_tables(tables), files.containers)
    if hasher.errors and not plan.lenient:
        raise unreadable_error(hasher.errors)
    if len(segments) and not plan.lenient:
        _require_bounds(segments)
    release_memory()
    return files


def _with_results(files: FileTable, results: pa.Table, audio: dict[str, Any]) -> FileTable:
    hashes = results["sha256"]
    if results["error"].null_count < len(results):  # A file that was not read must equal no other.
        hashes = pa.array([sha256 or f"unread-{uuid4()}" for sha256 in to_list(hashes)])
    audio["decode_error"] = pc.coalesce(results["error"], audio["decode_error"])
    return files.with_columns(
        sha256=hashes, size=results["size"], signature=results["signature"], **audio
    )


def _require_bounds(segments: FileTable) -> None:
    is_part = pc.not_equal(segments["span"], msgspec.msgpack.encode(Span()))
    if len(failed := segments.filter(pc.and_(is_part, segments["decode_error"].is_valid()))):
        id, path, error = (failed[name][0].as_py() for name in ("id", "path", "decode_error"))
        more = f" Nor can {pluralize(len(failed) - 1, 'more segment')}." * (len(failed) > 1)
        raise InputError(
            f"The segment {id!r} cannot be cut from {path}: {error}.{more} Correct the protocol, "
            f"or leave such clips out with --exclude-ids. {SKIP_ADVICE}"
        )


def each_file_once(files: FileTable) -> FileTable:
    """Return the table with one row for all the segments of a file."""
    has_segments = files["span"].null_count < len(files)
    return files.take(files.first_rows().unique()) if has_segments else files


def segment_notes(files: FileTable) -> list[str]:
    paths = files["path"].filter(files[SEGMENT_COLUMNS[0]].is_valid())
    if not len(paths):
        return []
    clips, verb = pluralize(len(paths), "clip"), "is" if len(paths) == 1 else "are"
    return [f"{clips} {verb} cut from {pluralize(len(paths.unique()), 'file')}."]


def _result_table(indices: pa.Array, results: Sequence[HashResult]) -> pa.Table:
    columns = {
        "index": indices,
        "sha256": [result.sha256 for result in results],
        "size": [result.size for result in results],
        "signature": [result.signature for result in results],
        "error": [result.error and result.error.detail for result in results],
    }
    return pa.table(columns, schema=_RESULTS)
