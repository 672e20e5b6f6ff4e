"""Compare the files that are not clips, and decide which of their changes count."""

from collections.abc import Container
from typing import NamedTuple

from manilock.commands.diff.changes import OUTSIDE_SUFFIX, Files, changed_files, file_hashes
from manilock.commands.shared.rendition import OpenRendition
from manilock.model.manifest import UNLISTED
from manilock.results.diff import FileDiff


class OtherFiles(NamedTuple):
    """The changes to the files that are not clips, and whether they make the sides differ."""

    changes: list[FileDiff]
    differ: bool
    #: Whether any such file is on both sides.
    any_compared: bool


def compare_other_files(
    a: OpenRendition,
    b: OpenRendition,
    same_source: bool,
    labels_compared: bool,
    has_one_sided_fields: bool,
    ignored: Container[str],
) -> OtherFiles:
    """List the changed files that are not in `ignored`, and judge whether any is significant."""
    if a.clips_only or b.clips_only:
        return OtherFiles([], False, False)
    old, new = (file_hashes(side.manifest, same_source) for side in (a, b))
    if not same_source:
        new = _match_moved_files(new, old)
    is_checksum_list = any(side.manifest.table["size"].null_count for side in (a, b))
    # Protocol rows go uncompared if a selection leaves them out, or if their clips are absent.
    all_rows_compared = a.absent == b.absent and not any(
        side.pin and side.pin.selection and not other.pin for side, other in ((a, b), (b, a))
    )

    def is_significant(file: FileDiff) -> bool:
        if file.change == "changed":
            # Two protocols may have the same rows in different bytes. Other files must be equal.
            were_read = old[file.path][1] in a.protocols and new[file.path][1] in b.protocols
            return not (were_read and all_rows_compared and not has_one_sided_fields)
        if is_checksum_list or file.path.endswith(OUTSIDE_SUFFIX):
            return False  # A list of hashes may well leave out all but the clips.
        owner, other = (a, b) if file.change == "removed" else (b, a)
        if labels_compared:
            # Labelled renditions are compared by clips, but a pin's copy may not add media.
            return file.role == UNLISTED and bool(other.pin) and not owner.pin
        # Without labels, any file may be the protocol or the checkpoint.
        sha256 = (old if owner is a else new)[file.path][1]
        return not (other.complete and sha256 in a.protocols | b.protocols)

    changes = [file for file in changed_files(old, new) if file.path not in ignored]
    differ = any(same_source or is_significant(file) for file in changes)
    is_borrowed = bool(a.borrowed or b.borrowed)
    shared = (
        path
        for path in old.keys() & new.keys()
        if not (is_borrowed and path.endswith(OUTSIDE_SUFFIX))
    )
    return OtherFiles(changes, differ, any(shared))


def _match_moved_files(new: Files, old: Files) -> Files:
    """Give its old path to each file that has both moved and changed, if its name is unique."""

    def unpaired(files: Files, others: Files) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in files.keys() - others.keys():
            by_name.setdefault(path.removesuffix(OUTSIDE_SUFFIX).rpartition("/")[2], []).append(
                path
            )
        return by_name

    removed, added = unpaired(old, new), unpaired(new, old)
    moved = {
        added[name][0]: paths[0]
        for name, paths in removed.items()
        if len(paths) == len(added.get(name, ())) == 1
        and old[paths[0]][1] != new[added[name][0]][1]
    }
    return {moved.get(path, path): value for path, value in new.items()}
