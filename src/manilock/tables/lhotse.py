"""Lhotse's cuts, supervisions and recordings, as one flat record for each clip."""

import re
from collections.abc import Iterator, Sequence

from manilock.errors import InputError
from manilock.tables.header import field_name
from manilock.tables.record_table import UTTERANCE_ID, Record

_FIELDS = ("speaker", "text", "language", "gender")
_SAVE_ADVICE = "Write the audio with Lhotse's `save_audios`, and pin the cuts that it returns."
# Far less than a frame.
_TOLERANCE_SECONDS = 1e-6


class _UnreadableError(Exception):
    """An entry's audio is more than a part of one file. The message says why."""


def is_lhotse(record: Record) -> bool:
    return "id" in record and (
        str(record.get("type")).endswith("Cut")
        or record.keys() >= {"sources", "sampling_rate"}
        or record.keys() >= {"recording_id", "start", "duration"}
    )


def lhotse_clips(entries: Sequence[Record], origin: str) -> list[Record]:
    """Return the clips of a manifest, or of recordings that are given with their supervisions."""
    entry: Record = {}
    try:
        recordings = {entry["id"]: entry for entry in entries if "sources" in entry}
        clips, channels = [], dict[str, object]()
        for entry in [e for e in entries if "sources" not in e] or entries:
            if "sources" in entry:
                clips.append(_clip(entry["id"], entry, 0, float(entry["duration"]), {}))
            elif "recording_id" not in entry:
                clips += _clips_of_cut(entry)
            elif recordings and entry["recording_id"] not in recordings:
                raise InputError(
                    f"{origin}: the supervision {entry['id']!r} is of the recording "
                    f"{entry['recording_id']!r}, which is not among the recordings. Add it."
                )
            else:
                clips.append(_supervised(entry, recordings.get(entry["recording_id"]), channels))
    except _UnreadableError as error:
        raise InputError(f"{origin}: {entry['id']!r} {error}. {_SAVE_ADVICE}") from None
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"{origin}: the entry {entry.get('id')!r} is not as Lhotse writes it. Write the "
            "manifest again with Lhotse."
        ) from None
    return clips


def _clips_of_cut(cut: Record) -> Iterator[Record]:
    if cut.get("type") not in ("MonoCut", "MultiCut", "Cut"):
        raise _UnreadableError(f"is a {cut['type']}, whose audio is in no file")
    if not (recording := cut.get("recording")):
        raise _UnreadableError("has no recording")
    wanted = cut["channel"] if isinstance(cut["channel"], list) else [cut["channel"]]
    if wanted != [channel for source in recording["sources"] for channel in source["channels"]]:
        raise _UnreadableError("takes only some channels of its recording")
    start, duration = float(cut["start"]), float(cut["duration"])
    supervisions, own = cut.get("supervisions") or [], _fields(cut)
    # `CutSet.from_manifests` makes such a cut of each recording, to hold its utterances.
    is_numbered = re.fullmatch(re.escape(recording["id"]) + r"-\d+", cut["id"])
    if supervisions and is_numbered and _is_whole(recording, start, duration):
        channels = dict[str, object]()
        for supervision in supervisions:
            clip = _supervised(supervision, recording, channels)
            yield clip | {key: value for key, value in own.items() if key not in clip}
        return
    stated, shared = list(map(_fields, supervisions)), {}
    for key in dict.fromkeys(key for fields in stated for key in fields if key not in own):
        if all(fields.get(key) == stated[0].get(key) for fields in stated):
            shared[key] = stated[0][key]
        elif field_name(key) == "label":
            raise _UnreadableError("has several labels, which `trim_to_supervisions` would part")
    yield _clip(cut["id"], recording, start, duration, shared | own)


def _supervised(entry: Record, recording: Record | None, channels: dict[str, object]) -> Record:
    """Return a supervision's clip. `channels` has the channel of each recording's first one."""
    if channels.setdefault(entry["recording_id"], entry.get("channel")) != entry.get("channel"):
        raise _UnreadableError("takes only some channels of its recording")
    start, duration = float(entry["start"]), float(entry["duration"])
    return _clip(entry["id"], recording or entry["recording_id"], start, duration, _fields(entry))


def _clip(
    id: str, recording: Record | str, start: float, duration: float, fields: Record
) -> Record:
    clip: Record = {UTTERANCE_ID: id, "path": recording}
    if isinstance(recording, dict):
        clip["path"] = _file(recording)
    if isinstance(recording, str) or not _is_whole(recording, start, duration):
        clip |= {"start_seconds": repr(start), "duration_seconds": repr(duration)}
    # A custom field must not pass for the clip's file, id or bounds.
    taken = re.compile(
        "path|(?:start|begin|onset|offset|stop|end|duration).*|" + UTTERANCE_ID, re.I
    )
    return clip | {f"custom_{k}" if taken.fullmatch(k) else k: v for k, v in fields.items()}


def _is_whole(recording: Record, start: float, duration: float) -> bool:
    return max(abs(start), abs(duration - float(recording["duration"]))) < _TOLERANCE_SECONDS


def _file(recording: Record) -> str:
    source, *others = recording["sources"]
    if source["type"] == "command":
        raise _UnreadableError("gets its audio from a command, which manilock never runs")
    if source["type"] not in ("file", "url") or others:
        raise _UnreadableError("does not have its audio in one file")
    if recording.get("transforms"):
        raise _UnreadableError(f"is changed by {recording['transforms'][0]['name']} as it is read")
    return str(source["source"])


def _fields(entry: Record) -> Record:
    custom = entry.get("custom") or {}
    fields = {key: entry.get(key) for key in _FIELDS} | custom
    # An export repeats the file's hash, which the manifest has already.
    return {key: value for key, value in fields.items() if value is not None and key != "sha256"}
