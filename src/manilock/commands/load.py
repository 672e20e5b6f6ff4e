"""`load`: a pin's clips, each verified and transformed as it is read."""

import operator
import os
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, SupportsIndex, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.shared.arguments import PathLike, Texts, as_tuple
from manilock.commands.shared.locations import require_location
from manilock.commands.shared.transform import resolve_transform, transform_problems
from manilock.errors import InputError, UsageError
from manilock.model.display import MAX_ROWS, html_table
from manilock.model.lock import PinVersion, short_hash
from manilock.model.manifest import Manifest
from manilock.model.rules import FIELDS
from manilock.model.selection import allowed_values, check_conditions, parse_splits
from manilock.model.steps import MAX_LENGTH, Step
from manilock.model.transform import Transform
from manilock.project.live_runs import ReadKind, log_read
from manilock.project.local_state import LocalState
from manilock.project.project import Project
from manilock.scan.clip_audio import PinnedClip, load_clip, pinned_clips, require_all_clips
from manilock.scan.locate import locate_clips
from manilock.text import pluralize
from manilock.transforms.apply import apply_chain
from manilock.transforms.parse import format_chain
from manilock.transforms.random_crop import RandomCrop
from manilock.transforms.sound import Floats, Sound, StepError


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
    #: The clip's file on this machine, or "" if it lies in an archive or a shard.
    path: str = ""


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
        self._crop: RandomCrop | None = None
        self._read_kind = _read_kind(transform, pin)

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
        log_read(self._local, self.version, self._read_kind, clip.id)
        samples, rate = self._load(clip)
        audio = np.ascontiguousarray(samples[..., 0] if samples.shape[-1] == 1 else samples)
        other = {name: values[index] for name, values in self._columns.items()}
        return Clip._make([clip.id, audio, rate, *map(other.pop, FIELDS), other, _own_file(clip)])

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

    def _repr_html_(self) -> str:
        first = self[:MAX_ROWS]
        names = ["id", *(name for name, values in first._columns.items() if any(values))]
        return html_table(names, zip(*map(first.column, names), strict=True), len(self))

    def column(self, name: str) -> list[str]:
        """Return every clip's id, path or field without reading audio, as a sampler needs them."""
        if name == "id":
            return [clip.id for clip in self._clips]
        if name == "path":
            return list(map(_own_file, self._clips))
        if name not in self._columns:
            raise UsageError(
                f"There is no field '{name}'. Use one of: id, path, {', '.join(self._columns)}."
            )
        return list(self._columns[name])

    def random_crop(self, length: int, *, seed: int = 0, epoch: int = 0) -> "Clips":
        """Return these clips, each cut to `length` samples from a random start. Nothing is read.

        The crop takes the place of the transform's own cropping, repeating and padding. A shorter
        clip is repeated, or padded with zeros if the transform pads.

        Args:
            length: The number of samples, at the rate that the transform gives.
            seed, epoch: With the clip's id they decide the start, whatever the order of reading
                and the number of workers.
        """
        try:
            length, seed, epoch = map(operator.index, (length, seed, epoch))
        except TypeError:
            raise UsageError("Give a crop's length, seed and epoch as whole numbers.") from None
        if not 1 <= length <= MAX_LENGTH:
            raise UsageError(f"Cannot crop to {length:,} samples. Give from 1 to {MAX_LENGTH:,}.")
        cropped = copy(self)
        cropped._crop = RandomCrop.within(_steps(self.transform), length, seed, epoch)
        cropped._read_kind = str(cropped._crop)
        return cropped

    def to_dataset(self) -> Any:
        """Read every clip now, and return a Hugging Face `datasets.Dataset` of them.

        Its `audio` column has `array` and `sampling_rate`. The samples are kept in a temporary
        file, which is deleted when the program ends.
        """
        from manilock.commands.shared.hugging_face_dataset import build_dataset

        names = ["id", "path", *self._columns]
        columns = {name: self.column(name) for name in names}
        return build_dataset(columns, (Sound(clip.audio, clip.rate) for clip in self))

    def _load(self, clip: PinnedClip) -> Sound:
        if not self._crop:
            return load_clip(clip, _steps(self.transform))
        whole = load_clip(clip, self._crop.before)
        try:
            return apply_chain(self._crop.remaining_steps(clip.id, len(whole.samples)), whole)
        except StepError as error:
            raise InputError(
                f"Cannot crop clip {clip.id!r}: {error}. Leave it out with where=."
            ) from None

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {clip.id: index for index, clip in enumerate(self._clips)}


def load(
    name: str,
    *,
    split: Texts | None = (),
    where: Texts | None = (),
    transform: PathLike | None = None,
    raw: bool = False,
    project: PathLike | None = None,
) -> Clips:
    """Return a pin's clips. Reading one checks its SHA-256 and applies the locked transform.

    A clip whose bytes are not the pinned ones raises `InputError` when it is read, and one that is
    missing raises `SourceError`.

    Args:
        name: The pin.
        split: Take only the clips of these splits.
        where: Take only the clips that meet these conditions, `FIELD=VALUE` or `FIELD!=VALUE`.
        transform: Apply this preset, chain or .toml file in place of the pin's transform. A run
            records that, and its scores are then no result on a pin that has a transform.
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
    chosen = _choose_transform(current_project, name, pin, transform, raw)
    manifest = current_project.manifest(pin)
    splits = [f"split={value}" for value in parse_splits(as_tuple(split))]
    selected = _select(manifest, [*splits, *as_tuple(where)])
    location = require_location(current_project, name, pin)
    clips = pinned_clips(selected, locate_clips(pin, manifest, location))
    require_all_clips(selected, clips)
    fields = (*FIELDS, *manifest.other_columns)
    columns = {field: _interned_values(selected.clips[field]) for field in fields}
    return Clips(name, pin, chosen, list(clips.values()), columns, current_project.local)


def _choose_transform(
    project: Project, name: str, pin: PinVersion, given: PathLike | None, raw: bool
) -> Transform | None:
    if given is not None and raw:
        raise UsageError("raw=True applies no transform. Leave out either raw or transform.")
    if not isinstance(given, str | os.PathLike | None):
        raise UsageError(
            "transform takes a preset, a .toml file or a chain, such as 'mono,resample:16000'. "
            "Call a function of your own on each clip's audio instead."
        )
    chosen = (
        None if raw else pin.transform if given is None else resolve_transform(os.fspath(given))
    )
    if not chosen or _steps(chosen) != _steps(pin.transform):
        return chosen
    # The same steps count as the pin's transform, so they must give its locked output.
    if problems := transform_problems(pin.transform, project):
        raise InputError(f"The transform of pin '{name}' is not as locked: {problems[0].detail}.")
    return pin.transform


def _select(manifest: Manifest, where: Sequence[str]) -> Manifest:
    """Return the clips that meet the conditions, as `pin` would select them."""
    if not where:
        return manifest
    clips = manifest.clips
    check_conditions(
        where, ["id", *manifest.stated_fields], lambda f: clips[f].unique().to_pylist()
    )
    for field, allows in allowed_values(where).items():
        values = clips[field].unique()
        allowed = values.filter(pa.array(map(allows, values.to_pylist()), pa.bool_()))
        clips = clips.filter(pc.is_in(clips[field], allowed))
    if not len(clips):
        raise UsageError(f"No clip meets the whole selection ({', '.join(where)}). Loosen it.")
    return Manifest(clips)


def _steps(transform: Transform | None) -> tuple[Step, ...]:
    return transform.steps if transform else ()


def _read_kind(transform: Transform | None, pin: PinVersion) -> ReadKind:
    if not transform:
        return "raw"
    is_pinned = transform.steps == _steps(pin.transform)
    return "transformed" if is_pinned else format_chain(transform.steps)


def _own_file(clip: PinnedClip) -> str:
    return "" if clip.ref.container.name or clip.bounds else clip.ref.file


def _interned_values(column: pa.ChunkedArray) -> list[str]:
    """Return a column with one object for each distinct value, which keeps workers small."""
    coded = column.fill_null("").combine_chunks().dictionary_encode()
    values = coded.dictionary.to_pylist()
    return [values[code] for code in coded.indices.to_pylist()]
