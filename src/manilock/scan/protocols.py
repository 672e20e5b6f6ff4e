"""Finding and parsing the protocols of a source: the user's, and the recipe's."""

import hashlib
import os
from collections.abc import Iterator, Sequence

import msgspec
import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.containers.base import FileRef
from manilock.containers.contents import read_bytes
from manilock.containers.folder import single_file
from manilock.errors import InputError, SourceError
from manilock.model.paths import glob_pattern, media_type
from manilock.model.rules import ProtocolRule, Rules
from manilock.model.selection import excludes
from manilock.scan.file_table import FileTable, is_utf8, matches
from manilock.scan.path_parser import PathParser
from manilock.scan.plan import Plan
from manilock.scan.summary import ProtocolFile, Summary
from manilock.tables.protocol import ProtocolTable, read_protocol
from manilock.tables.text_table import MAX_BYTES
from manilock.text import truncated_list


class LoadedProtocol(msgspec.Struct, frozen=True):
    """A protocol that has been parsed."""

    rule: ProtocolRule
    table: ProtocolTable
    by_user: bool
    #: Whether a row that names no file counts as an absent clip.
    binding: bool = True


def load_protocols(files: FileTable, plan: Plan, summary: Summary) -> list[LoadedProtocol]:
    """Read each protocol once, and record in `summary` the hash of what was parsed."""
    files = files.only().filter(pc.invert(files["ignored"]))
    missing: list[ProtocolRule] = []
    protocols, replaced = _load_user_protocols(files, plan, summary, missing)
    summary.has_own_list = len(replaced) < len(plan.options.protocols)
    rules = [rule for rule in plan.rules.protocols if not any(rule is r for r in replaced)]
    protocols += _load_recipe_protocols(files, rules, plan, summary, missing)
    if missing and not plan.lenient:
        raise _missing_error(missing[0], plan)
    summary.complete = not missing
    summary.has_list = any(not protocol.rule.optional for protocol in protocols) or any(
        "id" in pattern.set or "<id>" in pattern.regex for pattern in plan.rules.patterns
    )
    return protocols


def _load_user_protocols(
    files: FileTable, plan: Plan, summary: Summary, missing: list[ProtocolRule]
) -> tuple[list[LoadedProtocol], list[ProtocolRule]]:
    """Return the user's protocols, and the rules of the recipe's that they are copies of."""
    protocols, replaced = [], []
    for rule in plan.options.protocols:
        if not rule.outside:
            ref = _find_by_path(files, rule.path)
        else:
            file = plan.outside.get(rule.path)
            ref = None if file is None else single_file(file, rule.path)
        if not ref:
            missing.append(rule)
            continue
        data = _read(ref, rule.outside, summary)
        original = next((r for r in plan.rules.protocols if _is_copy_of(r, rule.path, data)), None)
        if original:
            replaced.append(original)
        used = replace(original or rule, optional=False)
        columns, reading = rule.columns or used.columns, plan.options.reading
        table = read_protocol(data, ref.path, columns, reading, from_recipe=not rule.columns)
        protocols.append(LoadedProtocol(used, table, by_user=True))
    return protocols, replaced


def _load_recipe_protocols(
    files: FileTable,
    rules: Sequence[ProtocolRule],
    plan: Plan,
    summary: Summary,
    missing: list[ProtocolRule],
) -> Iterator[LoadedProtocol]:
    # Where the user's list or shards decide what the clips are, the recipe's only add fields.
    binding = not plan.options.protocols and files["row"].null_count == len(files)
    from_user = [file.ref for file in summary.protocols]
    for rule in rules:
        refs, optional = _find_by_glob(files, rule.path), rule.optional or not binding
        outside = not refs
        needed = outside and not optional and not excludes(plan.selection.where, rule.set)
        if outside and os.path.isfile(plan.outside.get(rule.path, "")):
            refs = [single_file(plan.outside[rule.path], rule.path)]
        elif needed and rule.url and rule.sha256 and not plan.offline:
            refs = [single_file(_download(rule.url, rule.sha256, rule.path), rule.path)]
        elif needed and _has_files_for(rule, plan.rules, files):
            missing.append(rule)
        for ref in (ref for ref in refs if ref not in from_user):
            data = _read(ref, outside, summary)
            if data.strip() or not optional:
                reading = plan.options.reading
                table = read_protocol(data, ref.path, rule.columns, reading, from_recipe=True)
                yield LoadedProtocol(replace(rule, optional=optional), table, False, binding)


def _read(ref: FileRef, outside: bool, summary: Summary) -> bytes:
    if not is_utf8(ref.path):
        raise InputError(f"The name of the protocol {ref.path!a} is not UTF-8. Rename the file.")
    data = read_bytes(ref, MAX_BYTES + 1)
    summary.protocols.append(ProtocolFile(ref, outside, hashlib.sha256(data).hexdigest()))
    return data


def _missing_error(rule: ProtocolRule, plan: Plan) -> InputError:
    if rule.outside:
        return InputError(
            f"The protocol {rule.path} is not linked on this machine. Give it with --protocol."
        )
    if rule in plan.options.protocols:
        return InputError(
            f"There is no file {rule.path}, here or in {plan.root}. Check --protocol."
        )
    return InputError(
        f"The protocol {rule.path} was expected in {plan.root}, and is not there. Put it back, or "
        "give its path with --protocol."
    )


def _ending_in(files: FileTable, ending: str) -> FileTable:
    # A name from the command line need not be UTF-8.
    return files.filter(pc.ends_with(files["path"], ending.encode(errors="surrogatepass")))


def _find_by_path(files: FileTable, path: str) -> FileRef | None:
    """Return the file with this path, or else the only one whose path ends in it."""
    refs = [ref for ref in _ending_in(files, path).refs() if f"/{ref.path}".endswith(f"/{path}")]
    refs = [ref for ref in refs if ref.path == path] or refs
    if len({ref.path for ref in refs}) > 1:
        raise InputError(
            f"The protocol {path} could be any of {truncated_list(list(map(str, refs)))}. "
            "Give more of its path."
        )
    return refs[0] if refs else None


def _find_by_glob(files: FileTable, glob: str) -> list[FileRef]:
    if glob[-3:].isalnum():  # A quick test that spares the glob nearly every file.
        files = _ending_in(files, glob[-3:])
    fullmatch = glob_pattern([glob]).fullmatch
    return files.filter(matches(files["path"], lambda path: bool(fullmatch(path)))).refs()


def _download(url: str, sha256: str, name: str) -> str:
    from manilock.sources.url import download_by_hash  # Only a download needs the HTTP library.

    try:
        return download_by_hash(url, sha256)
    except SourceError as error:
        raise SourceError(f"{error} Or give your own copy of {name} with --protocol.") from None


def _has_files_for(rule: ProtocolRule, rules: Rules, files: FileTable) -> bool:
    """Tell whether a protocol could list any of the files. A copy may have none of its split."""
    if rule.key or not rule.set:
        return True
    parse, where = PathParser(rules.patterns), [f"{f}={value}" for f, value in rule.set.items()]
    return any(not excludes(where, parse(p)) for p in files.values("path") if media_type(p))


def _is_copy_of(rule: ProtocolRule, path: str, data: bytes) -> bool:
    """Tell whether a user's protocol is the recipe's, by its hash or its name."""
    if rule.sha256 and rule.sha256 == hashlib.sha256(data).hexdigest():
        return True
    # A user's test.txt is not the recipe's "*/test.txt" merely by its name.
    name = rule.path.rpartition("/")[2]
    return "*" not in rule.path and f"/{path}".endswith((f"/{name}", f".{name}"))
