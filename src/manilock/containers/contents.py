"""Which of a source's files a pin includes, which archives are opened, and reading one file."""

from collections.abc import Collection, Iterable, Sequence

from manilock.containers.archive import is_archive, is_checkpoint, open_archive
from manilock.containers.base import FileRef, ReadError
from manilock.containers.pointers import pointer_error
from manilock.errors import SourceError
from manilock.model.paths import OWN_FILES, glob_pattern, is_ignored, media_type
from manilock.model.rules import Options, Rules
from manilock.text import pluralize


class Scope:
    """Which paths of a source a pin speaks of at all."""

    def __init__(self, rules: Rules, options: Options) -> None:
        self._includes = [glob_pattern(g) for g in (rules.include, options.include) if g]
        excluded = rules.exclude + options.exclude
        self._exclude = glob_pattern(excluded) if excluded else None
        self.is_narrow = bool(self._includes or excluded)
        self._unpacked: Collection[str] = ()

    def __call__(self, path: str) -> bool:
        return not self.excludes(path) and all(globs.match(path) for globs in self._includes)

    def expect(self, containers: Collection[str], present: Iterable[FileRef]) -> None:
        """Where a pin's archives or shards are gone, loose files may have come out of them."""
        if containers and self._includes:
            self._unpacked = set(containers).difference(item.path for item in present)

    def holds(self, item: FileRef) -> bool:
        """A glob that names an archive takes in its members."""
        if item.pack.name:
            return self(f"{item.pack.name}/{item.path}")
        return self(item.path) or any(self(f"{name}/{item.path}") for name in self._unpacked)

    def excludes(self, path: str) -> bool:
        return bool(OWN_FILES.search(path) or (self._exclude and self._exclude.match(path)))


def archives_to_open(files: Sequence[FileRef], scope: Scope, one_file: bool) -> list[FileRef]:
    """Beside loose audio, an archive is most likely what that audio was unpacked from."""
    wanted = (
        item for item in files if (one_file or scope(item.path)) and not is_ignored(item.path)
    )
    archives = []
    for item in wanted:
        if media_type(item.path) == "audio":
            return []
        if is_archive(item.path):
            archives.append(item)
    return [item for item in archives if not is_checkpoint(item)]


def list_members(archive: FileRef) -> list[FileRef]:
    read_bytes(archive, 0)  # A pointer file must not be taken for a damaged archive.
    return open_archive(archive)


def apply_prefix_map(items: Iterable[FileRef], prefix_map: tuple[str, str]) -> None:
    """Give files the paths that they were pinned under, where a copy has other top folders."""
    pinned, local = prefix_map
    if pinned != local:
        for item in items:
            if item.path.startswith(local):
                item.path = pinned + item.path[len(local) :]


def read_bytes(item: FileRef, most: int) -> bytes:
    """Return a file's bytes, or the first `most` of a large one. A pointer file is refused."""
    for opened in item.pack.read([item.key]):
        if isinstance(opened, ReadError):
            raise unreadable_error([(item, opened)])
        data = opened[0] if isinstance(opened[0], bytes) else opened[0].read(most)
    if fault := pointer_error(data):
        raise unreadable_error([(item, fault)])
    return data


def unreadable_error(faults: Sequence[tuple[FileRef, ReadError]]) -> SourceError:
    first, fault = faults[0]
    more = (
        f" {pluralize(len(faults) - 1, 'more file')} cannot be read either." if faults[1:] else ""
    )
    advice = "" if ";" in fault.detail else " Mend it, or leave it out with --exclude."
    return SourceError(f"Cannot read {first}: {fault.detail}.{more}{advice}")
