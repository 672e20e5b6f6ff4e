"""Which of a source's files a pin includes, which archives are opened, and reading one file."""

from collections.abc import Collection, Iterable, Sequence

from manilock.containers.archive import is_archive, is_checkpoint, open_archive
from manilock.containers.base import FileRef, ReadError
from manilock.containers.parts import is_first_piece
from manilock.containers.pointers import pointer_error
from manilock.errors import SourceError
from manilock.model.paths import OWN_FILES, glob_pattern, is_ignored, media_type
from manilock.model.rules import Options, Rules
from manilock.text import pluralize


class Scope:
    """A pin's include and exclude filter. Called with a path, it tells whether that is included."""

    def __init__(self, rules: Rules, options: Options) -> None:
        self._includes = [glob_pattern(g) for g in (rules.include, options.include) if g]
        excluded = rules.exclude + options.exclude
        self._exclude = glob_pattern(excluded) if excluded else None
        self.is_narrow = bool(self._includes or excluded)
        self._unpacked: Collection[str] = ()

    def __call__(self, path: str) -> bool:
        return not self.excludes(path) and all(globs.match(path) for globs in self._includes)

    def note_missing_containers(
        self, containers: Collection[str], present: Iterable[FileRef]
    ) -> None:
        """Note which of a pin's containers are gone: loose files may have come out of them."""
        if containers and self._includes:
            self._unpacked = set(containers).difference(ref.path for ref in present)

    def includes_file(self, ref: FileRef) -> bool:
        """Tell whether a file is included. A glob that names an archive includes its members."""
        if ref.container.name:
            return self(f"{ref.container.name}/{ref.path}")
        return self(ref.path) or any(self(f"{name}/{ref.path}") for name in self._unpacked)

    def excludes(self, path: str) -> bool:
        """Tell whether a path is excluded by a glob, or is one of manilock's own files."""
        return bool(OWN_FILES.search(path) or (self._exclude and self._exclude.match(path)))


def archives_to_open(files: Sequence[FileRef], scope: Scope, one_file: bool) -> list[FileRef]:
    """Return the archives among the included files, or none if there is loose audio.

    Beside loose audio, an archive is most likely what that audio was unpacked from.
    """
    included = (ref for ref in files if (one_file or scope(ref.path)) and not is_ignored(ref.path))
    archives = []
    for ref in included:
        if media_type(ref.path) == "audio":
            return []
        if is_archive(ref.path) or is_first_piece(ref.file):
            archives.append(ref)
    return [ref for ref in archives if not is_checkpoint(ref)]


def list_members(archive: FileRef) -> list[FileRef]:
    """Open an archive, and return its members."""
    read_bytes(archive, 0)  # A pointer file must not be taken for a damaged archive.
    return open_archive(archive)


def apply_prefix_map(refs: Iterable[FileRef], prefix_map: tuple[str, str]) -> None:
    """Give files the paths that they were pinned under, where a copy has other top folders."""
    pinned, local = prefix_map
    if pinned != local:
        for ref in refs:
            if ref.path.startswith(local):
                ref.path = pinned + ref.path[len(local) :]


def read_bytes(ref: FileRef, limit: int) -> bytes:
    """Return a file's bytes, or the first `limit` of a large one. A pointer file is refused."""
    for opened in ref.container.read([ref.key]):
        if isinstance(opened, ReadError):
            raise unreadable_error([(ref, opened)])
        data = opened[0] if isinstance(opened[0], bytes) else opened[0].read(limit)
    if error := pointer_error(data):
        raise unreadable_error([(ref, error)])
    return data


def unreadable_error(errors: Sequence[tuple[FileRef, ReadError]]) -> SourceError:
    """Return the error for files that cannot be read, which names the first of them."""
    ref, error = errors[0]
    others = len(errors) - 1
    more = f" {pluralize(others, 'more file')} cannot be read either." if others else ""
    # What follows a semicolon in the detail is advice already.
    advice = "" if ";" in error.detail else " Fix that, or leave the file out with --exclude."
    return SourceError(f"Cannot read {ref}: {error.detail}.{more}{advice}")
