"""`load`: a pin's clips as a sequence, checked as they are read and put through its transform."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, SupportsIndex, overload

import numpy as np
import pyarrow as pa

from manilock.commands.shared.arguments import PathLike
from manilock.commands.shared.locations import require_location
from manilock.commands.shared.transform import transform_problems
from manilock.errors import InputError, UsageError
from manilock.model.lock import PinVersion, short_hash
from manilock.model.rules import FIELDS
from manilock.model.transform import Transform
from manilock.project.live_runs import log_read
from manilock.project.local_state import LocalState
from manilock.project.project import Project
from manilock.scan.clip_audio import PinnedClip, load_clip, pinned_clips, require_all
from manilock.scan.locate import locate_clips
from manilock.text import pluralize
from manilock.transforms.sound import Floats


class Clip(NamedTuple):
    """A named tuple with "" for an absent field, because PyTorch can batch that as it is."""

    id: str
    #: 32-bit floats: frames, or bands by frames after `mel`. Several channels add a last axis.
    audio: Floats
    rate: int
    label: str
    split: str
    speaker: str
    attack: str
    media: str
    condition: str
    licence: str
    consent: str
    #: The protocol's other columns.
    other: dict[str, str]


class Clips(Sequence[Clip]):
    """Clips in the order of their ids. It holds no open file, so it can be forked and pickled."""

    def __init__(
        self,
        name: str,
        pin: PinVersion,
        transform: Transform | None,
        clips: list[PinnedClip],
        columns: Mapping[str, list[str]],
        local: LocalState,
    ) -> None:
        self.name, self.digest, self.version = name, pin.digest, pin.version
        self.transform = transform
        self._clips, self._columns, self._local = clips, columns, local

    def __len__(self) -> int:
        return len(self._clips)

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Clip: ...
    @overload
    def __getitem__(self, key: slice) -> "Clips": ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> "Clip | Clips":
        """Read a clip, by its place or its id. A slice reads nothing."""
        if isinstance(key, slice):
            part = copy(self)
            part._clips = self._clips[key]
            part._columns = {name: values[key] for name, values in self._columns.items()}
            vars(part).pop("_places", None)
            return part
        place = self._places[key] if isinstance(key, str) else key
        clip = self._clips[place]
        log_read(self._local, self.version, "transformed" if self.transform else "raw", clip.id)
        samples, rate = load_clip(clip, self.transform.steps if self.transform else ())
        audio = np.ascontiguousarray(samples[..., 0] if samples.shape[-1] == 1 else samples)
        other = {name: values[place] for name, values in self._columns.items()}
        return Clip._make([clip.id, audio, rate, *map(other.pop, FIELDS), other])

    def __iter__(self) -> Iterator[Clip]:
        # The inherited loop would take an IndexError inside a library for the end of the corpus.
        return (self[place] for place in range(len(self)))

    def __contains__(self, value: object) -> bool:
        """Tell whether an id, or a clip's id, is here, without reading any audio."""
        return (value.id if isinstance(value, Clip) else value) in self._places

    def __repr__(self) -> str:
        return (
            f"<{pluralize(len(self), 'clip')} of {self.name}, version {short_hash(self.version)}>"
        )

    def column(self, name: str) -> list[str]:
        """Return every clip's id or field without reading audio, as a sampler needs them."""
        if name == "id":
            return [clip.id for clip in self._clips]
        if name not in self._columns:
            raise UsageError(
                f"There is no field '{name}'. Use one of: id, {', '.join(self._columns)}."
            )
        return list(self._columns[name])

    @cached_property
    def _places(self) -> dict[str, int]:
        return {clip.id: place for place, clip in enumerate(self._clips)}


def load(name: str, *, raw: bool = False, project: PathLike | None = None) -> Clips:
    """Return a pin's clips. Reading one checks its SHA-256 and applies the locked transform.

    `raw` leaves the transform out. A clip whose bytes are not the pinned ones raises `InputError`
    when it is read; one that is missing raises `SourceError`.
    """
    found = Project.find(project)
    pin = found.pins((name,))[name]
    manifest, transform = found.manifest(pin), None if raw else pin.transform
    if problems := transform_problems(transform, found):
        raise InputError(f"The transform of {name} is not as locked: {problems[0].detail}.")
    clips = pinned_clips(manifest, locate_clips(pin, manifest, require_location(found, name, pin)))
    require_all(manifest, clips)
    columns = {field: _texts(manifest.clips[field]) for field in (*FIELDS, *manifest.other_columns)}
    return Clips(name, pin, transform, list(clips.values()), columns, found.local)


def _texts(column: pa.ChunkedArray) -> list[str]:
    """Return a column with one object for each distinct value, which keeps workers small."""
    coded = column.fill_null("").combine_chunks().dictionary_encode()
    values = coded.dictionary.to_pylist()
    return [values[code] for code in coded.indices.to_pylist()]
