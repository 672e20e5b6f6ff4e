"""What a run could read of each pin: the paths that it was handed, and the clips that it loaded."""

from collections.abc import Collection
from typing import Any

import msgspec

from manilock.commands.run.handover import Handover
from manilock.model.lock import PinVersion
from manilock.model.records import TransformUse
from manilock.project.live_runs import Reads
from manilock.project.project import Project


class Access(msgspec.Struct, kw_only=True):
    """What a run was handed of one pin, and what it loaded."""

    name: str
    pin: PinVersion
    #: Absolute paths in the pin's data, and the folders outside every pin that it was given too.
    paths: Collection[str] = ()
    other_folders: Collection[str] = ()
    #: Whether it was named by its placeholder or variable, and not by a path that may be chance.
    explicit: bool = False
    #: The folder that stood for `{audio:NAME}`.
    audio: str | None = None
    #: The ids that `load` read, without and with the pin's transform.
    raw: set[str] = set()
    transformed: set[str] = set()
    #: Those among `raw` that it read through another chain, by that chain.
    other_transforms: dict[str, set[str]] = {}
    own_transform: bool = False

    @property
    def is_read(self) -> bool:
        """Whether the run was handed or loaded anything of the pin."""
        return bool(self.paths or self.audio or self.raw or self.transformed)

    def transform_use(self, applied: bool | None = None) -> TransformUse:
        """Tell how the transform was used. `applied` is what a score file shows, if any."""
        if applied is None:
            applied = bool(self.audio or (self.transformed and not self.raw))
        if not self.pin.transform:
            return "not applied"
        return "applied" if applied else "stated" if self.own_transform else "not applied"


def access_to_pin(
    name: str,
    pin: PinVersion,
    handover: Handover,
    reads: Reads,
    audio: str | None,
    own_transform: bool,
) -> Access:
    """Return what a run could read of one of its own pins."""
    paths = handover.paths[name]
    return Access(
        name=name,
        pin=pin,
        paths={*paths, handover.roots[name]} if (pin.version, "location") in reads else paths,
        explicit=name in handover.explicit,
        other_folders=handover.other_folders,
        audio=audio,
        own_transform=own_transform,
        **_loaded_clips(pin, reads),
    )


def access_to_other_pins(project: Project, own: Collection[Access], reads: Reads) -> list[Access]:
    """Return what a run loaded of the project's pins that are not among its `own`."""
    loaded = {version for version, _ in reads} - {access.pin.version for access in own}
    return [
        Access(name=name, pin=pin, **_loaded_clips(pin, reads))
        for name, pin in (project.lock().pins if loaded else {}).items()
        if pin.version in loaded
    ]


def _loaded_clips(pin: PinVersion, reads: Reads) -> dict[str, Any]:
    kinds = {kind: ids for (version, kind), ids in reads.items() if version == pin.version}
    raw, transformed, _ = (kinds.pop(kind, set()) for kind in ("raw", "transformed", "location"))
    return {
        "raw": raw.union(*kinds.values()),
        "transformed": transformed,
        "other_transforms": kinds,
    }
