"""A pin in the formats that other tools read. Each takes a `Subject`, and returns bytes."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from manilock.commands.shared.terminal import format_notes, heading
from manilock.errors import InputError
from manilock.model.lock import Pin, short_hash
from manilock.model.manifest import Manifest
from manilock.results.pins import ExportResult
from manilock.text import pluralize, truncated_list

LEAVE_OUT = "Pin the rest with --where or --exclude-ids, or export as csv."


class ExportJob(msgspec.Struct, kw_only=True):
    """The pin that is being exported, and what its reader should be told."""

    name: str
    format: str
    pin: Pin
    manifest: Manifest
    notes: list[str] = []
    warnings: list[str] = []

    def column(self, name: str) -> list[str]:
        """Return a text column of the clips, with "" for no value."""
        return list(self.manifest.clips[name].fill_null("").to_pylist())

    def records(self, columns: Sequence[str]) -> list[dict[str, str | None]]:
        return list(self.manifest.clips.select(columns).to_pylist())

    def require(self, holds: Iterable[object], fault: str, remedy: str = LEAVE_OUT) -> None:
        """Refuse the clips for which `holds` is false."""
        if ids := [repr(id) for id, ok in zip(self.column("id"), holds, strict=True) if not ok]:
            raise InputError(
                f"The {self.format} format cannot hold {pluralize(len(ids), 'clip')} of "
                f"{self.name} "
                f"{fault}: {truncated_list(ids)}. {remedy}"
            )

    def require_audio(self) -> None:
        self.require((media == "audio" for media in self.column("media")), "with no audio")


def format_export(result: ExportResult) -> Iterator[str]:
    word = "Verified and exported" if result.verified else "Exported"
    what = f"{pluralize(result.clips, 'clip')}, digest {short_hash(result.digest)}"
    yield heading(word, f"{result.name} ({what}) as {result.format}: {result.path}", "green")
    yield from format_notes(result.notes, result.warnings)
