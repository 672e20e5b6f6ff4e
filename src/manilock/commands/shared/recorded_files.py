"""Checking that the files which a record or the lock names still have their bytes."""

from collections.abc import Iterator, Mapping

from manilock.errors import ManilockError
from manilock.model.lock import Pin
from manilock.model.paths import is_contained
from manilock.model.records import (
    LOCAL_PREFIX,
    RecordedFile,
)
from manilock.project.project import Project
from manilock.results.records import FileState
from manilock.scan.file_hashes import hash_path
from manilock.scan.line_ends import line_end_advice
from manilock.scan.workers import Workers
from manilock.text import manilock_command


def file_state(project: Project, file: RecordedFile) -> FileState:
    """Tell whether a recorded file still has its bytes."""
    if not file.sha256 or file.path.startswith(LOCAL_PREFIX) or not is_contained(file.path):
        return "unchecked"
    try:
        now = hash_path(str(project.root / file.path), file.path, Workers(1))
    except ManilockError:
        return "missing"
    return "intact" if now.sha256 == file.sha256 else "changed"


def explain_line_ends(project: Project, file: RecordedFile) -> str:
    """Return advice if only the line ends of a recorded file have changed, or else ""."""
    path = project.root / file.path
    similar = path.is_file() and file.size / 2 <= path.stat().st_size <= 2 * file.size
    advice = similar and file.sha256 and line_end_advice(str(path), file.sha256)
    return f"{advice[0].upper()}{advice[1:]}." if advice else ""


def changed_protocols(project: Project, pins: Mapping[str, Pin]) -> Iterator[str]:
    """Yield a message for each protocol file in the project that differs from its pin.

    Such a file is committed with the lock, so the two must match.
    """
    for name, pin in pins.items():
        if not pin.protocol_paths:
            continue
        table = project.manifest(pin).table
        for row in table.filter(table["outside"]).select(["path", "sha256", "size"]).to_pylist():
            file = RecordedFile(**row | {"path": pin.protocol_paths.get(row["path"], "")})
            if file.path and file_state(project, file) == "changed":
                update = manilock_command("pin", name, "--update", "--reason", "REASON")
                advice = f"Restore it, or accept it with `{update}`."
                yield (
                    f"The protocol {file.path} is not as pin '{name}' records it. "
                    + (explain_line_ends(project, file) or advice)
                )
