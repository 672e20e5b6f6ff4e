"""Bringing the locked bytes of one pin from its origin."""

from collections.abc import Mapping

from msgspec.structs import replace

from manilock.api.common import protocols_at_hand
from manilock.errors import SourceError, some
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.manifest import Manifest
from manilock.model.paths import nfc
from manilock.scan.laying_out import lay_out, rows_to_lay_out
from manilock.scan.locating import archives_in, outside_rows, row_items, source_files
from manilock.scan.workers import Workers
from manilock.sources.addresses import origin_of
from manilock.sources.archives import parts_of
from manilock.sources.http import NoRangesError
from manilock.sources.origin import Copy, Promise, among, cache_folder
from manilock.sources.pack import Item
from manilock.sources.remote_zip import RemoteZip

# Past this share of a zip it is better to have the whole archive, which others can use too.
_MOST_BY_RANGES = 0.5


class Bringer:
    def __init__(self, pin: Pin, manifest: Manifest, workers: Workers) -> None:
        self.pin, self.manifest, self.workers = pin, manifest, workers
        self.origin, self.files = origin_of(pin.source, pin.ref), source_files(manifest)
        listed = self.origin.promises(pin.revision, among(self.files))
        self.promises = listed or {}
        one_renamed = len(self.promises) == len(self.files) == 1
        gone = self.files - set(map(nfc, self.promises))
        if listed is not None and gone and not one_renamed:
            raise SourceError(
                f"{pin.source} no longer has {some(sorted(gone))}. Get a copy from someone who has "
                "one, and use `manilock link`."
            )
        self.in_part = self._zips_to_read_in_part()
        whole = sum(promise.size or 0 for promise in self.promises.values())
        spared = sum(zip.starts[-1] - size for zip, _, size in self.in_part.values())
        #: The bytes to download, as far as they are known beforehand.
        self.size = whole - spared or pin.counts.bytes

    def whole(self) -> Copy:
        return self.origin.obtain(self.pin.revision, among(self.files), self.workers.progress)

    def into(self, folder: str | None) -> str:
        """Lay the pin out as files, reading only the selected members of large zips."""
        folder = folder or str(cache_folder("laid-out", self.pin.manifest))
        rows, items = rows_to_lay_out(self.manifest, folder), dict[int, Item]()
        if rest := self.files - self.in_part.keys():
            copy = self.origin.obtain(self.pin.revision, among(rest), self.workers.progress)
            items = row_items(self.pin, self.manifest, Location(root=copy.root, tops=("", "")))
        remote = {
            row: item for _, members, _ in self.in_part.values() for row, item in members.items()
        }
        local_rows = {path: row for path, row in rows.items() if row not in remote}
        lay_out(local_rows, self.manifest, items, folder, self.workers)

        remote_rows = {path: row for path, row in rows.items() if row in remote}
        for zip, members, _ in self.in_part.values():
            zip.plan([members[row] for row in remote_rows.values() if row in members])
        # One reader, in order: each span is asked for once, and the service's limits are kept.
        lay_out(remote_rows, self.manifest, remote, folder, Workers(1, None, self.workers.progress))
        return folder

    def _zips_to_read_in_part(self) -> dict[str, tuple[RemoteZip, dict[int, Item], int]]:
        """Return for each such zip its reader, its members by row, and the bytes that they take."""
        if not self.pin.left_out and not self.pin.options.exclude:
            return {}
        chosen = {}
        places = list(zip(*map(self.manifest.values, ("container", "path")), strict=True))
        for name in sorted(archives_in(self.manifest) & self.promises.keys()):
            if not name.lower().endswith(".zip") or not _sizes_known(name, self.promises):
                continue
            try:
                remote = RemoteZip(self.origin, self.pin.revision, name, self.promises)
            except NoRangesError:
                return {}
            by_path = {(name, item.path): item for item in remote.items}
            members = {row: by_path[key] for row, key in enumerate(places) if key in by_path}
            if (size := remote.plan(list(members.values()))) < _MOST_BY_RANGES * remote.starts[-1]:
                chosen[name] = remote, members, size
        return chosen


def protocol_addresses(
    location: Location, pin: Pin, manifest: Manifest
) -> dict[str, tuple[str, str]]:
    """Return the URL and SHA-256 of each protocol that is needed and that the recipe can get."""
    urls = {rule.sha256: rule.url for rule in pin.rules.protocols if rule.url}
    if not urls or location.no_protocol:
        return {}
    hashes, here = manifest.values("sha256"), protocols_at_hand(location)
    return {
        name: (urls[hashes[row]], hashes[row])
        for name, row in outside_rows(manifest).items()
        if name not in here and hashes[row] in urls
    }


def with_protocols(location: Location, pin: Pin, manifest: Manifest) -> Location:
    """Download and link the outside protocols that the recipe gives an address for."""
    from manilock.sources.web import download_known

    addresses = protocol_addresses(location, pin, manifest)
    downloaded = {name: download_known(*address) for name, address in addresses.items()}
    return replace(location, protocols=protocols_at_hand(location) | downloaded)


def _sizes_known(archive: str, promises: Mapping[str, Promise]) -> bool:
    return all(promises[part].size for part in parts_of(archive, promises))
