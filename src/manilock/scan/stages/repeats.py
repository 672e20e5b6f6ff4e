"""The stage that decides, among several files with one id, which is the clip."""

import pyarrow.compute as pc

from manilock.errors import InputError
from manilock.model.columns import to_list
from manilock.model.manifest import CLIP, REPEAT, SEGMENT_COLUMNS, UNLISTED
from manilock.model.rules import FIELDS
from manilock.scan.file_table import FileTable
from manilock.scan.plan import Plan
from manilock.text import pluralize


def resolve_repeats(files: FileTable, plan: Plan) -> FileTable:
    """Keep the first file by path of each id as the clip, and make the others repeats.

    A repeat must have the clip's bytes and fields. One that does not is an error, or in a lenient
    snapshot becomes unlisted.
    """
    is_clip = files.has_role(CLIP)
    unique_ids, counts = pc.value_counts(files["id"].filter(is_clip)).flatten()
    if not len(repeated := unique_ids.filter(pc.greater(counts, 1))):
        return files
    shares_id = pc.and_(is_clip, pc.is_in(files["id"], repeated))
    copies = files.filter(shares_id)
    ids, paths = copies.values("id"), copies.values("path")
    fields = [to_list(copies.field(name)) for name in FIELDS] + list(
        map(copies.values, SEGMENT_COLUMNS)
    )
    contents = list(zip(copies.values("sha256"), *fields, strict=True))
    # In a comparison with a pin, the pinned file stays the clip.
    pinned = set(plan.known.values("path")) if plan.known and plan.lenient else set()

    roles, clips, conflicts = [CLIP] * len(copies), dict[str, int](), []
    for index in sorted(range(len(copies)), key=lambda i: (paths[i] not in pinned, paths[i])):
        clip = clips.setdefault(ids[index], index)
        if contents[index] != contents[clip]:
            roles[index] = UNLISTED
            conflicts.append((clip, index))
        elif index != clip:
            roles[index] = REPEAT
    if conflicts and not plan.lenient:
        raise _conflict_error(copies, *conflicts[0], more=len(conflicts) - 1)
    return files.with_values("role", shares_id, roles)


def _glob_for_second(first: str, second: str, with_others: bool) -> str:
    """Return a glob that leaves out the second file, and if asked, the others like it."""
    if (extension := second.rpartition(".")[2]) != first.rpartition(".")[2]:
        return f"*.{extension}"
    own_folders = (name for name in second.split("/")[:-1] if name not in first.split("/"))
    return next(own_folders, second) if with_others else second


def _conflict_error(files: FileTable, clip: int, other: int, more: int) -> InputError:
    refs = files.refs()
    first, second = refs[clip], refs[other]
    columns = {"their bytes": files["sha256"]} | {name: files.field(name) for name in FIELDS}
    columns |= {name: files[name] for name in SEGMENT_COLUMNS}
    difference = next(n for n, c in columns.items() if c[clip].as_py() != c[other].as_py())
    if files["span"][clip].is_valid or files["span"][other].is_valid:
        advice = "Give one of them another id in its protocol."
    elif second.row is None:
        glob = _glob_for_second(first.path, second.path, with_others=bool(more))
        advice = f"Leave one out, as with --exclude '{glob}'."
    else:
        advice = "Name the rows by another column with --name-column, or by number with '#'."
    also = f" So do {pluralize(more, 'more pair')}." if more else ""
    return InputError(
        f"{first} and {second} both have the id {files['id'][clip].as_py()!r}, but differ in "
        f"{difference}.{also} {advice}"
    )
