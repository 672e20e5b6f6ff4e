"""Download the locked bytes of one pin from its origin."""

from collections.abc import Mapping

from manilock.commands.shared.locations import available_protocols
from manilock.commands.verify.files import check_protocols
from manilock.containers.base import FileRef
from manilock.containers.parts import archive_parts
from manilock.errors import InputError, SourceError
from manilock.model.location import Location
from manilock.model.lock import Pin
from manilock.model.manifest import Manifest
from manilock.model.paths import nfc
from manilock.model.rules import ProtocolRule
from manilock.scan.extract import extract, rows_to_extract
from manilock.scan.locate import locate_rows, outside_rows, pinned_archives, source_files
from manilock.scan.workers import Workers
from manilock.sources.base import LocalCopy, RemoteFile, cache_folder, path_filter
from manilock.sources.http_client import NoRangesError
from manilock.sources.registry import resolve_origin
from manilock.sources.remote_zip import RemoteZip
from manilock.sources.url import download_protocol
from manilock.text import truncated_list

# Past this share of a zip it is better to have the whole archive, which others can use too.
_MAX_SHARE_BY_RANGES = 0.5


class Downloader:
    """Plans the download of one pin when it is made, and then carries it out."""

    def __init__(self, pin: Pin, manifest: Manifest, workers: Workers) -> None:
        self.pin, self.manifest, self.workers = pin, manifest, workers
        self.origin, self.files = resolve_origin(pin.source, pin.ref), source_files(manifest)
        listing = self.origin.remote_files(pin.revision, path_filter(self.files))
        self.remote_files = listing or {}
        is_one_renamed_file = len(self.remote_files) == len(self.files) == 1
        missing = self.files - set(map(nfc, self.remote_files))
        if listing is not None and missing and not is_one_renamed_file:
            raise SourceError(
                f"{pin.source} no longer has {truncated_list(sorted(missing))}. "
                "Get a copy from someone who has one, and use `manilock link`."
            )
        self.partial_zips = self._plan_partial_zips()
        total = sum(file.size or 0 for file in self.remote_files.values())
        saved = sum(reader.starts[-1] - size for reader, _, size in self.partial_zips.values())
        #: The bytes to download, as far as they are known beforehand.
        self.size = total - saved or pin.counts.bytes

    def download_all(self) -> LocalCopy:
        """Download the pinned files in full, as the origin stores them."""
        return self.origin.download(
            self.pin.revision, path_filter(self.files), self.workers.progress
        )

    def extract_to(self, folder: str | None) -> str:
        """Extract the pin into `folder`, or else the cache, and return the folder.

        Of a large zip, only the selected members are downloaded.
        """
        folder = folder or str(cache_folder("laid-out", self.pin.manifest))
        rows, refs = rows_to_extract(self.manifest, folder), dict[int, FileRef]()
        if rest := self.files - self.partial_zips.keys():
            copy = self.origin.download(self.pin.revision, path_filter(rest), self.workers.progress)
            refs = locate_rows(
                self.pin, self.manifest, Location(root=copy.root, prefix_map=("", ""))
            )
        remote = {
            row: ref for _, members, _ in self.partial_zips.values() for row, ref in members.items()
        }
        local_rows = {path: row for path, row in rows.items() if row not in remote}
        extract(local_rows, self.manifest, refs, folder, self.workers)

        remote_rows = {path: row for path, row in rows.items() if row in remote}
        for reader, members, _ in self.partial_zips.values():
            reader.plan([members[row] for row in remote_rows.values() if row in members])
        # One reader, in order: each span is asked for once, and the service's limits are kept.
        extract(remote_rows, self.manifest, remote, folder, Workers(1, None, self.workers.progress))
        return folder

    def _plan_partial_zips(self) -> dict[str, tuple[RemoteZip, dict[int, FileRef], int]]:
        """Return the reader, members by row and download size of each zip to be read in part."""
        if not self.pin.left_out and not self.pin.options.exclude:
            return {}
        partial_zips = {}
        places = list(zip(*map(self.manifest.values, ("container", "path")), strict=True))
        for name in sorted(pinned_archives(self.manifest) & self.remote_files.keys()):
            if not name.lower().endswith(".zip") or not _sizes_known(name, self.remote_files):
                continue
            try:
                remote = RemoteZip(
                    self.origin,
                    self.pin.revision,
                    name,
                    self.remote_files,
                    self.pin.options.reading,
                )
            except NoRangesError:
                return {}
            except InputError:
                continue  # It may be a tar by another name. Downloading it whole will show.
            by_path = {(name, ref.path): ref for ref in remote.items}
            members = {row: by_path[key] for row, key in enumerate(places) if key in by_path}
            size = remote.plan(list(members.values()))
            if size < _MAX_SHARE_BY_RANGES * remote.starts[-1]:
                partial_zips[name] = remote, members, size
        return partial_zips


def protocols_to_download(
    location: Location, pin: Pin, manifest: Manifest
) -> dict[str, ProtocolRule]:
    """Return the recipe's rule for each protocol that is needed and that the recipe can get."""
    rules = [rule for rule in pin.rules.protocols if rule.can_be_downloaded]
    if not rules or location.no_protocol:
        return {}
    hashes, available = manifest.table["sha256"], available_protocols(location)
    return {
        name: rule
        for name, row in outside_rows(manifest).items()
        if name not in available
        for rule in rules
        if rule.sha256 == hashes[row].as_py() or (not rule.sha256 and rule.outside_name == name)
    }


def download_protocols(
    location: Location, pin: Pin, manifest: Manifest, workers: Workers
) -> tuple[dict[str, str], dict[str, str]]:
    """Download the outside protocols that the recipe has addresses for.

    Return the file of each one that came with the pinned bytes, and for the others, what failed.
    """
    files, failures, errors = {}, {}, dict[str, str]()
    for name, rule in protocols_to_download(location, pin, manifest).items():
        try:
            if rule.url not in errors:
                files[name] = download_protocol(rule)
        except SourceError as error:
            errors[rule.url] = str(error)
        if rule.url in errors:
            failures[name] = errors[rule.url]
        elif check_protocols(pin, manifest, {name: files[name]}, workers):
            del files[name]
            failures[name] = f"The {name} at {rule.url} is not the one that was pinned."
    return files, failures


def _sizes_known(archive: str, remote_files: Mapping[str, RemoteFile]) -> bool:
    return all(remote_files[part].size for part in archive_parts(archive, remote_files))
