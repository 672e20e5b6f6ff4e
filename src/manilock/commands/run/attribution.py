"""Deciding, when a run ends, which pin each of its score files holds the scores of."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from manilock.commands.run.access import Access
from manilock.commands.score.score_files import ScoreRows, read_score_file, store_scores
from manilock.commands.shared.rendition import OpenRendition, open_pin_version
from manilock.containers.contents import Scope
from manilock.errors import InputError, UsageError
from manilock.model.manifest import UNLISTED, Manifest
from manilock.model.paths import is_ignored, media_type, nfc, without_media_extension
from manilock.model.records import RunScores, TransformUse
from manilock.model.scores import ScoreSettings
from manilock.project.project import Project
from manilock.project.relocation import relative_to
from manilock.text import pluralize

#: How far a folder that is no pin is searched for files with the clips' names.
_MAX_OTHER_FILES = 20_000

#: Where a row's path leads: to the pinned file, to the one in `{audio:NAME}`, or to neither.
_PathTarget = Literal["data", "audio", "elsewhere", "unknown"]


class Attribution(NamedTuple):
    """The scores in a run's outputs, and what they show about how it used each pin."""

    scores: tuple[RunScores, ...]
    #: The pins of which the run could read only some clips.
    in_part: set[str]
    transform_use: dict[str, TransformUse]


class _Match(msgspec.Struct):
    """The rows of a score file as matched to one pin, and any doubt that they are its scores."""

    pin: "_PinMatcher"
    #: The clips that the rows were matched to: all of the pin's, or those that were handed over.
    side: OpenRendition
    rows: ScoreRows
    doubt: str = ""
    contradicted: bool = False
    applied: bool = False

    def audio_by_name(self) -> dict[str, object]:
        """Return the audio that each row is a score of, if the rows are this pin's."""
        hashes = self.side.manifest.clips_by_content["sha256"].take(self.rows.clips).to_pylist()
        access = self.pin.access
        transform = access.transform_use(self.applied) != "not applied" and access.pin.transform
        steps = transform.steps if transform else ()
        return {name: (sha, steps) for name, sha in zip(self.rows.names, hashes, strict=True)}


def attribute_scores(
    project: Project,
    pins: Sequence[Access],
    other_pins: Sequence[Access],
    outputs: Mapping[str, str],
) -> Attribution:
    """Decide which pin each output holds the scores of, and store those scores.

    `outputs` maps each file to the doubt that there already is about it, or "". `other_pins` are
    pins that the run loaded but was not started with.
    """
    matchers = [
        _PinMatcher(project, access) for access in (*pins, *other_pins) if access.pin.counts.clips
    ]
    names = {access.name for access in pins}
    scores, applied = [], dict[str, bool]()
    for file, doubt in outputs.items():
        matches = [match for matcher in matchers if (match := matcher.match(file))]
        _mark_ambiguous([match for match in matches if not match.doubt])
        ours = [match for match in matches if match.pin.access.name in names]
        for match in [match for match in ours if not match.doubt] or ours:
            match.doubt = match.doubt or doubt
            name, stored = match.pin.access.name, store_scores(project, match.side, match.rows)
            scores.append(
                RunScores(
                    **asdict(stored), pin=name, doubt=match.doubt, contradicted=match.contradicted
                )
            )
            if not match.doubt:
                applied[name] = applied.get(name, True) and match.applied
    return Attribution(
        scores=tuple(scores),
        in_part={r.access.name for r in matchers if r.access.is_read and not r.has_every_clip},
        transform_use={pin.name: pin.transform_use(applied.get(pin.name)) for pin in pins},
    )


def _mark_ambiguous(matches: Sequence[_Match]) -> None:
    """Mark the matches as doubtful where pins have different audio under the same names."""
    if len(matches) < 2:
        return
    audio_by_pin = [match.audio_by_name() for match in matches]
    unapplied = [
        bool(m.pin.access.pin.transform) and m.pin.access.transform_use(m.applied) == "not applied"
        for m in matches
    ]
    for match, ours, is_unapplied in zip(matches, audio_by_pin, unapplied, strict=True):
        for other, theirs, other_is_unapplied in zip(matches, audio_by_pin, unapplied, strict=True):
            if other is match or len(theirs) < len(ours) or ours.keys().isdisjoint(theirs):
                continue
            name = other.pin.access.name
            if any(theirs.get(row, audio) != audio for row, audio in ours.items()):
                match.doubt = (
                    f"its rows fit pin '{name}' as well, which it also read. Write each file's "
                    "whole path in the score file, or make one run for each pin"
                )
            elif is_unapplied and not other_is_unapplied:
                match.doubt = f"its scores are those of pin '{name}'"


class _PinMatcher:
    """Matches score files to one pin, given what the run could read of it."""

    def __init__(self, project: Project, access: Access) -> None:
        self.access = access
        self.side = open_pin_version(access.name, access.pin, project)
        self._ids: list[str] = self.side.manifest.clips["id"].to_pylist()
        self._root = self.side.location.root if self.side.location else ""
        self._linked: dict[str, bool] = {}

    @property
    def has_every_clip(self) -> bool:
        access = self.access
        loaded = access.raw | access.transformed
        return bool(access.audio) or len(loaded | self._handed_clips) >= len(self._ids)

    def match(self, file: str) -> _Match | None:
        """Match a file's rows to the pin. Return None if it is not a score file for this pin."""
        if not (parsed := self._read(file)):
            return None
        (side, rows), access, name = parsed, self.access, self.access.name
        ids = side.manifest.clips["id"].to_pylist()
        scored, targets = {ids[clip] for clip in rows.scored}, self._path_targets(rows, ids)
        loaded = access.raw | access.transformed
        if "elsewhere" in targets:
            doubt = (
                f"its score file names files outside the checked copy of pin '{name}'. If those "
                "only stand for that copy, as in a container, write the clips' ids in their place"
            )
            return _Match(self, side, rows, doubt, contradicted=True)
        if not access.is_read:
            return _Match(self, side, rows, f"nothing shows that it read pin '{name}'")
        for chain, through_it in sorted(access.other_transforms.items()):
            if access.pin.transform and (count := len(scored & through_it)):
                doubt = (
                    f"it loaded {count:,} of the scored clips through '{chain}', and not through "
                    f"the transform of pin '{name}'"
                )
                return _Match(self, side, rows, doubt)
        if scored <= loaded:
            return _Match(self, side, rows, applied=scored.isdisjoint(access.raw))
        if "unknown" in targets:
            return _Match(
                self, side, rows, f"its score file names folders that pin '{name}' does not have"
            )
        applied = bool(access.audio) and "data" not in targets
        if not applied and (unread := scored - loaded - self._handed_clips):
            clips = pluralize(len(unread), "clip")
            doubt = f"it scored {clips} of pin '{name}' that it was not handed"
            return _Match(self, side, rows, doubt, bool(access.paths) and unread == scored)
        if (
            not applied
            and not self._was_handed_audio
            and "data" not in targets
            and not access.explicit
        ):
            return _Match(self, side, rows, f"it was handed none of the audio of pin '{name}'")
        if namesake := self._find_namesake(rows):
            doubt = (
                f"it was also handed another file called {namesake}, which is not a clip of pin "
                f"'{name}'. Write each file's whole path in the scores, or hand over only the "
                "clips' folder"
            )
            return _Match(self, side, rows, doubt)
        return _Match(self, side, rows, applied=applied)

    def _read(self, file: str) -> tuple[OpenRendition, ScoreRows] | None:
        """Read a score file. A name that fits clips of two splits means the one handed over."""
        for side in self._sides():
            with suppress(InputError, UsageError):
                rows = read_score_file(side, file, ScoreSettings())
                return (side, rows) if len(rows.scored) else None
        return None

    def _sides(self) -> Iterator[OpenRendition]:
        yield self.side
        if 0 < len(self._handed_clips) < len(self._ids):
            clips = self.side.manifest.clips.filter([id in self._handed_clips for id in self._ids])
            yield replace(self.side, manifest=Manifest(clips))

    @property
    def _was_handed_audio(self) -> bool:
        """Whether the run was handed audio of the pin, or its archives, and not just a protocol."""
        paths = self.access.paths
        return self._root in paths or bool(self._audio_paths or self._clips_in_paths)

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
    def _handed_clips(self) -> set[str]:
        """The clips in what was handed over. A protocol alone stands for the whole pin."""
        if not self.access.paths or self._root in self.access.paths:
            return set(self._ids) if self.access.paths else set()
        return self._clips_in_paths if self._clips_in_paths or self._audio_paths else set(self._ids)

    @cached_property
    def _clips_in_paths(self) -> set[str]:
        """The clips whose files lie in the paths that were handed over."""
        paths = set(self.access.paths)
        folders = tuple(os.path.join(path, "") for path in paths if os.path.isdir(path))
        files = {id: ref.file for id, ref in self.side.audio().items()}
        return {id for id, file in files.items() if file in paths or file.startswith(folders)}

    @cached_property
    def _audio_paths(self) -> list[str]:
        return [path for path in self.access.paths if any(_media_files(path))]

    def _namesakes(self) -> Iterator[str]:
        """Yield the other audio files that the run was handed, without their extensions."""
        pin, manifest = self.access.pin, self.side.manifest
        files = [
            f
            for folder in self.access.other_folders
            for f in islice(_walk(folder), _MAX_OTHER_FILES)
        ]
        if self.access.paths and (pin.left_out or pin.counts.unlisted or self._is_narrow):
            rows = zip(manifest.values("path"), manifest.values("role"), strict=True)
            others = [*self.side.left_out(), *(path for path, role in rows if role == UNLISTED)]
            own = {ref.file for ref in self.side.audio().values()}
            if any(ref.container.name for ref in self.side.audio().values()):
                files += others
            for path in self._audio_paths or [self._root]:
                files += (file for file in _walk(path) if file not in own)
        for file in files:
            if media_type(file) == "audio" and not is_ignored(file):
                yield "/" + nfc(without_media_extension(file)).replace(os.sep, "/")

    @property
    def _is_narrow(self) -> bool:
        return Scope(self.access.pin.rules, self.access.pin.options).is_narrow

    def _path_targets(self, rows: ScoreRows, ids: Sequence[str]) -> set[_PathTarget]:
        """Return where the rows' paths lead. Only one of the rows of a folder is looked up."""
        targets: dict[tuple[str, ...], _PathTarget | None] = {}
        for name, clip in zip(rows.names, rows.clips.tolist(), strict=True):
            if "/" not in name or name == (id := ids[clip]):
                continue
            ref = self.side.audio().get(id)
            file = "" if not ref else f"{ref.file}/{ref.path}" if ref.container.name else ref.file
            key = name.rpartition("/")[0], posixpath.splitext(name)[1], file.rpartition(os.sep)[0]
            # Links in one folder may each lead to another, so every one of those is followed.
            if key not in targets or (targets[key] == "data" and self._is_linked(key[0])):
                targets[key] = self._path_target(name, id, file)
        return set(filter(None, targets.values()))

    def _is_linked(self, folder: str) -> bool:
        if folder not in self._linked:
            self._linked[folder] = not relative_to(folder, self._root)
        return self._linked[folder]

    def _path_target(self, name: str, id: str, file: str) -> _PathTarget | None:
        path, audio = os.path.expanduser(name), self.access.audio
        if audio and relative_to(path, audio):
            return "audio"
        if os.path.isfile(path) and media_type(path):
            return "data" if os.path.isfile(file) and os.path.samefile(path, file) else "elsewhere"
        stem = without_media_extension(posixpath.normpath(name))
        own = without_media_extension(nfc(file.replace(os.sep, "/")))
        if os.path.isabs(path) or name[1:3] == ":/":
            rest = relative_to(without_media_extension(path), self._root)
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
