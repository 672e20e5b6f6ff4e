"""Which file a recipe's protocol is, where it lies in an archive or among files of its name."""

import os
from collections.abc import Sequence
from contextlib import suppress

from manilock.containers.archive import is_archive
from manilock.containers.base import FileRef
from manilock.containers.contents import list_members, read_bytes
from manilock.containers.folder import list_folder, single_file
from manilock.errors import InputError, ManilockError
from manilock.model.paths import glob_pattern, is_ignored, nfc
from manilock.model.rules import ProtocolRule, Rules
from manilock.scan.path_parser import first_mismatch
from manilock.tables.file_sets import find_parts, outside_name
from manilock.text import truncated_list

#: How much of a file is compared with a rule's `row`.
_START_BYTES = 1 << 16


def read_protocol_file(ref: FileRef) -> bytes:
    """Return a protocol's bytes, or enough of a huge file for its reader to refuse it."""
    from manilock.tables.text_table import MAX_BYTES  # `verify` has no use for the tables.

    return read_bytes(ref, MAX_BYTES + 1)


def other_row(rule: ProtocolRule, data: bytes) -> str | None:
    """Return a row from the start of a file that shows it not to be the rule's protocol."""
    if not rule.row:
        return None
    lines = data[:_START_BYTES].decode("utf-8-sig", "replace").splitlines()
    whole_lines = lines if len(data) <= _START_BYTES else lines[:-1] or lines
    return first_mismatch(rule.row, filter(str.strip, whole_lines))


def copies_among(refs: Sequence[FileRef], rule: ProtocolRule) -> list[tuple[FileRef, bytes]]:
    """Return the files that are the rule's protocol, each with its bytes.

    If the rule says what its rows look like, a copy in another folder counts too.
    """
    for glob in (rule.path, rule.file_name) if rule.row else (rule.path,):
        fits = glob_pattern([glob]).fullmatch
        named = (ref for ref in refs if fits(ref.path) and not is_ignored(ref.path))
        files = ((ref, read_protocol_file(ref)) for ref in named)
        if copies := [(ref, data) for ref, data in files if not other_row(rule, data)]:
            return copies
    return []


def holds_files(file: str) -> bool:
    """Tell whether a path is that of an archive or a folder."""
    return is_archive(file) or os.path.isdir(file)


def protocol_files(file: str, rules: Rules) -> list[FileRef]:
    """Return the file itself, or the recipe's protocols in it if it is an archive or a folder.

    A toolkit's folder or manifest gives all the files that are read together.
    """
    if parts := find_parts(file):
        return [single_file(part, nfc(outside_name(part, parts))) for part in parts]
    if not holds_files(file):
        return [single_file(file)]
    refs = list_folder(file).files if os.path.isdir(file) else list_members(single_file(file))
    found = []
    for rule in rules.protocols:
        copies = copies_among(refs, rule)
        if len({data for _, data in copies}) > 1:
            paths = truncated_list([ref.path for ref, _ in copies])
            raise InputError(f"{file} holds {paths}, which differ. Give the file that you mean.")
        found += [ref for ref, _ in copies[:1]]
    if found:
        return found
    if rules.protocols:
        wanted = truncated_list([rule.path for rule in rules.protocols])
        raise InputError(f"{file} does not hold the recipe's {wanted}. Give the protocol itself.")
    raise InputError(
        f"The protocol {file} is an archive, or a folder with no wav.scp, and no recipe says which "
        "of its files is meant. Give that file itself, or name the corpus with --recipe."
    )


def linked_protocol(file: str, name: str, rules: Rules) -> FileRef:
    """Return the outside protocol `name`, which is `file` or lies in that archive."""
    if is_archive(file):
        # Reading the file itself will show that it is missing, or is not the protocol.
        with suppress(ManilockError):
            members = [ref for ref in list_members(single_file(file)) if _base_name(ref) == name]
            for rule in rules.protocols:
                for ref, _ in copies_among(members, rule):
                    return FileRef(name, ref.container, ref.key)
    return single_file(file, name)


def describe_protocol(rule: ProtocolRule) -> str:
    """Return a protocol's path, with the archive that it is published in."""
    return rule.path + "".join(f" or its archive {name}" for name in rule.archives[:1])


def _base_name(ref: FileRef) -> str:
    return ref.path.rpartition("/")[2]
