"""Which files the rows of a protocol name.

No clip may get another clip's label: in doubt a row is absent or refused, and both stop a pin.
Nothing here may cost rows times files, even where thousands of files are called 001.wav.
"""

import posixpath
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property

from manilock.errors import InputError
from manilock.model.labels import BONAFIDE, PARTIAL, SPOOF, known_class, normalise_label
from manilock.model.paths import is_ignored, shared_folders, without_media_extension
from manilock.tables.protocol import ProtocolTable
from manilock.tables.tails import TailIndex, common_tail
from manilock.text import truncated_list

FileIndices = tuple[int, ...]

# Lists often name features made from the clips. Any other ending may be part of a name (take.2).
_DERIVED = (".npy", ".npz", ".pt", ".pth", ".pkl", ".h5", ".pcm", ".raw", ".bin")


def match_rows(
    table: ProtocolTable, paths: Sequence[str], ids: Sequence[str | None], *, any_case: bool = True
) -> list[FileIndices]:
    """Return for each row the indices of the files it names, all of one clip; none if absent.

    `ids[i]` is the clip id of `paths[i]`, or None for a file that is not media.
    With `any_case`, a row that finds no clip may take a free one in another letter case.
    """
    _refuse_repeats(table)
    files = _Files(paths, ids)
    matches = list(map(files.find, table.names))

    claims: dict[str | int, int] = {}
    rivals: dict[str | int, list[int]] = {}
    absent, ambiguous = [row for row, found in enumerate(matches) if not found], []
    for row, found in enumerate(matches):
        if len(found) > 1 and not files.are_one_clip(found):
            ambiguous.append(row)
        elif found and (first := claims.setdefault(clip := files.clip(found[0]), row)) != row:
            rivals.setdefault(clip, [first]).append(row)

    def fit(row: int) -> int:
        return files.fit(table.names[row], matches[row][0])

    for clip, rows in rivals.items():
        best, *others = sorted(rows, key=fit, reverse=True)
        for row in others:
            if fit(row) == fit(best) or matches[row][0] not in matches[best]:
                raise _named_twice(table, min(best, row), max(best, row), paths[matches[best][0]])
            matches[row] = ()
        claims[clip] = best

    if any_case and (absent or ambiguous):
        lost = {row: table.names[row] for row in absent + ambiguous}
        respelled = files.find_in_any_case(lost, claims)
        for row, found in respelled.items():
            matches[row] = found
        ambiguous = [row for row in ambiguous if row not in respelled]

    # A row whose candidates all belong to rows that fit them better has no file of its own.
    taken: set[tuple[int, int]] = set()
    for row in ambiguous:
        found, depth = matches[row], fit(row)
        if (found[0], depth) not in taken:
            owners = (claims.get(files.clip(index)) for index in found)
            if any(owner is None or fit(owner) <= depth for owner in owners):
                raise InputError(
                    f"{table.origin}, line {table.lines[row]}: {table.names[row]!r} could be any "
                    f"of {truncated_list(sorted(paths[index] for index in found))}. "
                    "Give more of its path on that line, or pin a narrower folder."
                )
            taken.add((found[0], depth))
        matches[row] = ()
    return matches


class _Files:
    """A source's files. Indexes are built on first use, as most protocols need only one."""

    def __init__(self, paths: Sequence[str], ids: Sequence[str | None]) -> None:
        self._paths, self._ids = paths, ids
        self._litter: set[int] = set()
        if is_ignored("/".join(paths)):
            self._litter = {index for index, path in enumerate(paths) if is_ignored(path)}
        self._clips = {
            index: id for index, id in enumerate(ids) if id and index not in self._litter
        }
        self._by_id: dict[str, FileIndices] = {id: (index,) for index, id in self._clips.items()}
        if len(self._by_id) < len(self._clips):
            copies: dict[str, list[int]] = {}
            for index, id in self._clips.items():
                copies.setdefault(id, []).append(index)
            self._by_id = {id: tuple(indices) for id, indices in copies.items()}
        # Groups of files are cached by their first file and size, since hashing one is slow.
        # Two tails of one file are nested, so no two of its groups have the same size.
        self._group_folders: dict[tuple[int, int], frozenset[str]] = {}
        self._one_clip: dict[tuple[int, int], bool] = {}
        self._elsewhere: dict[tuple[str, str], bool] = {}

    def clip(self, index: int) -> str | int:
        return self._clips.get(index, index)

    def are_one_clip(self, found: FileIndices) -> bool:
        if (key := (found[0], len(found))) not in self._one_clip:
            self._one_clip[key] = len(set(map(self.clip, found))) == 1
        return self._one_clip[key]

    def fit(self, name: str, index: int) -> int:
        """Return how many parts of `name` agree with a file's path or id."""
        stem, path = name_stem(tidy_name(name)), self._paths[index]
        id = self._ids[index]
        return max(
            common_tail(stem, name_stem(path)), stem.count("/") + 1 if id in (name, stem) else 0
        )

    def find(self, name: str) -> FileIndices:
        if found := self._by_id.get(name):
            return found
        name = tidy_name(name)
        if self._litter and is_ignored(name):
            return self._closest(self._by_litter_path, name)
        stem = without_media_extension(name)
        return (
            self._by_id.get(stem)
            or self._closest(self._by_stem, stem)
            or self._closest(self._by_other_path, name)
            or (self.find(name_stem(name)) if name.endswith(_DERIVED) else ())
        )

    def find_in_any_case(
        self, names: Mapping[int, str], taken: Container[str | int]
    ) -> dict[int, FileIndices]:
        """Return the rows that name one clip, not `taken` or wanted by another, in lower case."""
        if all(id in taken for id in self._by_id):
            return {}
        lower = _Files([p.lower() for p in self._paths], [id and id.lower() for id in self._ids])
        matches = {
            row: found
            for row, name in names.items()
            if (found := lower.find(name.lower()))
            and lower.are_one_clip(found)
            and len(set(map(self.clip, found))) == 1
            and self.clip(found[0]) not in taken
        }
        wanted = Counter(self.clip(found[0]) for found in matches.values())
        return {row: found for row, found in matches.items() if wanted[self.clip(found[0])] == 1}

    @cached_property
    def _by_stem(self) -> TailIndex:
        return TailIndex({i: without_media_extension(self._paths[i]) for i in self._clips})

    @cached_property
    def _by_other_path(self) -> TailIndex:
        others = (i for i, id in enumerate(self._ids) if not id and i not in self._litter)
        return TailIndex({index: self._paths[index] for index in others})

    @cached_property
    def _by_litter_path(self) -> TailIndex:
        return TailIndex({index: self._paths[index] for index in sorted(self._litter)})

    @cached_property
    def _folders(self) -> frozenset[str]:
        return folder_names(self._paths)

    @cached_property
    def _clip_folders(self) -> frozenset[str]:
        return folder_names(self._paths[index] for index in self._clips)

    @cached_property
    def _top(self) -> str:
        return shared_folders([self._paths[index] for index in self._clips])

    def _closest(self, index: TailIndex, name: str) -> FileIndices:
        found = index.closest(name)
        if not found or "/" not in name:
            return found
        key = folder, actual = name.rpartition("/")[0], self._paths[found[0]].rpartition("/")[0]
        if len(found) == 1:
            if key not in self._elsewhere:
                self._elsewhere[key] = self._points_elsewhere(*key, folder_names([actual + "/"]))
            return () if self._elsewhere[key] else found
        if (group := (found[0], len(found))) not in self._group_folders:
            self._group_folders[group] = folder_names(self._paths[i] for i in found)
        return () if self._points_elsewhere(folder, actual, self._group_folders[group]) else found

    def _points_elsewhere(self, folder: str, actual: str, above: frozenset[str]) -> bool:
        """Tell whether a row's folder rules out files in `actual`, below the folders `above`."""
        depth = common_tail(folder, actual)
        unmatched = folder.split("/")[: -depth or None]
        if not unmatched:
            return False
        if unmatched[-1] in self._folders and unmatched[-1] not in above:
            return True
        if depth >= (actual + "/").removeprefix(self._top).count("/") > 0:
            return False  # The file's own folders all agree, so the rest is a foreign prefix.
        if not self._clip_folders.isdisjoint(set(unmatched) - above):
            return True
        said = set(map(known_class, unmatched)) - {None}
        held = above & {BONAFIDE, SPOOF, PARTIAL}
        return bool(said and held) and said.isdisjoint(held)


def tidy_name(name: str) -> str:
    return (posixpath.normpath(name) if "./" in name or "//" in name else name).lstrip("/")


def name_stem(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(_DERIVED) else without_media_extension(name)


def folder_names(paths: Iterable[str]) -> frozenset[str]:
    """Return the names of the folders above the paths, and the classes that they spell."""
    folders = {path.rpartition("/")[0] for path in paths}
    names = frozenset("/".join(folders).split("/")) - {""}
    return names.union(map(normalise_label, names))


def _refuse_repeats(table: ProtocolTable) -> None:
    if len(set(table.names)) == len(table.names):
        return
    seen: dict[str, int] = {}
    for name, line in zip(table.names, table.lines, strict=True):
        if name in seen:
            raise InputError(
                f"{table.origin}, lines {seen[name]} and {line}: {name!r} is listed twice. "
                "Remove one of the rows."
            )
        seen[name] = line


def _named_twice(table: ProtocolTable, first: int, second: int, path: str) -> InputError:
    return InputError(
        f"{table.origin}, lines {table.lines[first]} and {table.lines[second]}: "
        f"{table.names[first]!r} and {table.names[second]!r} both name the clip in {path}. "
        "Remove one of the rows, correct its path, or pin a folder above the ones that they name."
    )


def base_name(name: str) -> str:
    """Return a name's last part, less its extension."""
    return name_stem(name.replace("\\", "/").rpartition("/")[2])
