"""Replacing an earlier version's manifest with a delta, so that it costs only what changed."""

from contextlib import suppress

from manilock.errors import ProjectError
from manilock.model.manifest import Manifest
from manilock.model.manifest_delta import compute_delta
from manilock.model.parquet import MAX_FILE_BYTES, write_compact
from manilock.project.project import Project
from manilock.project.table_store import apply_stored_delta, delta_name

# A larger delta saves too little for the manifest to give up being a plain table.
_MAX_SHARE = 0.5


def compact_manifest(
    project: Project, old: tuple[str, Manifest], new: tuple[str, Manifest], was_stored: bool
) -> None:
    """Store `old` as its differences from `new`, unless a pin is at it. Each comes with its name.

    Call this once the lock names `new`. `was_stored` says that `new` was already there, whole. If
    anything fails, `old` stays whole.
    """
    (name, manifest), (base_name, base), tables = old, new, project.tables
    with suppress(OSError, ProjectError), project.local.file_lock("write"):
        pins = project.lock().pins.values()
        current = {pin.manifest for pin in pins}
        # With a base that is whole now, no chain of deltas can lead in a circle.
        if name in current or not (tables.is_whole(name) and tables.is_whole(base_name)):
            return
        # Another branch could replace `new` with a delta from `old`, and a merge would keep
        # neither. That cannot happen if `new` came from this same update of another pin.
        updates = [(pin.history[-1].manifest, pin.manifest) for pin in pins if pin.history]
        if was_stored and updates.count((name, base_name)) < 2:
            return
        size = sum((project.root / file).stat().st_size for file in tables.files(name))
        data = write_compact(compute_delta(manifest, base, base_name))
        if len(data) > min(_MAX_SHARE * size, MAX_FILE_BYTES):
            return
        if apply_stored_delta(data, base, size, name).table.equals(manifest.table):
            project.local.write(project.root / delta_name(name, data), data)
            project.local.remove(project.root / name)
