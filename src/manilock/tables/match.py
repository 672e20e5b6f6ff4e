"""Which files the rows of a protocol name.

No clip may get another clip's label: an unclear row counts as absent or is refused, and both stop a
pin. Nothing here may cost rows times files, even where thousands of files are called 001.wav.
"""

import posixpath
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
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
    return match_indexed(table, FileIndex(paths, ids), any_case=any_case)


def match_indexed(
    table: ProtocolTable, file_index: "FileIndex", *, any_case: bool = True
) -> list[FileIndices]:
    """Do as `match_rows` does, with an index that many tables can share."""
    refuse_repeats(table)
    paths = file_index.paths
    matches = list(map(file_index.find, table.names))

    row_of_clip: dict[str | int, int] = {}
    competing_rows: dict[str | int, list[int]] = {}
    absent, ambiguous = [row for row, files in enumerate(matches) if not files], []
    for row, files in enumerate(matches):
        if len(files) > 1 and not file_index.are_one_clip(files):
            ambiguous.append(row)
        elif (
            files
            and (first := row_of_clip.setdefault(clip := file_index.clip(files[0]), row)) != row
        ):
            competing_rows.setdefault(clip, [first]).append(row)

    def depth_of(row: int) -> int:
        return file_index.match_depth(table.names[row], matches[row][0])

    for clip, rows in competing_rows.items():
        best, *others = sorted(rows, key=depth_of, reverse=True)
        for row in others:
            if depth_of(row) == depth_of(best) or matches[row][0] not in matches[best]:
                raise _named_twice_error(
                    table, min(best, row), max(best, row), paths[matches[best][0]]
                )
            matches[row] = ()
        row_of_clip[clip] = best

    if any_case and (absent or ambiguous):
        unmatched_names = {row: table.names[row] for row in absent + ambiguous}
        respelled = file_index.find_in_any_case(unmatched_names, row_of_clip)
        for row, files in respelled.items():
            matches[row] = files
        ambiguous = [row for row in ambiguous if row not in respelled]

    # A row whose candidates all belong to rows that match them better has no file of its own.
    taken: set[tuple[int, int]] = set()
    for row in ambiguous:
        files, depth = matches[row], depth_of(row)
        if (files[0], depth) not in taken:
            owners = (row_of_clip.get(file_index.clip(index)) for index in files)
            if any(owner is None or depth_of(owner) <= depth for owner in owners):
                raise InputError(
                    f"{table.origin}, line {table.lines[row]}: {table.names[row]!r} could be any "
                    f"of {truncated_list(sorted(paths[index] for index in files))}. "
                    "Give more of its path on that line, or pin a narrower folder."
                )
            taken.add((files[0], depth))
        matches[row] = ()
    return matches


class FileIndex:
    """A source's files. Indexes are built on first use, as most protocols need only one."""

    def __init__(self, paths: Sequence[str], ids: Sequence[str | None]) -> None:
        self.paths, self._ids = paths, ids
        self._ignored: set[int] = set()
        if is_ignored("/".join(paths)):
            self._ignored = {index for index, path in enumerate(paths) if is_ignored(path)}
        self._clip_ids = ids
        if self._ignored:
            self._clip_ids = [None if i in self._ignored else id for i, id in enumerate(ids)]
        self._by_id: dict[str, FileIndices] = {id: (index,) for index, id in self._clips()}
        if len(self._by_id) < sum(map(bool, self._clip_ids)):
            copies: dict[str, list[int]] = {}
            for index, id in self._clips():
                copies.setdefault(id, []).append(index)
            self._by_id = {id: tuple(indices) for id, indices in copies.items()}
        # Groups of files are cached by their first file and size, since hashing one is slow.
        # Two tails of one file are nested, so no two of its groups have the same size.
        self._group_folders: dict[tuple[int, int], frozenset[str]] = {}
        self._one_clip: dict[tuple[int, int], bool] = {}
        self._elsewhere: dict[tuple[str, str], bool] = {}

    def clip(self, index: int) -> str | int:
        """Return a file's clip id, or its index if it is not a clip."""
        return self._clip_ids[index] or index

    def are_one_clip(self, files: FileIndices) -> bool:
        if (key := (files[0], len(files))) not in self._one_clip:
            self._one_clip[key] = len(set(map(self.clip, files))) == 1
        return self._one_clip[key]

    def match_depth(self, name: str, index: int) -> int:
        """Return how many parts of `name` agree with a file's path or id."""
        stem, path = name_stem(tidy_name(name)), self.paths[index]
        id = self._ids[index]
        return max(
            common_tail(stem, name_stem(path)), stem.count("/") + 1 if id in (name, stem) else 0
        )

    def find(self, name: str) -> FileIndices:
        """Return the files that a name matches best. They may belong to several clips."""
        if files := self._by_id.get(name):
            return files
        name = tidy_name(name)
        if self._ignored and is_ignored(name):
            return self._closest(self._by_ignored_path, name)
        stem = without_media_extension(name)
        if files := self._by_id.get(stem):
            return files if stem == name else self._with_namesakes(files, stem)
        return (
            self._closest(self._by_stem, stem)
            or self._closest(self._by_other_path, name)
            or (self.find(name_stem(name)) if name.endswith(_DERIVED) else ())
        )

    def _with_namesakes(self, files: FileIndices, id: str) -> FileIndices:
        """Add other clips' files that are named as this clip's id is, since either may be meant."""
        if any(base_name(self.paths[index]) == id.rpartition("/")[2] for index in files):
            return files
        return tuple(dict.fromkeys((*files, *self._closest(self._by_stem, id))))

    def find_in_any_case(
        self, names: Mapping[int, str], taken: Container[str | int]
    ) -> dict[int, FileIndices]:
        """Match names whatever their case, to clips that are not `taken` or named by two rows."""
        if all(id in taken for id in self._by_id):
            return {}
        lower = FileIndex([p.lower() for p in self.paths], [id and id.lower() for id in self._ids])
        matches = {
            row: files
            for row, name in names.items()
            if (files := lower.find(name.lower()))
            and lower.are_one_clip(files)
            and len(set(map(self.clip, files))) == 1
            and self.clip(files[0]) not in taken
        }
        demand = Counter(self.clip(files[0]) for files in matches.values())
        return {row: files for row, files in matches.items() if demand[self.clip(files[0])] == 1}

    def _clips(self) -> Iterator[tuple[int, str]]:
        """Yield each clip's index and id."""
        return ((index, id) for index, id in enumerate(self._clip_ids) if id)

    @cached_property
    def _by_stem(self) -> TailIndex:
        return TailIndex({i: without_media_extension(self.paths[i]) for i, _ in self._clips()})

    @cached_property
    def _by_other_path(self) -> TailIndex:
        others = (i for i, id in enumerate(self._ids) if not id and i not in self._ignored)
        return TailIndex({index: self.paths[index] for index in others})

    @cached_property
    def _by_ignored_path(self) -> TailIndex:
        return TailIndex({index: self.paths[index] for index in sorted(self._ignored)})

    @cached_property
    def _folders(self) -> frozenset[str]:
        return folder_names(self.paths)

    @cached_property
    def _clip_folders(self) -> frozenset[str]:
        return folder_names(self.paths[index] for index, _ in self._clips())

    @cached_property
    def _common_prefix(self) -> str:
        return shared_folders([self.paths[index] for index, _ in self._clips()])

    def _closest(self, index: TailIndex, name: str) -> FileIndices:
        files = index.closest(name)
        if not files or "/" not in name:
            return files
        key = folder, actual = name.rpartition("/")[0], self.paths[files[0]].rpartition("/")[0]
        if len(files) == 1:
            if key not in self._elsewhere:
                self._elsewhere[key] = self._points_elsewhere(*key, folder_names([actual + "/"]))
            return () if self._elsewhere[key] else files
        if (group := (files[0], len(files))) not in self._group_folders:
            self._group_folders[group] = folder_names(self.paths[i] for i in files)
        return () if self._points_elsewhere(folder, actual, self._group_folders[group]) else files

    def _points_elsewhere(self, folder: str, actual: str, above: frozenset[str]) -> bool:
        """Tell whether a row's folder rules out files in `actual`, below the folders `above`."""
        depth = common_tail(folder, actual)
        unmatched = folder.split("/")[: -depth or None]
        if not unmatched:
            return False
        if unmatched[-1] in self._folders and unmatched[-1] not in above:
            return True
        if depth >= (actual + "/").removeprefix(self._common_prefix).count("/") > 0:
            return False  # The file's own folders all agree, so the rest is a foreign prefix.
        if not self._clip_folders.isdisjoint(set(unmatched) - above):
            return True
        row_classes = set(map(known_class, unmatched)) - {None}
        file_classes = above & {BONAFIDE, SPOOF, PARTIAL}
        return bool(row_classes and file_classes) and row_classes.isdisjoint(file_classes)


def tidy_name(name: str) -> str:
    """Drop a name's leading slashes, and resolve any "//", "." and ".."."""
    return (posixpath.normpath(name) if "./" in name or "//" in name else name).lstrip("/")


def name_stem(name: str) -> str:
    """Drop the extension of a media file, or of features made from one."""
    return name.rpartition(".")[0] if name.endswith(_DERIVED) else without_media_extension(name)


def folder_names(paths: Iterable[str]) -> frozenset[str]:
    """Return the names of the folders above the paths, and the classes that they spell."""
    folders = {path.rpartition("/")[0] for path in paths}
    names = frozenset("/".join(folders).split("/")) - {""}
    return names.union(map(normalise_label, names))


def refuse_repeats(table: ProtocolTable) -> None:
    if table.names.distinct_count == len(table.names):
        return
    seen: dict[str, int] = {}
    for name, line in zip(table.names, table.lines, strict=True):
        if name in seen:
            raise InputError(
                f"{table.origin}, lines {seen[name]} and {line}: {name!r} is listed twice. "
                "Remove one of the rows."
            )
        seen[name] = line


def _named_twice_error(table: ProtocolTable, first: int, second: int, path: str) -> InputError:
    return InputError(
        f"{table.origin}, lines {table.lines[first]} and {table.lines[second]}: "
        f"{table.names[first]!r} and {table.names[second]!r} both name the clip in {path}. "
        "Remove one of the rows, correct its path, or pin a folder above the ones that they name."
    )


def base_name(name: str) -> str:
    """Return a name's last part, without its extension."""
    return name_stem(name.replace("\\", "/").rpartition("/")[2])
