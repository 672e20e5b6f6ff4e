"""The stage that reads every file once, to hash it and, if it is audio, to decode it.

Audio info is looked up by SHA-256, so what an earlier manifest or an interrupted pin has decoded
need not be decoded again.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from manilock.containers.base import FileRef, ReadError
from manilock.containers.contents import unreadable_error
from manilock.model.columns import to_list
from manilock.model.manifest import AUDIO_COLUMNS, SCHEMA
from manilock.scan.file_table import FileTable, Mask, count_true, is_in, release_memory
from manilock.scan.plan import Plan
from manilock.scan.read import ALWAYS, HashResult, start_hashing
from manilock.scan.workers import Workers

_AUDIO_INFO = pa.schema(SCHEMA.field(name) for name in ("path", "sha256", *AUDIO_COLUMNS))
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
        results = self._finish()
        every_row = pc.indices_nonzero(pa.repeat(True, len(files))).cast(pa.int64())
        return results.take(pc.index_in(every_row, results["index"]))

    def take_audio_info(self, hashes: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
        """Return the audio columns for these hashes, null where a hash is, and forget them."""
        info = pa.concat_tables([_AUDIO_INFO.empty_table(), *self._audio_info])
        rows = pc.index_in(hashes, info["sha256"], skip_nulls=True)
        columns = {name: info[name] for name in AUDIO_COLUMNS}
        self._audio_info, info = [], None
        # One column at a time, so that there is never a second copy of them all.
        return {name: columns.pop(name).take(rows) for name in AUDIO_COLUMNS}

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
    """Add `sha256`, `size`, `signature` and the audio columns."""
    is_audio = is_in(files.field("media"), ["audio"])
    results = hasher.read(files, is_audio)
    if hasher.errors and not plan.lenient:
        raise unreadable_error(hasher.errors)
    hashes = results["sha256"]
    if hasher.errors:  # A file that was not read must equal no other.
        hashes = pa.array([sha256 or f"unread-{uuid4()}" for sha256 in to_list(hashes)])
    audio = hasher.take_audio_info(pc.if_else(is_audio, hashes, None))
    audio["decode_error"] = pc.coalesce(results["error"], audio["decode_error"])
    release_memory()
    return files.with_columns(
        sha256=hashes, size=results["size"], signature=results["signature"], **audio
    )


def _result_table(indices: pa.Array, results: Sequence[HashResult]) -> pa.Table:
    columns = {
        "index": indices,
        "sha256": [result.sha256 for result in results],
        "size": [result.size for result in results],
        "signature": [result.signature for result in results],
        "error": [result.error and result.error.detail for result in results],
    }
    return pa.table(columns, schema=_RESULTS)
