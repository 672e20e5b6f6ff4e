"""`load`: a pin's clips, each verified and transformed as it is read."""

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
from manilock.scan.clip_audio import PinnedClip, load_clip, pinned_clips, require_all_clips
from manilock.scan.locate import locate_clips
from manilock.text import pluralize
from manilock.transforms.sound import Floats


class Clip(NamedTuple):
    """A clip's audio and fields. An absent field is "", so that PyTorch can batch clips."""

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
        """Read a clip, by its index or its id. A slice reads nothing."""
        if isinstance(key, slice):
            subset = copy(self)
            subset._clips = self._clips[key]
            subset._columns = {name: values[key] for name, values in self._columns.items()}
            vars(subset).pop("_index_by_id", None)
            return subset
        index = self._index_by_id[key] if isinstance(key, str) else key
        clip = self._clips[index]
        log_read(self._local, self.version, "transformed" if self.transform else "raw", clip.id)
        samples, rate = load_clip(clip, self.transform.steps if self.transform else ())
        audio = np.ascontiguousarray(samples[..., 0] if samples.shape[-1] == 1 else samples)
        other = {name: values[index] for name, values in self._columns.items()}
        return Clip._make([clip.id, audio, rate, *map(other.pop, FIELDS), other])

    def __iter__(self) -> Iterator[Clip]:
        # The inherited loop would take an IndexError inside a library for the end of the corpus.
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: object) -> bool:
        """Return whether an id, or a clip's id, is here, without reading any audio."""
        return (value.id if isinstance(value, Clip) else value) in self._index_by_id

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
    def _index_by_id(self) -> dict[str, int]:
        return {clip.id: index for index, clip in enumerate(self._clips)}


def load(name: str, *, raw: bool = False, project: PathLike | None = None) -> Clips:
    """Return a pin's clips. Reading one checks its SHA-256 and applies the locked transform.

    A clip whose bytes are not the pinned ones raises `InputError` when it is read, and one that is
    missing raises `SourceError`.

    Args:
        name: The pin.
        raw: Leave the transform out, and return the audio as it is decoded.
        project: The project's folder. By default it is the nearest one with a manilock.lock.

    Returns:
        A sequence of `Clip`, which can also be indexed by a clip's id.

    Raises:
        SourceError: The data is not on this machine.
        InputError: The installed libraries no longer give the transform's locked output.
    """
    current_project = Project.find(project)
    pin = current_project.pins((name,))[name]
    manifest, transform = current_project.manifest(pin), None if raw else pin.transform
    if problems := transform_problems(transform, current_project):
        raise InputError(f"The transform of pin '{name}' is not as locked: {problems[0].detail}.")
    location = require_location(current_project, name, pin)
    clips = pinned_clips(manifest, locate_clips(pin, manifest, location))
    require_all_clips(manifest, clips)
    fields = (*FIELDS, *manifest.other_columns)
    columns = {field: _interned_values(manifest.clips[field]) for field in fields}
    return Clips(name, pin, transform, list(clips.values()), columns, current_project.local)


def _interned_values(column: pa.ChunkedArray) -> list[str]:
    """Return a column with one object for each distinct value, which keeps workers small."""
    coded = column.fill_null("").combine_chunks().dictionary_encode()
    values = coded.dictionary.to_pylist()
    return [values[code] for code in coded.indices.to_pylist()]
