"""Archives and shards that were not opened, so that any clips in them are not known."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from manilock.containers.archive import CHECKPOINT_NAME, is_archive, is_checkpoint
from manilock.containers.audio_columns import columns_with_audio
from manilock.containers.base import FileRef
from manilock.containers.contents import list_members, read_bytes
from manilock.containers.file_kind import (
    FAILED_DOWNLOADS,
    RAR,
    SEVEN_ZIP,
    file_kind,
    unpacking_advice,
)
from manilock.containers.shard_layout import is_shard_name
from manilock.containers.shard_reader import Shard, open_shard
from manilock.errors import InputError
from manilock.model.paths import media_type
from manilock.text import pluralize

_SPLIT_PART = re.compile(
    r"(?i)\.(?:zip|7z|rar|t[gbx]z|tar(?:\.(?:gz|bz2|xz|zst))?)"
    r"[._-]?(?:part[._-]?)?(?:\d+|a?[a-c][a-z])(?:\.part)?$"
)
_NAMED_ARCHIVES = {
    SEVEN_ZIP: re.compile(r"(?i)\.7z(?:\.\d+)?$"),
    RAR: re.compile(r"(?i)\.(?:rar|r\d\d)$"),
}
_OTHER_ARCHIVE = re.compile(
    r"(?i)\.(?:z\d\d|zipx|iso|dmg|cab|cpio|sqsh|sqfs|squashfs|tlz"
    r"|tar\.(?:z|lz|lz4|lzma|lzo|br|zstd))$"
)
_COMPRESSED = re.compile(r"(?i)\.(?:gz|bz2|xz|zst)$")
_OTHER_SHARD = re.compile(r"(?i)\.(?:tfrec(?:ords?)?|array_record|mds|lance|beton|mdb)\b[^/]*$")
# Names with no telling extension, like the first output of `split`. Their first bytes decide.
_BARE_NAME = re.compile(r"(?:(?:^|/)[^./]+|[._-](?:part)?(?:a?aa|0*[01]))$")
_ARCHIVE_START = re.compile(
    rb"(?s)PK\x03\x04|PK\x07\x08|\x1f\x8b\x08|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!"
    rb"|.{257}ustar"
)
_EXTRACT_ADVICE = "Write its audio out as files, and pin those"
# So few clips beside an archive are taken to be examples of what it holds.
_MAX_EXAMPLE_CLIPS = 3


class Unopened(NamedTuple):
    """A file that may hold clips, but was not opened."""

    file: FileRef
    #: What kind of file it is, and what the user can do about it.
    kind: str
    advice: str


def find_unopened(sidecars: Sequence[FileRef], with_clips: Container[str | None]) -> list[Unopened]:
    """Return the files that may hold clips. Checkpoints and plain tables are not among them.

    `with_clips` names the archives in which clips were found.
    """
    unopened = [
        Unopened(file, *(_failed_download(file) or reason))
        for file in sidecars
        if (reason := _unopened_reason(file))
    ]
    return unopened + list(
        _web_datasets([file for file in sidecars if file.container.name not in with_clips])
    )


def require_opened(unopened: Sequence[Unopened], clips: Sequence[FileRef]) -> None:
    """Refuse a source whose corpus may lie in files that were not opened."""
    if clips and unopened:
        # An archive that was unpacked in place is about as large as its clips, or smaller.
        larger = sum(_size(entry.file) for entry in unopened) > 2 * sum(map(_size, clips))
        if len(clips) > _MAX_EXAMPLE_CLIPS and not larger:
            return
        unopened = [entry for entry in unopened if _may_hold_more(entry.file, len(clips))]
    if unopened:
        file, kind, advice = unopened[0]
        summary = f"Found only {pluralize(len(clips), 'clip')}" if clips else "Found no clips"
        others = len(unopened) - 1
        more = f" The same goes for {pluralize(others, 'more file')}." if others else ""
        raise InputError(
            f"{summary}, and {file} was not opened: it is {kind}.{more} {advice}. If it is no part "
            "of the data, leave it out with --exclude."
        )


def _unopened_reason(file: FileRef) -> tuple[str, str] | None:
    """Return the kind of file and the advice for it, or None if it cannot hold clips."""
    path = file.path
    if CHECKPOINT_NAME.search(path):
        return None
    if is_shard_name(path):
        return _unopened_shard_reason(file)
    if is_archive(path):
        if is_checkpoint(file):
            return None
        if file.container.name:
            return (
                "an archive inside an archive",
                f"Unpack {file.container.name}, and pin its folder",
            )
        return "an archive beside loose audio", "Unpack it, or choose it with --include"
    for named, pattern in _NAMED_ARCHIVES.items():
        if pattern.search(path):
            return f"{named}, which manilock does not read", unpacking_advice(named)
    if _OTHER_ARCHIVE.search(path) or media_type(_COMPRESSED.sub("", path)):
        return "packed in a form that manilock does not read", "Unpack it, and pin the folder"
    if _OTHER_SHARD.search(path):
        return "a kind of shard that manilock does not read", _EXTRACT_ADVICE
    if _SPLIT_PART.search(path):
        return "one piece of an archive", "Put all its pieces in one folder with no loose audio"
    if _BARE_NAME.search(path) and _starts_as_archive(file):
        if (kind := file_kind(read_bytes(file, 512))) in _NAMED_ARCHIVES:
            return f"{kind}, which manilock does not read", unpacking_advice(kind)
        advice = "Join it with any other pieces, and name it .zip, .tar or .tar.gz, as it is"
        return "an archive without its extension", advice
    return None


def _failed_download(file: FileRef) -> tuple[str, str] | None:
    kind = None if file.container.name else file_kind(read_bytes(file, 2048))
    if kind not in FAILED_DOWNLOADS:
        return None
    return f"{kind}, and not what its name says", "Check the link that it was downloaded from"


def _starts_as_archive(file: FileRef) -> bool:
    if file.container.name:  # Reaching a member may mean unpacking all that lies before it.
        return False
    return bool(_ARCHIVE_START.match(read_bytes(file, 512))) and not is_checkpoint(file)


def _unopened_shard_reason(file: FileRef) -> tuple[str, str] | None:
    if file.container.name:
        return "a shard inside an archive", f"Unpack {file.container.name}, and pin its folder"
    try:
        with open_shard(file.file) as shard:
            columns = columns_with_audio(shard)
    except (pa.ArrowException, OSError):
        return "a shard that cannot be read", "Download it again"
    if not columns:
        return None
    return (
        f"a shard whose column '{columns[0]}' is not one that manilock reads audio from",
        "If each cell is one encoded file, pass --audio-column. An array of samples must be of "
        f"floats or int16, with a sampling_rate beside it. {_EXTRACT_ADVICE} otherwise",
    )


def _web_datasets(sidecars: Sequence[FileRef]) -> Iterator[Unopened]:
    """Yield a member of each tar that holds numbered samples of several files, none a clip."""
    samples: defaultdict[str, defaultdict[str, list[FileRef]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for file in sidecars:
        if ".tar" in (file.container.name or ""):
            folder, _, name = file.path.rpartition("/")
            samples[file.container.name or ""][f"{folder}/{name.partition('.')[0]}"].append(file)
    for groups in samples.values():
        if len(groups) > 1 and all(len(g) > 1 and key[-1].isdigit() for key, g in groups.items()):
            largest = max(next(iter(groups.values())), key=_size)
            if not largest.path.endswith((".json", ".txt", ".cls")):
                yield Unopened(
                    largest, "a WebDataset sample with no audio extension", _EXTRACT_ADVICE
                )


def _may_hold_more(file: FileRef, clips: int) -> bool:
    """Return whether an unopened file may hold more clips than the `clips` found outside it."""
    if file.container.name or not is_archive(file.path):
        return True
    try:
        members = list_members(file)
    except InputError:
        return True
    audio = sum(
        media_type(member.path) == "audio" and "/._" not in member.path for member in members
    )
    return audio > clips or (not audio and bool(find_unopened(members, ())))


def _size(file: FileRef) -> int:
    if isinstance(file.key, tuple):  # A member of an archive.
        return int(max(file.key[1:3]))
    try:
        size = os.path.getsize(file.file)
    except OSError:
        return 0  # Reading it will say why.
    return size // file.container.starts[-1] if isinstance(file.container, Shard) else size
