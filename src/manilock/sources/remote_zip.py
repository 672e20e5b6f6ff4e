"""Reading some members of a zip on a server, by ranges, without downloading the rest."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise

from manilock.containers.archive import archive_errors, member_refs
from manilock.containers.base import FileRef
from manilock.containers.parts import archive_parts
from manilock.containers.volumes import ReadAt, Volumes
from manilock.containers.zip import Zip, zip_members
from manilock.sources.base import Origin, RemoteFile

_MAX_REQUEST_BYTES = 16 << 20
# Services count requests. Past this many, it is cheaper to read the gaps between members too.
_MAX_SPANS, _SMALL_GAP = 500, 4096


class RemoteZip(Volumes):
    """A zip on a server, perhaps a split one. Creating it downloads only its directory."""

    def __init__(
        self,
        origin: Origin,
        revision: str,
        archive: str,
        remote_files: Mapping[str, RemoteFile],
        reading: int,
    ) -> None:
        parts = archive_parts(archive, remote_files)
        super().__init__(parts, [remote_files[part].size or 0 for part in parts])
        self._origin, self._revision = origin, revision
        self._spans: list[tuple[int, int]] = []
        self._buffer, self._buffer_start = b"", 0
        container = Zip(archive, self, {})
        with archive_errors(archive):
            self.items = member_refs(container, zip_members(container, raw_names=reading < 3))

    def plan(self, wanted: Sequence[FileRef]) -> int:
        """Group the wanted members into ranges to download, and return their total size."""
        offsets = sorted({member.key[0] for member in self.items})
        ends = dict(pairwise(offsets))
        # The last member's header may hold a name and an extra field of any length.
        spans = sorted(
            (offset, ends.get(offset) or min(self.starts[-1], offset + packed + 1024))
            for offset, packed, *_ in (member.key for member in wanted)
        )
        gaps = sorted((b[0] - a[1] for a, b in pairwise(spans)), reverse=True)
        max_gap = max([_SMALL_GAP, *gaps[_MAX_SPANS : _MAX_SPANS + 1]])
        self._spans = []
        for start, end in spans:
            if self._spans and start - self._spans[-1][1] <= max_gap:
                start = self._spans.pop()[0]
            self._spans.append((start, end))
        return sum(end - start for start, end in self._spans)

    @contextmanager
    def opened(self) -> Iterator[ReadAt]:
        def read_part(part: int, offset: int, length: int) -> bytes:
            name = self.files[part]
            return b"".join(self._origin.chunks(self._revision, name, offset, offset + length))

        download = self._join_parts(read_part)

        def read_at(offset: int, length: int) -> bytes:
            start = offset - self._buffer_start
            if start < 0 or start + length > len(self._buffer):
                span = bisect_right(self._spans, offset, key=lambda span: span[0]) - 1
                ahead = min(_MAX_REQUEST_BYTES, self._spans[span][1] - offset) if span >= 0 else 0
                self._buffer, self._buffer_start = download(offset, max(length, ahead)), offset
                start = 0
            return self._buffer[start : start + length]

        yield read_at
