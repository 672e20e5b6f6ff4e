"""The project's .gitattributes, which stops git from changing line ends in hashed files."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from manilock.errors import ProjectError
from manilock.project.local_state import read_regular_file
from manilock.project.project import Project

_NAME = ".gitattributes"
_HEADER = b"# manilock hashes the files below, so git must not change their line ends."
_MERGE_RULE = b"/.gitattributes merge=union"


def preserve_line_ends(project: Project, files: Iterable[str]) -> None:
    """Mark files and folders, given by absolute path, as `-text`. Those outside are ignored.

    A failure is not reported: `verify` explains changed line ends if it ever finds them.
    """
    with suppress(OSError, ProjectError):
        inside = {path: os.path.isdir(file) for file in files if (path := project.relative(file))}
        rules = [_pattern(path, is_folder) + b" -text" for path, is_folder in inside.items()]
        file = project.local.safe_path(project.root / _NAME)
        if not rules or not _lines_to_append(read_regular_file(file), rules):
            return
        if file.exists() and not file.is_file():
            return
        with project.local.file_lock("gitattributes"), open(file, "ab") as stream:
            stream.write(_lines_to_append(read_regular_file(file), rules))


def _lines_to_append(content: bytes, rules: list[bytes]) -> bytes:
    present = set(content.splitlines())
    if present.issuperset(rules):
        return b""
    missing = [line for line in (_HEADER, _MERGE_RULE, *rules) if line not in present]
    start = b"\n" if content and not content.endswith(b"\n") else b""
    return start + b"".join(line + b"\n" for line in missing)


def _pattern(path: str, is_folder: bool) -> bytes:
    pattern = b"" if path == "." else b"/" + re.sub(rb"[\\*?\[]", rb"\\\g<0>", os.fsencode(path))
    pattern += b"/**" if is_folder else b""
    if not re.search(rb'[\x00-\x20"]', pattern):
        return pattern
    return b'"%s"' % re.sub(rb'[\x00-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], pattern)
