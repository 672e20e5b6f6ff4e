"""Which of a source's files a pin includes, which archives are opened, and reading one file."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from manilock.containers.archive import Purpose, is_archive, is_checkpoint, open_archive
from manilock.containers.base import FileRef, ReadError
from manilock.containers.parts import is_piece, joined_name, pieces_on_disk, starts_an_archive
from manilock.containers.pointers import pointer_error
from manilock.errors import SourceError
from manilock.model.paths import OWN_FILES, glob_pattern, is_ignored, media_type
from manilock.model.rules import Options, ProtocolRule, Rules
from manilock.tables.file_sets import parts_of
from manilock.text import pluralize


class Scope:
    """A pin's include and exclude filter. Called with a path, it tells whether that is included."""

    def __init__(self, rules: Rules, options: Options) -> None:
        self._includes = [glob_pattern(g) for g in (rules.include, options.include) if g]
        excluded = rules.exclude + options.exclude
        self._exclude = glob_pattern(excluded) if excluded else None
        self.is_narrow = bool(self._includes or excluded)
        self.chooses_media = bool(options.include) and all(map(media_type, options.include))
        self._unpacked: Collection[str] = ()
        self._rules, self._options = rules, options

    def __call__(self, path: str) -> bool:
        return not self.excludes(path) and all(globs.match(path) for globs in self._includes)

    def without_media_globs(self) -> "Scope":
        return Scope(self._rules, replace(self._options, include=()))

    def is_needed(self, path: str) -> bool:
        """Tell whether a file is included, or may be a protocol, which is read in any case."""
        if self(path) or any(_may_be_read(rule, path) for rule in self._options.protocols):
            return True
        # The recipe's own globs choose among the downloads of its service.
        is_offered = not self._rules.include or self._includes[0].match(path)
        return bool(is_offered) and any(rule_names(rule, path) for rule in self._rules.protocols)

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


def rule_names(rule: ProtocolRule, path: str) -> bool:
    """Tell whether a file in the source is a rule's protocol by its name, or the archive of it."""
    archives = tuple(f"/{name}" for name in rule.archives)
    return not rule.outside and (rule.is_given_for(path) or f"/{path}".endswith(archives))


def _may_be_read(rule: ProtocolRule, path: str) -> bool:
    """Tell whether a file is a rule's protocol, or one that is read together with it."""
    named = posixpath.join(posixpath.dirname(path), posixpath.basename(rule.path))
    return rule_names(rule, path) or (rule_names(rule, named) and path in parts_of(named, [path]))


def archives_to_open(files: Sequence[FileRef], scope: Scope, one_file: bool) -> list[FileRef]:
    """Return the archives among the included files, or none if there is loose audio.

    Beside loose audio, an archive is most likely what that audio was unpacked from.
    """
    is_wanted = scope
    # A glob such as *.wav that no file fits is meant for the archives' members.
    if scope.chooses_media and not any(scope(ref.path) for ref in files):
        is_wanted = scope.without_media_globs()
    included = (r for r in files if (one_file or is_wanted(r.path)) and not is_ignored(r.path))
    archives, pieces = [], []
    for ref in included:
        if media_type(ref.path) == "audio":
            return []
        if is_archive(ref.path):
            archives.append(ref)
        elif is_piece(ref.path):
            pieces.append(ref)
    archives += _first_pieces(pieces, {ref.path for ref in archives})
    return [ref for ref in archives if not is_checkpoint(ref)]


def _first_pieces(pieces: Sequence[FileRef], joined: Collection[str]) -> Iterator[FileRef]:
    """Yield the pieces that begin an archive, unless they have been joined beside it."""
    taken: set[str] = set()
    for ref in sorted(pieces, key=lambda ref: (len(ref.path), ref.path)):
        is_free = ref.file not in taken and joined_name(ref.path) not in joined
        if is_free and starts_an_archive(ref.file):
            taken.update(pieces_on_disk(ref.file))
            yield ref


def list_members(archive: FileRef, purpose: Purpose | None = None) -> list[FileRef]:
    """Open an archive, and return its members."""
    read_bytes(archive, 0)  # A pointer file must not be taken for a damaged archive.
    return open_archive(archive, purpose or Purpose())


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
