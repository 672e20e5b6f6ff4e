"""Find the columns that make a protocol's rows parts of their files, and read them."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from manilock.errors import InputError
from manilock.model.segments import Span
from manilock.tables.cells import Cells
from manilock.tables.header import normalize_header
from manilock.tables.text_table import TextTable

SKIP_ADVICE = "If the files are already cut, skip those columns with '-' in --columns."

# A bare `start_frame` may count a video's frames, or a spectrogram's.
_HEADER = re.compile(
    r"(?:segment|seg)?(start|begin|onset|offset|stop|end|duration|dur|length)(?:time)?"
    r"(?:(?:in|[(\[])?(s|secs?|seconds?|ms|msec|milliseconds|samples?)[)\]]?)?"
    r"|segment(start|stop)(frame)"
)
# GigaSpeech lists a file's segments in its record, and SpeechBrain once wrote `start:0 stop:800`.
_NESTING_HEADER = re.compile(r"segments|\w+_opts")
_NESTED_START = re.compile(r'\b(?:start|begin)(?:_time)?"?:')
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(-?(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"\d{1,3}|[1-9]\d{0,2}[.,]\d{3}")
_UNITS = dict.fromkeys(("ms", "msec", "milliseconds"), "ms")
_UNITS |= dict.fromkeys(("sample", "samples", "frame"), "samples")
#: No clip is this short in samples or milliseconds, and few are longer in seconds.
_MAX_PLAIN_SECONDS = 100
_MAX_VALUE = 1e12


class _Column(NamedTuple):
    header: str
    #: "seconds", "ms" or "samples"; "" if the header does not say.
    unit: str

    def numbers(self, fields: dict[str, Cells[str | None]], rows: TextTable) -> list[float | None]:
        cells, numbers = fields[self.header], list[float | None]()
        for cell in cells.distinct:
            numbers.append(number := _to_number(cell))
            if cell and (number is None or (self.unit == "samples" and not _is_count(cell))):
                problem = f"the {self.header} {cell[:40]!r} is not a place in the file."
                raise rows.error(cells.index(cell), f"{problem} Correct it. {SKIP_ADVICE}")
        return [numbers[code] for code in cells.codes.tolist()]


def _to_number(cell: str | None) -> float | None:
    if not (time := _TIME.fullmatch(cell or "")):
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in time.groups("0"))
    number = 3600 * hours + 60 * minutes + seconds
    return number if abs(number) < _MAX_VALUE else None


def _is_count(cell: str) -> bool:
    # pandas writes 800.0 in a column that has gaps.
    return cell.removesuffix(".0").removeprefix("-").isdecimal()


def take_spans(
    names: Cells[str], fields: dict[str, Cells[str | None]], rows: TextTable
) -> list[Span] | None:
    """Return each row's part of its file, and remove the bounds from `fields`.

    Return None if every row stands for a whole file.
    """
    columns = _find_columns(fields, rows.origin)
    first, last = columns.get("start"), columns.get("end") or columns.get("duration")
    if not (first and last):
        _refuse_nested_bounds(fields, rows.origin)
        return None
    starts, ends, is_duration = first.numbers(fields, rows), last.numbers(fields, rows), False
    if "end" in columns:
        unit = first.unit or last.unit or _infer_unit(columns, starts, ends, fields, rows.origin)
        units = first.unit or unit, last.unit or unit
        del fields[last.header]
    else:
        units, is_duration = (first.unit or "seconds", last.unit or "seconds"), True
        # In NeMo's lists a duration with no offset only describes the file.
        counts = Counter(names)
        ends = [
            None if start is None and counts[name] == 1 else end
            for name, start, end in zip(names, starts, ends, strict=True)
        ]
    del fields[first.header]
    if units.count("samples") == 1:
        raise InputError(
            f"{rows.origin}: only one of {first.header} and {last.header} counts samples. Give "
            "both in one unit."
        )
    start_scale, end_scale = (1000 if unit == "ms" else 1 for unit in units)
    in_seconds, spans = "samples" not in units, []
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        # Kaldi writes -1 for the end of the file, and SpeechBrain repeats the start.
        if end == -1 or (end == start and not in_seconds and not is_duration):
            end = None
        start, end = (start or 0) / start_scale, end and end / end_scale
        if start < 0 or (end is not None and end <= (0 if is_duration else start)):
            raise rows.error(
                row, f"{first.header} and {last.header} give no part of the file. Correct them."
            )
        spans.append(Span(start, end, in_seconds, is_duration))
    if not any(span.start or span.end for span in spans):
        return None
    _refuse_channels(names, fields, rows)
    return spans


def _refuse_nested_bounds(fields: dict[str, Cells[str | None]], origin: str) -> None:
    """Refuse bounds inside a cell, which may make clips of their own or only annotate the file."""
    for header in filter(_NESTING_HEADER.fullmatch, fields):
        if any(_NESTED_START.search(cell or "") for cell in fields[header].distinct):
            raise InputError(
                f"{origin}: the column {header} holds the bounds of segments, which are read only "
                "from columns of their own. Give each segment a row with its start and end. To "
                f"take the files whole, skip {header} with '-' in --columns."
            )


def _refuse_channels(
    names: Cells[str], fields: dict[str, Cells[str | None]], rows: TextTable
) -> None:
    """Refuse segments that take different channels of one file, since each would get them all."""
    for header in (h for h in fields if normalize_header(h) in ("channel", "channelselector")):
        first: dict[str, str | None] = {}
        for row, (name, channel) in enumerate(zip(names, fields[header], strict=True)):
            if first.setdefault(name, channel) != channel:
                raise rows.error(
                    row,
                    f"a segment cannot take one channel of {name!r}. Write each channel to a file "
                    f"of its own, or skip {header} with '-' in --columns.",
                )


def _find_columns(fields: dict[str, Cells[str | None]], origin: str) -> dict[str, _Column]:
    """Return the columns that give the start, the end and the duration."""
    found: dict[str, list[_Column]] = {}
    for header in fields:
        if match := _HEADER.fullmatch(normalize_header(header)):
            word, unit = match[1] or match[3], match[2] or match[4] or ""
            found.setdefault(word, []).append(_Column(header, unit and _UNITS.get(unit, "seconds")))
    # A length may count anything, so it is used only where nothing else ends the segment.
    if (lengths := found.pop("length", None)) and found.keys() <= {"start", "begin", "offset"}:
        found["duration"] = lengths
    offset = "end" if "onset" in found else "start"
    roles = {"begin": "start", "onset": "start", "offset": offset, "stop": "end", "dur": "duration"}
    columns: dict[str, list[_Column]] = {}
    for word, matches in found.items():
        columns.setdefault(roles.get(word, word), []).extend(matches)
    if "start" not in columns or len(columns) == 1:
        return {}
    for role in ("start", "end" if "end" in columns else "duration"):
        if len(columns[role]) > 1:
            raise InputError(
                f"{origin}: {columns[role][0].header} and {columns[role][1].header} both give the "
                f"{role} of a segment. Skip one with '-' in --columns, or rename it."
            )
    return {role: matches[0] for role, matches in columns.items()}


def _infer_unit(
    columns: dict[str, _Column],
    starts: Sequence[float | None],
    ends: Sequence[float | None],
    fields: dict[str, Cells[str | None]],
    origin: str,
) -> str:
    first, last = columns["start"].header, columns["end"].header
    lengths = [max((end or 0) - (start or 0), 0) for start, end in zip(starts, ends, strict=True)]
    duration = columns.get("duration")
    in_seconds = duration and duration.unit in ("", "seconds")
    durations = map(_to_number, fields[duration.header] if duration and in_seconds else ())
    ratios = [a / b for a, b in zip(lengths, durations, strict=False) if a and b]
    # How many of the unit make a second, or 0 if no duration tells.
    ratio, is_speechbrain = median(ratios) if ratios else 0, last.lower() == "stop"
    if 900 < ratio < 1100:
        return "ms"
    if any(number and number % 1 for number in (*starts, *ends)):
        cells = [cell for header in (first, last) for cell in fields[header].distinct if cell]
        may_be_thousands = all(map(_THOUSANDS.fullmatch, cells)) and (
            ratio or is_speechbrain or any("," in cell for cell in cells)
        )
        if not may_be_thousands or 0.9 < ratio < 1.1:
            return "seconds"
    elif ratio > 4000:
        return "samples"
    elif max(lengths) <= _MAX_PLAIN_SECONDS and (any(lengths) or not is_speechbrain):
        return "seconds"
    elif is_speechbrain and not 0.9 < ratio < 1.1:
        return "samples"
    raise InputError(
        f"{origin}: cannot tell the unit of {first} and {last}. Write them with no mark between "
        "thousands, and say the unit in the header or in --columns, as in start_samples, start_ms "
        f"or start_seconds. {SKIP_ADVICE}"
    )
