"""Deciding, when a run ends, which of its pins each score file holds the scores of."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import asdict

from manilock.api.handover import Access
from manilock.api.score_files import ScoreRows, keep_scores, read_score_file
from manilock.api.sides import open_edition
from manilock.errors import InputError, UsageError, count
from manilock.model.manifest import UNLISTED
from manilock.model.paths import is_litter, media_of, nfc, without_media_extension
from manilock.model.records import RunScores, TransformUse
from manilock.model.scores import ScoreSettings
from manilock.scan.mentions import below
from manilock.sources.contents import Scope
from manilock.store.project import Project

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
    rows: ScoreRows
    doubt: str = ""
    contradicted: bool = False
    applied: bool = False

    def audio_by_name(self) -> dict[str, object]:
        """Return what the detector heard for each row, if the rows are this pin's."""
        hashes = self.pin.side.manifest.clips["sha256"].take(self.rows.clips).to_pylist()
        access = self.pin.access
        transform = access.transform_use(self.applied) != "not applied" and access.pin.transform
        steps = transform.steps if transform else ()
        return {name: (sha, steps) for name, sha in zip(self.rows.names, hashes, strict=True)}


def attribute(
    project: Project, pins: Sequence[Access], rivals: Sequence[Access], outputs: Sequence[str]
) -> Attribution:
    """Keep the scores in `outputs`. `rivals` are pins that were loaded but are not the run's."""
    readers = [
        _PinReader(project, access) for access in (*pins, *rivals) if access.pin.counts.clips
    ]
    names = {access.name for access in pins}
    scores, applied = [], dict[str, bool]()
    for file in outputs:
        findings = [found for reader in readers if (found := reader.judge(file))]
        _settle_rivals([found for found in findings if not found.doubt])
        ours = [found for found in findings if found.pin.access.name in names]
        for found in [found for found in ours if not found.doubt] or ours:
            name, kept = found.pin.access.name, keep_scores(project, found.pin.side, found.rows)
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
        try:
            rows = read_score_file(self.side, file, ScoreSettings())
        except (InputError, UsageError):
            return None
        if not len(rows.scored):
            return None
        access, name = self.access, self.access.name
        scored, places = {self._ids[clip] for clip in rows.scored}, self._places(rows)
        loaded = access.raw | access.transformed
        if "elsewhere" in places:
            doubt = (
                f"its score file names files outside the checked copy of {name}. If those only "
                "stand for that copy, as in a container, write the clips' ids in their place"
            )
            return _Finding(self, rows, doubt, contradicted=True)
        if not access.is_read:
            return _Finding(self, rows, f"nothing shows that it read {name}")
        if scored <= loaded:
            return _Finding(self, rows, applied=scored.isdisjoint(access.raw))
        if "unknown" in places:
            return _Finding(self, rows, f"its score file names folders that {name} does not have")
        applied = bool(access.audio) and "data" not in places
        if not applied and (unread := scored - loaded - self._handed):
            doubt = f"it scored {count(len(unread), 'clip')} of {name} that it was not handed"
            return _Finding(self, rows, doubt, bool(access.paths) and unread == scored)
        bare = {without_media_extension(row) for row in rows.names if "/" not in row}
        if bare and (namesake := next((s for s in self._namesakes() if s in bare), None)):
            doubt = (
                f"it was also handed another file called {namesake}, which is no clip of {name}. "
                "Write each file's whole path in the scores, or hand over only the clips' folder"
            )
            return _Finding(self, rows, doubt)
        return _Finding(self, rows, applied=applied)

    @cached_property
    def _handed(self) -> set[str]:
        """The clips in what was handed over. A protocol alone stands for the whole pin."""
        if not self.access.paths or self._root in self.access.paths:
            return set(self._ids) if self.access.paths else set()
        paths = set(self.access.paths)
        folders = tuple(os.path.join(path, "") for path in paths if os.path.isdir(path))
        files = {id: item.file for id, item in self.side.audio().items()}
        held = {id for id, file in files.items() if file in paths or file.startswith(folders)}
        return held if held or self._audio_paths else set(self._ids)

    @cached_property
    def _audio_paths(self) -> list[str]:
        return [path for path in self.access.paths if any(_media_files(path))]

    def _namesakes(self) -> Iterator[str]:
        """Yield the names of the media files that the run was handed beside the pin's clips."""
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
            if media_of(file) == "audio" and not is_litter(file):
                yield nfc(without_media_extension(os.path.basename(file)))

    @property
    def _is_narrow(self) -> bool:
        return Scope(self.access.pin.rules, self.access.pin.options).is_narrow

    def _places(self, rows: ScoreRows) -> set[_Place]:
        """Return where the rows' paths lead. One row answers for all that are laid out like it."""
        found: dict[tuple[str, ...], _Place | None] = {}
        for name, clip in zip(rows.names, rows.clips.tolist(), strict=True):
            if "/" not in name or name == (id := self._ids[clip]):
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
        if os.path.isfile(path) and media_of(path):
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
    return filter(media_of, _walk(path))
