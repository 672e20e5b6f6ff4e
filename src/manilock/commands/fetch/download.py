"""Bringing the locked bytes of one pin from its origin."""

from collections.abc import Mapping

from msgspec.structs import replace

from manilock.commands.shared.locations import available_protocols
from manilock.containers.archive import archive_parts
from manilock.containers.base import FileRef
from manilock.errors import SourceError
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.manifest import Manifest
from manilock.model.paths import nfc
from manilock.scan.extract import extract, rows_to_extract
from manilock.scan.locate import archives_in, locate_rows, outside_rows, source_files
from manilock.scan.workers import Workers
from manilock.sources.base import LocalCopy, RemoteFile, cache_folder, path_filter
from manilock.sources.http_client import NoRangesError
from manilock.sources.registry import resolve_origin
from manilock.sources.remote_zip import RemoteZip
from manilock.text import truncated_list

# Past this share of a zip it is better to have the whole archive, which others can use too.
_MAX_BY_RANGES = 0.5


class Downloader:
    def __init__(self, pin: Pin, manifest: Manifest, workers: Workers) -> None:
        self.pin, self.manifest, self.workers = pin, manifest, workers
        self.origin, self.files = resolve_origin(pin.source, pin.ref), source_files(manifest)
        listed = self.origin.remote_files(pin.revision, path_filter(self.files))
        self.remote_files = listed or {}
        one_renamed = len(self.remote_files) == len(self.files) == 1
        gone = self.files - set(map(nfc, self.remote_files))
        if listed is not None and gone and not one_renamed:
            raise SourceError(
                f"{pin.source} no longer has {truncated_list(sorted(gone))}. Get a copy from "
                "someone who has "
                "one, and use `manilock link`."
            )
        self.in_part = self._zips_to_read_in_part()
        whole = sum(promise.size or 0 for promise in self.remote_files.values())
        spared = sum(zip.starts[-1] - size for zip, _, size in self.in_part.values())
        #: The bytes to download, as far as they are known beforehand.
        self.size = whole - spared or pin.counts.bytes

    def whole(self) -> LocalCopy:
        return self.origin.download(
            self.pin.revision, path_filter(self.files), self.workers.progress
        )

    def into(self, folder: str | None) -> str:
        """Lay the pin out as files, reading only the selected members of large zips."""
        folder = folder or str(cache_folder("laid-out", self.pin.manifest))
        rows, items = rows_to_extract(self.manifest, folder), dict[int, FileRef]()
        if rest := self.files - self.in_part.keys():
            copy = self.origin.download(self.pin.revision, path_filter(rest), self.workers.progress)
            items = locate_rows(
                self.pin, self.manifest, Location(root=copy.root, prefix_map=("", ""))
            )
        remote = {
            row: item for _, members, _ in self.in_part.values() for row, item in members.items()
        }
        local_rows = {path: row for path, row in rows.items() if row not in remote}
        extract(local_rows, self.manifest, items, folder, self.workers)

        remote_rows = {path: row for path, row in rows.items() if row in remote}
        for zip, members, _ in self.in_part.values():
            zip.plan([members[row] for row in remote_rows.values() if row in members])
        # One reader, in order: each span is asked for once, and the service's limits are kept.
        extract(remote_rows, self.manifest, remote, folder, Workers(1, None, self.workers.progress))
        return folder

    def _zips_to_read_in_part(self) -> dict[str, tuple[RemoteZip, dict[int, FileRef], int]]:
        """Return for each such zip its reader, its members by row, and the bytes that they take."""
        if not self.pin.left_out and not self.pin.options.exclude:
            return {}
        chosen = {}
        places = list(zip(*map(self.manifest.values, ("container", "path")), strict=True))
        for name in sorted(archives_in(self.manifest) & self.remote_files.keys()):
            if not name.lower().endswith(".zip") or not _sizes_known(name, self.remote_files):
                continue
            try:
                remote = RemoteZip(self.origin, self.pin.revision, name, self.remote_files)
            except NoRangesError:
                return {}
            by_path = {(name, item.path): item for item in remote.items}
            members = {row: by_path[key] for row, key in enumerate(places) if key in by_path}
            if (size := remote.plan(list(members.values()))) < _MAX_BY_RANGES * remote.starts[-1]:
                chosen[name] = remote, members, size
        return chosen


def protocol_addresses(
    location: Location, pin: Pin, manifest: Manifest
) -> dict[str, tuple[str, str]]:
    """Return the URL and SHA-256 of each protocol that is needed and that the recipe can get."""
    urls = {rule.sha256: rule.url for rule in pin.rules.protocols if rule.url}
    if not urls or location.no_protocol:
        return {}
    hashes, here = manifest.values("sha256"), available_protocols(location)
    return {
        name: (urls[hashes[row]], hashes[row])
        for name, row in outside_rows(manifest).items()
        if name not in here and hashes[row] in urls
    }


def with_protocols(location: Location, pin: Pin, manifest: Manifest) -> Location:
    """Download and link the outside protocols that the recipe gives an address for."""
    from manilock.sources.url import download_known

    addresses = protocol_addresses(location, pin, manifest)
    downloaded = {name: download_known(*address) for name, address in addresses.items()}
    return replace(location, protocols=available_protocols(location) | downloaded)


def _sizes_known(archive: str, remote_files: Mapping[str, RemoteFile]) -> bool:
    return all(remote_files[part].size for part in archive_parts(archive, remote_files))
