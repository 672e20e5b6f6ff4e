"""Deciding, when a run ends, which of its pins each score file holds the scores of."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from manilock.commands.run.handover import Access
from manilock.commands.run.mentions import below
from manilock.commands.score.score_files import ScoreRows, read_score_file, store_scores
from manilock.commands.shared.rendition import OpenRendition, open_edition
from manilock.containers.contents import Scope
from manilock.errors import InputError, UsageError
from manilock.model.manifest import UNLISTED, Manifest
from manilock.model.paths import is_ignored, media_type, nfc, without_media_extension
from manilock.model.records import RunScores, TransformUse
from manilock.model.scores import ScoreSettings
from manilock.project.project import Project
from manilock.text import pluralize

#: How far a folder that is no pin is searched for files with the clips' names.
_MAX_OTHER_FILES = 20_000

#: Where a row's path leads: to the pinned file, to the one in `{audio:NAME}`, or to neither.
_Place = Literal["data", "audio", "elsewhere", "unknown"]


class Attribution(NamedTuple):
    scores: tuple[RunScores, ...]
    #: The pins of which the run could read only some clips.
    in_part: set[str]
    transform_use: dict[str, TransformUse]


class _Finding(msgspec.Struct):
    pin: "_PinReader"
    #: The clips that the rows were matched to: all of the pin's, or those that were handed over.
    side: OpenRendition
    rows: ScoreRows
    doubt: str = ""
    contradicted: bool = False
    applied: bool = False

    def audio_by_name(self) -> dict[str, object]:
        """Return what the detector heard for each row, if the rows are this pin's."""
        hashes = self.side.manifest.clips["sha256"].take(self.rows.clips).to_pylist()
        access = self.pin.access
        transform = access.transform_use(self.applied) != "not applied" and access.pin.transform
        steps = transform.steps if transform else ()
        return {name: (sha, steps) for name, sha in zip(self.rows.names, hashes, strict=True)}


def attribute_scores(
    project: Project, pins: Sequence[Access], rivals: Sequence[Access], outputs: Mapping[str, str]
) -> Attribution:
    """Keep the scores in `outputs`, which has each file with any doubt that there is of it already.

    `rivals` are pins that were loaded but are not the run's.
    """
    readers = [
        _PinReader(project, access) for access in (*pins, *rivals) if access.pin.counts.clips
    ]
    names = {access.name for access in pins}
    scores, applied = [], dict[str, bool]()
    for file, doubt in outputs.items():
        findings = [found for reader in readers if (found := reader.judge(file))]
        _settle_rivals([found for found in findings if not found.doubt])
        ours = [found for found in findings if found.pin.access.name in names]
        for found in [found for found in ours if not found.doubt] or ours:
            found.doubt = found.doubt or doubt
            name, kept = found.pin.access.name, store_scores(project, found.side, found.rows)
            scores.append(
                RunScores(
                    **asdict(kept), pin=name, doubt=found.doubt, contradicted=found.contradicted
                )
            )
            if not found.doubt:
                applied[name] = applied.get(name, True) and found.applied
    return Attribution(
        scores=tuple(scores),
        in_part={r.access.name for r in readers if r.access.is_read and not r.has_every_clip},
        transform_use={one.name: one.transform_use(applied.get(one.name)) for one in pins},
    )


def _settle_rivals(findings: Sequence[_Finding]) -> None:
    """Of two pins with other audio under the rows' names, only one can have been scored."""
    if len(findings) < 2:
        return
    heard = [found.audio_by_name() for found in findings]
    unapplied = [
        bool(f.pin.access.pin.transform) and f.pin.access.transform_use(f.applied) == "not applied"
        for f in findings
    ]
    for found, ours, lacks in zip(findings, heard, unapplied, strict=True):
        for other, theirs, also_lacks in zip(findings, heard, unapplied, strict=True):
            if other is found or len(theirs) < len(ours) or ours.keys().isdisjoint(theirs):
                continue
            name = other.pin.access.name
            if any(theirs.get(row, audio) != audio for row, audio in ours.items()):
                found.doubt = (
                    f"its rows fit {name} as well, which it also read. Write each file's whole "
                    "path in the score file, or make one run for each pin"
                )
            elif lacks and not also_lacks:
                found.doubt = f"its scores are those of {name}"


class _PinReader:
    def __init__(self, project: Project, access: Access) -> None:
        self.access = access
        self.side = open_edition(access.name, access.pin, project)
        self._ids: list[str] = self.side.manifest.clips["id"].to_pylist()
        self._root = self.side.location.root if self.side.location else ""
        self._linked: dict[str, bool] = {}

    @property
    def has_every_clip(self) -> bool:
        access = self.access
        loaded = access.raw | access.transformed
        return bool(access.audio) or len(loaded | self._handed) >= len(self._ids)

    def judge(self, file: str) -> _Finding | None:
        """Return None for a file that is no score file for this pin."""
        if not (found := self._read(file)):
            return None
        (side, rows), access, name = found, self.access, self.access.name
        ids = side.manifest.clips["id"].to_pylist()
        scored, places = {ids[clip] for clip in rows.scored}, self._places(rows, ids)
        loaded = access.raw | access.transformed
        if "elsewhere" in places:
            doubt = (
                f"its score file names files outside the checked copy of {name}. If those only "
                "stand for that copy, as in a container, write the clips' ids in their place"
            )
            return _Finding(self, side, rows, doubt, contradicted=True)
        if not access.is_read:
            return _Finding(self, side, rows, f"nothing shows that it read {name}")
        if scored <= loaded:
            return _Finding(self, side, rows, applied=scored.isdisjoint(access.raw))
        if "unknown" in places:
            return _Finding(
                self, side, rows, f"its score file names folders that {name} does not have"
            )
        applied = bool(access.audio) and "data" not in places
        if not applied and (unread := scored - loaded - self._handed):
            doubt = f"it scored {pluralize(len(unread), 'clip')} of {name} that it was not handed"
            return _Finding(self, side, rows, doubt, bool(access.paths) and unread == scored)
        if not applied and not self._names_audio and "data" not in places and not access.explicit:
            return _Finding(self, side, rows, f"it was handed none of the audio of {name}")
        if namesake := self._find_namesake(rows):
            doubt = (
                f"it was also handed another file called {namesake}, which is no clip of {name}. "
                "Write each file's whole path in the scores, or hand over only the clips' folder"
            )
            return _Finding(self, side, rows, doubt)
        return _Finding(self, side, rows, applied=applied)

    def _read(self, file: str) -> tuple[OpenRendition, ScoreRows] | None:
        """A name that fits clips of two splits is that of the one whose folder was handed over."""
        for side in self._sides():
            with suppress(InputError, UsageError):
                rows = read_score_file(side, file, ScoreSettings())
                return (side, rows) if len(rows.scored) else None
        return None

    def _sides(self) -> Iterator[OpenRendition]:
        yield self.side
        if 0 < len(self._handed) < len(self._ids):
            clips = self.side.manifest.clips.filter([id in self._handed for id in self._ids])
            yield replace(self.side, manifest=Manifest(clips))

    @property
    def _names_audio(self) -> bool:
        """Whether the run was handed audio of the pin, or its archives, and not just a protocol."""
        paths = self.access.paths
        return self._root in paths or bool(self._audio_paths or self._held)

    def _find_namesake(self, rows: ScoreRows) -> str | None:
        """Return a name in the rows that fits another file as well as it fits its clip."""
        others = list(self._namesakes())
        tails = {
            "/".join(parts[depth:])
            for parts in (file.split("/") for file in others)
            for depth in range(1, len(parts))
        }
        names = (name for name in rows.names if others and not os.path.isfile(name))
        stems = (without_media_extension(posixpath.normpath(name)) for name in names)
        return next(filter(tails.__contains__, stems), None)

    @cached_property
    def _handed(self) -> set[str]:
        """The clips in what was handed over. A protocol alone stands for the whole pin."""
        if not self.access.paths or self._root in self.access.paths:
            return set(self._ids) if self.access.paths else set()
        return self._held if self._held or self._audio_paths else set(self._ids)

    @cached_property
    def _held(self) -> set[str]:
        paths = set(self.access.paths)
        folders = tuple(os.path.join(path, "") for path in paths if os.path.isdir(path))
        files = {id: item.file for id, item in self.side.audio().items()}
        return {id for id, file in files.items() if file in paths or file.startswith(folders)}

    @cached_property
    def _audio_paths(self) -> list[str]:
        return [path for path in self.access.paths if any(_media_files(path))]

    def _namesakes(self) -> Iterator[str]:
        """Yield the audio files that the run was handed beside the pin's clips, less extensions."""
        pin, manifest = self.access.pin, self.side.manifest
        files = [
            f
            for folder in self.access.other_folders
            for f in islice(_walk(folder), _MAX_OTHER_FILES)
        ]
        if self.access.paths and (pin.left_out or pin.counts.unlisted or self._is_narrow):
            rows = zip(manifest.values("path"), manifest.values("role"), strict=True)
            others = [*self.side.left_out(), *(path for path, role in rows if role == UNLISTED)]
            own = {item.file for item in self.side.audio().values()}
            if any(item.pack.name for item in self.side.audio().values()):
                files += others
            for path in self._audio_paths or [self._root]:
                files += (file for file in _walk(path) if file not in own)
        for file in files:
            if media_type(file) == "audio" and not is_ignored(file):
                yield "/" + nfc(without_media_extension(file)).replace(os.sep, "/")

    @property
    def _is_narrow(self) -> bool:
        return Scope(self.access.pin.rules, self.access.pin.options).is_narrow

    def _places(self, rows: ScoreRows, ids: Sequence[str]) -> set[_Place]:
        """Return where the rows' paths lead. One row answers for all that are laid out like it."""
        found: dict[tuple[str, ...], _Place | None] = {}
        for name, clip in zip(rows.names, rows.clips.tolist(), strict=True):
            if "/" not in name or name == (id := ids[clip]):
                continue
            item = self.side.audio().get(id)
            file = "" if not item else f"{item.file}/{item.path}" if item.pack.name else item.file
            key = name.rpartition("/")[0], posixpath.splitext(name)[1], file.rpartition(os.sep)[0]
            # Links in one folder may each lead to another, so every one of those is followed.
            if key not in found or (found[key] == "data" and self._is_linked(key[0])):
                found[key] = self._place(name, id, file)
        return set(filter(None, found.values()))

    def _is_linked(self, folder: str) -> bool:
        if folder not in self._linked:
            self._linked[folder] = not below(folder, self._root)
        return self._linked[folder]

    def _place(self, name: str, id: str, file: str) -> _Place | None:
        path, audio = os.path.expanduser(name), self.access.audio
        if audio and below(path, audio):
            return "audio"
        if os.path.isfile(path) and media_type(path):
            return "data" if os.path.isfile(file) and os.path.samefile(path, file) else "elsewhere"
        stem = without_media_extension(posixpath.normpath(name))
        own = without_media_extension(nfc(file.replace(os.sep, "/")))
        if os.path.isabs(path) or name[1:3] == ":/":
            rest = below(without_media_extension(path), self._root)
            return "data" if rest and own.endswith(f"/{rest}".replace(os.sep, "/")) else "elsewhere"
        # A path from the pin's folder, or from any on the way to the file, fits both copies.
        return None if own.endswith(f"/{stem}") or f"/{id}".endswith(f"/{stem}") else "unknown"


def _walk(path: str) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    for folder, _, names in os.walk(path):
        yield from (os.path.join(folder, name) for name in names)


def _media_files(path: str) -> Iterator[str]:
    return filter(media_type, _walk(path))
