"""Join the files of a Kaldi data folder into one record for each utterance."""

import posixpath
import re
from collections.abc import Mapping

from manilock.errors import InputError
from manilock.tables.record_table import UTTERANCE_ID, Record
from manilock.tables.text_table import decode_text, no_rows_error

# An entry such as feats.ark:1234 is an offset into one of Kaldi's own archives.
_NOT_A_FILE = re.compile(r"-|.*:\d+(?:\[.*\])?")

#: Each key's line number and the rest of its line.
_Map = dict[str, tuple[int, str]]


def kaldi_clips(files: Mapping[str, bytes], folder: str) -> list[Record]:
    """Return the utterances, given the folder's files by name."""
    maps = {name: _read_map(data, posixpath.join(folder, name)) for name, data in files.items()}

    def error(name: str, line: int, problem: str) -> InputError:
        return InputError(f"{posixpath.join(folder, name)}, line {line}: {problem}")

    if not (recordings := maps.pop("wav.scp")):
        raise no_rows_error(posixpath.join(folder, "wav.scp"))
    for id, (line, file) in recordings.items():
        if file.endswith("|") or file.startswith("|"):
            raise error(
                "wav.scp",
                line,
                f"{id!r} is the output of the command {file[:60]!r}, and manilock never runs one. "
                "Give the audio file's path instead, and any conversion as --transform.",
            )
        if not file or _NOT_A_FILE.fullmatch(file):
            raise error("wav.scp", line, f"{id!r} names no audio file. Give the file's path.")

    clips: dict[str, Record] = {}
    segments = maps.pop("segments", None)
    for id, (line, value) in (recordings if segments is None else segments).items():
        if segments is None:
            clips[id] = {UTTERANCE_ID: id, "path": value}
        elif len(words := value.split()) != 3:
            advice = "A segment cannot take one channel of a file. " * (len(words) == 4)
            raise error("segments", line, f"{advice}Give an id, a recording, a start and an end.")
        elif words[0] not in recordings:
            raise error("segments", line, f"wav.scp has no recording {words[0]!r}. Add it.")
        else:
            bounds = {"start_seconds": words[1], "end_seconds": words[2]}
            clips[id] = {UTTERANCE_ID: id, "path": recordings[words[0]][1], **bounds}

    # A map of speakers needs utt2spk to have been read.
    for name in sorted(maps, key=lambda name: (name.startswith("spk2"), name)):
        field, entries = re.sub("^(?:utt|spk)2", "", name), maps[name]
        if field in ("path", UTTERANCE_ID, "start_seconds", "end_seconds"):
            field = name
        if name.startswith("spk2"):
            speakers = maps.get("utt2spk", {})
            entries = {id: entries[s] for id, (_, s) in speakers.items() if s in entries}
        if unknown := [id for id in entries if id not in clips]:
            listing = "wav.scp" if segments is None else "segments"
            raise error(
                name,
                entries[unknown[0]][0],
                f"{listing} has no utterance {unknown[0]!r}. Make the files agree, as Kaldi's "
                "utils/fix_data_dir.sh does.",
            )
        for id, (_, value) in entries.items():
            clips[id].setdefault(field, value)
    return list(clips.values())


def _read_map(data: bytes, origin: str) -> _Map:
    entries: _Map = {}
    for line, text in enumerate(decode_text(data, origin).split("\n"), 1):
        if (words := text.split(None, 1)) and words[0] != "#":
            if words[0] in entries:
                raise InputError(
                    f"{origin}, lines {entries[words[0]][0]} and {line}: {words[0]!r} is listed "
                    "twice. Remove one of the rows."
                )
            entries[words[0]] = line, "".join(words[1:]).strip()
    return entries
