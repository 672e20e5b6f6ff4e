"""The last stage: from the table of files to the columns of a manifest."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from manilock.model.manifest import AUDIO_COLUMNS, SEGMENT_COLUMNS
from manilock.scan.file_table import FileTable, distinct
from manilock.text import truncated_list


def manifest_columns(files: FileTable) -> dict[str, pa.ChunkedArray]:
    """Return what `Manifest.from_columns` takes."""
    columns = {name: files.field(name) for name in files.field_names}
    for name in ("id", "path", "role", "size", "sha256", "row", *AUDIO_COLUMNS, *SEGMENT_COLUMNS):
        columns[name] = files[name]
    # Whether an outside protocol lies in an archive is a matter for each machine.
    columns["container"] = pc.if_else(
        files["outside"].fill_null(False), None, files.container_names()
    )
    columns["outside"] = pc.if_else(files["outside"], True, None)
    return columns


def case_warnings(files: FileTable) -> list[str]:
    """Return a warning if some paths differ only in letter case."""
    column = files["path"]
    # Most sources can be cleared without making a string of each path.
    if pc.all(pc.string_is_ascii(column)).as_py() and (
        pc.count_distinct(pc.ascii_lower(column)).as_py() == len(column)
    ):
        return []
    paths = distinct(column)
    counts = Counter(map(str.casefold, paths))
    if len(counts) == len(paths):
        return []
    alike = sorted((p for p in paths if counts[p.casefold()] > 1), key=lambda p: (p.casefold(), p))
    return [
        f"Names differ only in letter case: {truncated_list(alike, 4)}. On macOS and Windows one "
        "would overwrite the other."
    ]
