"""The ids that a protocol gives its clips, beside the names of their files."""

from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow.compute as pc

from manilock.model.paths import shared_folders, without_media_extension
from manilock.model.segments import Span
from manilock.tables.cells import Cells
from manilock.tables.header import by_precedence, field_name, normalize_header
from manilock.tables.record_table import UTTERANCE_ID
from manilock.tables.text_table import TextTable


def stated_ids(
    fields: Mapping[str, Cells[str | None]], rows: TextTable, has_segments: bool
) -> Cells[str] | None:
    """Return the column that has an id for every row, all different, if there is one."""
    headers = [header for header in fields if field_name(header) == "id"]
    for header in sorted(headers, key=lambda h: (h != UTTERANCE_ID, by_precedence(h))):
        ids, word = Cells[str](fields[header].array), normalize_header(header)
        is_certain = word in ("utteranceid", "uttid") or (has_segments and word == "id")
        if None in ids:
            continue
        if is_certain and has_segments and ids.distinct_count < len(ids):
            id = Counter(ids).most_common(1)[0][0]
            again = ids.index(id, ids.index(id) + 1)
            raise rows.error(again, f"the id {id!r} is listed twice. Remove one of the rows.")
        # Otherwise it may be a transcript, or the number of the row.
        is_text = pc.any(pc.match_substring_regex(ids.array, r"\s")).as_py()
        is_number = pc.all(pc.utf8_is_decimal(ids.array)).as_py()
        if is_certain or not (is_text or is_number):
            ids = ids.map(without_media_extension) if ids.containing(".") else ids
            if ids.distinct_count == len(ids):
                return ids
    return None


def segment_ids(names: Sequence[str], spans: Sequence[Span]) -> Cells[str]:
    """Name segments by their file and bounds, in milliseconds or samples: talk-1500-4000.

    A file's only segment keeps the file's id if it starts where the file does.
    """
    top, counts = shared_folders(names), Counter(names)

    def id_of(name: str, span: Span) -> str:
        file = without_media_extension(name).removeprefix(top).lstrip("/")
        start, stop = span.frames(1000)
        return f"{file}-{start}-{stop or 'end'}" if span.start or counts[name] > 1 else file

    return Cells(map(id_of, names, spans))
