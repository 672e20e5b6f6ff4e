"""Which of the files that are not clips make two sides differ."""

from collections.abc import Container
from typing import NamedTuple

from manilock.commands.diff.changes import OUTSIDE_SUFFIX, Files, changed_files, file_hashes
from manilock.commands.shared.rendition import OpenRendition
from manilock.model.manifest import UNLISTED
from manilock.results.diff import FileDiff


class OtherFiles(NamedTuple):
    changes: list[FileDiff]
    differ: bool
    #: Whether both sides hold any such file.
    any_compared: bool


def compare_other_files(
    a: OpenRendition,
    b: OpenRendition,
    same_source: bool,
    labels_compared: bool,
    has_one_sided_fields: bool,
    ignored: Container[str],
) -> OtherFiles:
    if a.clips_only or b.clips_only:
        return OtherFiles([], False, False)
    old, new = (file_hashes(side.manifest, same_source) for side in (a, b))
    if not same_source:
        new = _renamed_like(new, old)
    is_list = any(side.manifest.table["size"].null_count for side in (a, b))
    # A selection hides the rows that it leaves out, and a source those of clips that it lacks.
    all_rows_compared = a.absent == b.absent and not any(
        side.pin and side.pin.selection and not other.pin for side, other in ((a, b), (b, a))
    )

    def counts(file: FileDiff) -> bool:
        if file.change == "changed":
            # Two protocols may say the same in other bytes. Any other file is its bytes.
            were_read = old[file.path][1] in a.protocols and new[file.path][1] in b.protocols
            return not (were_read and all_rows_compared and not has_one_sided_fields)
        if is_list or file.path.endswith(OUTSIDE_SUFFIX):
            return False  # A list of hashes may well leave out all but the clips.
        holder, other = (a, b) if file.change == "removed" else (b, a)
        if labels_compared:
            # Two labelled renditions are their clips, but a copy of a pin holds no other media.
            return file.role == UNLISTED and bool(other.pin) and not holder.pin
        # Without labels, any file may be the protocol or the checkpoint.
        sha256 = (old if holder is a else new)[file.path][1]
        return not (other.complete and sha256 in a.protocols | b.protocols)

    changes = [file for file in changed_files(old, new) if file.path not in ignored]
    differ = any(same_source or counts(file) for file in changes)
    is_borrowed = bool(a.borrowed or b.borrowed)
    shared = (
        p for p in old.keys() & new.keys() if not (is_borrowed and p.endswith(OUTSIDE_SUFFIX))
    )
    return OtherFiles(changes, differ, any(shared))


def _renamed_like(new: Files, old: Files) -> Files:
    """Pair a file that has moved to another folder and changed with its only namesake."""

    def unpaired(files: Files, others: Files) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in files.keys() - others.keys():
            found.setdefault(path.removesuffix(OUTSIDE_SUFFIX).rpartition("/")[2], []).append(path)
        return found

    gone, come = unpaired(old, new), unpaired(new, old)
    moved = {
        come[name][0]: paths[0]
        for name, paths in gone.items()
        if len(paths) == len(come.get(name, ())) == 1 and old[paths[0]][1] != new[come[name][0]][1]
    }
    return {moved.get(path, path): value for path, value in new.items()}
