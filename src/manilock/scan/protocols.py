"""Finding and parsing the protocols of a source: the user's, and the recipe's."""

import hashlib
import os
import posixpath
import re
from collections.abc import Iterator, Sequence

import msgspec
import pyarrow.compute as pc
from msgspec.structs import replace

from manilock.containers.base import FileRef
from manilock.containers.contents import list_members
from manilock.errors import InputError, SourceError
from manilock.model.paths import media_type
from manilock.model.rules import ProtocolRule, Rules
from manilock.model.selection import excludes
from manilock.scan.file_table import FileTable, is_utf8
from manilock.scan.path_parser import PathParser
from manilock.scan.plan import Plan
from manilock.scan.protocol_files import (
    copies_among,
    describe_protocol,
    linked_protocol,
    other_row,
    read_protocol_file,
)
from manilock.scan.summary import ProtocolFile, Summary
from manilock.tables.cells import Cells
from manilock.tables.file_sets import has_parts, join_parts, parts_of
from manilock.tables.protocol import ProtocolTable, read_protocol
from manilock.text import truncated_list


class LoadedProtocol(msgspec.Struct, frozen=True):
    """A protocol that has been parsed."""

    rule: ProtocolRule
    table: ProtocolTable
    by_user: bool
    #: Whether a row that names no file counts as an absent clip.
    binding: bool = True


class _Source:
    """Finds protocols among a source's files, and in the archives that a rule names."""

    def __init__(self, files: FileTable) -> None:
        self.files = files.only().filter(pc.invert(files["ignored"]))
        self._members: dict[str, list[FileRef]] = {}

    def find_given(self, rule: ProtocolRule) -> list[FileRef]:
        """Return the files that a user's glob names, or the one that a path or its end names."""
        path = rule.path
        refs = self._ending_in(_plain_ending(path)) or self._packed(rule)
        refs = [ref for ref in refs if rule.is_given_for(ref.path)]
        refs = [ref for ref in refs if ref.path == path] or refs
        if "*" in path:
            return refs
        if len({ref.path for ref in refs}) > 1:
            raise InputError(
                f"The protocol {path} could be any of {truncated_list(list(map(str, refs)))}. "
                f"Give more of its path, or '*/{path}' for all of them."
            )
        return refs[:1]

    def find_copies(self, rule: ProtocolRule) -> list[tuple[FileRef, bytes]]:
        """Return each copy of a recipe's protocol, with its bytes."""
        refs = self._ending_in(_plain_ending(rule.file_name))
        return copies_among(refs, rule) or copies_among(self._packed(rule), rule)

    def beside(self, path: str) -> dict[str, FileRef]:
        """Return the files in and below a file's folder, by path."""
        inside = pc.starts_with(self.files["path"], path[: path.rfind("/") + 1])
        return {ref.path: ref for ref in self.files.filter(inside).refs()}

    def beside_protocol(self, table: ProtocolTable) -> ProtocolTable:
        """Take names as paths from the protocol's folder if they all are, as in metadata.jsonl."""
        if folder := posixpath.dirname(table.origin):
            paths = pc.binary_join_element_wise(folder, table.names.array, "/")
            if pc.all(pc.is_in(paths, self.files["path"])).as_py():
                return replace(table, names=Cells(paths))
        return table

    def _ending_in(self, ending: str) -> list[FileRef]:
        # A name from the command line need not be UTF-8.
        fits = pc.ends_with(self.files["path"], ending.encode(errors="surrogatepass"))
        return self.files.filter(fits).refs()

    def _packed(self, rule: ProtocolRule) -> list[FileRef]:
        """Return the members of the rule's archives, which stay closed beside loose audio."""
        members = []
        for name in rule.archives:
            for ref in self._ending_in(name):
                if not ref.container.name and f"/{ref.path}".endswith(f"/{name}"):
                    if ref.path not in self._members:
                        self._members[ref.path] = list_members(ref)
                    members += self._members[ref.path]
        return members


def _plain_ending(glob: str) -> str:
    """Return what a path must end in to match, which spares the glob nearly every file."""
    return re.split(r"[*?\]]", glob)[-1].strip("/")


def load_protocols(files: FileTable, plan: Plan, summary: Summary) -> list[LoadedProtocol]:
    """Read each protocol once, and record in `summary` the hash of what was parsed."""
    source = _Source(files)
    missing: list[ProtocolRule] = []
    protocols, replaced = _load_user_protocols(source, plan, summary, missing)
    summary.has_own_list = len(replaced) < len(protocols) + len(missing)
    rules = [rule for rule in plan.rules.protocols if not any(rule is r for r in replaced)]
    protocols += _load_recipe_protocols(source, rules, plan, summary, missing)
    if missing and not plan.lenient:
        raise _missing_error(missing[0], plan)
    summary.complete = not missing
    summary.has_list = any(not protocol.rule.optional for protocol in protocols) or any(
        "id" in pattern.set or "<id>" in pattern.regex for pattern in plan.rules.patterns
    )
    return protocols


def _load_user_protocols(
    source: _Source, plan: Plan, summary: Summary, missing: list[ProtocolRule]
) -> tuple[list[LoadedProtocol], list[ProtocolRule]]:
    """Return the user's protocols, and the rules of the recipe's that they are copies of."""
    found: dict[str, tuple[ProtocolRule, FileRef]] = {}
    for rule in plan.options.protocols:
        if not rule.outside:
            refs = source.find_given(rule)
        else:
            file = plan.outside.get(rule.path)
            refs = [] if file is None else [linked_protocol(file, rule.path, plan.rules)]
        if not refs:
            missing.append(rule)
        found |= {_place(ref.path, rule.outside): (rule, ref) for ref in refs}
    protocols, replaced, reading = [], [], plan.options.reading
    for rule, refs in _group_parts(found, source, missing):
        ref, parts = refs[0], {part.path: read_protocol_file(part) for part in refs}
        for part in refs:
            _record(part, parts[part.path], rule.outside, summary)
        data = join_parts(parts) if reading > 2 else parts[ref.path]
        if original := _original_rule(replace(rule, path=ref.path), data, plan):
            replaced.append(original)
        used = replace(original or rule, optional=False)
        columns = rule.columns or used.columns
        table = read_protocol(data, ref.path, columns, reading, from_recipe=not rule.columns)
        if reading > 2 and not rule.outside:
            table = source.beside_protocol(table)
        protocols.append(LoadedProtocol(used, _in_folder(table, used.folder), by_user=True))
    return protocols, replaced


def _place(path: str, outside: bool) -> str:
    """Return a protocol's path in a form that keeps those outside the source apart."""
    return f"../{path}" if outside else path


def _group_parts(
    found: dict[str, tuple[ProtocolRule, FileRef]], source: _Source, missing: list[ProtocolRule]
) -> list[tuple[ProtocolRule, list[FileRef]]]:
    """Return the files of each protocol. One of several files is left out if it lacks any."""
    groups, lost = [], [_place(rule.path, rule.outside) for rule in missing]
    given = {path: ref for path, (_, ref) in found.items()}
    for path, (rule, _) in found.items():
        refs = source.beside(path) | given if has_parts(path) and not rule.outside else given
        groups.append((rule, refs, parts_of(path, [*refs, *lost]) if has_parts(path) else [path]))
    others = {part for path in lost for part in parts_of(path, found)}
    others |= {part for _, _, parts in groups for part in parts[1:]}
    return [
        (rule, [refs[part] for part in parts])
        for rule, refs, parts in groups
        if parts[0] not in others and refs.keys() >= set(parts)
    ]


def _load_recipe_protocols(
    source: _Source,
    rules: Sequence[ProtocolRule],
    plan: Plan,
    summary: Summary,
    missing: list[ProtocolRule],
) -> Iterator[LoadedProtocol]:
    # Where the user's list or shards decide what the clips are, the recipe's only add fields.
    files = source.files
    binding = not plan.options.protocols and files["row"].null_count == len(files)
    from_user = [file.ref for file in summary.protocols]
    for rule in rules:
        copies, optional = source.find_copies(rule), rule.optional or not binding
        if outside := not copies:
            file = plan.outside.get(rule.outside_name, "")
            needed = not optional and not excludes(plan.selection.where, rule.set)
            if not os.path.isfile(file) and needed and _has_files_for(rule, plan.rules, files):
                if rule.can_be_downloaded and not plan.offline:
                    file = _download(rule)
                else:
                    missing.append(rule)
            if os.path.isfile(file):
                ref = linked_protocol(file, rule.outside_name, plan.rules)
                copies = [(ref, read_protocol_file(ref))]
        for ref, data in (copy for copy in copies if copy[0] not in from_user):
            _record(ref, data, outside, summary)
            if data.strip() or not optional:
                reading = plan.options.reading
                table = read_protocol(data, ref.path, rule.columns, reading, from_recipe=True)
                table = _in_folder(table, rule.folder)
                yield LoadedProtocol(replace(rule, optional=optional), table, False, binding)


def _record(ref: FileRef, data: bytes, outside: bool, summary: Summary) -> None:
    if not is_utf8(ref.path):
        raise InputError(f"The name of the protocol {ref.path!a} is not UTF-8. Rename the file.")
    summary.protocols.append(ProtocolFile(ref, outside, hashlib.sha256(data).hexdigest()))


def _in_folder(table: ProtocolTable, folder: str) -> ProtocolTable:
    if not folder:
        return table
    return replace(table, names=table.names.map(lambda n: n if "/" in n else f"{folder}/{n}"))


def _missing_error(rule: ProtocolRule, plan: Plan) -> InputError:
    if rule.outside:
        return InputError(
            f"The protocol {rule.path} is not linked on this machine. Give it with --protocol."
        )
    if rule in plan.options.protocols:
        return InputError(
            f"There is no file {rule.path}, here or in {plan.root}. Check --protocol."
        )
    namesakes = " A file of that name with other rows does not count." if rule.row else ""
    return InputError(
        f"The protocol {rule.path} was expected in {plan.root}, and is not there.{namesakes} Put "
        "it there, or give its path with --protocol."
    )


def _download(rule: ProtocolRule) -> str:
    from manilock.sources.url import download_protocol  # Only a download needs the HTTP library.

    try:
        return download_protocol(rule)
    except SourceError as error:
        name = (*rule.archives, rule.path)[0]
        raise SourceError(f"{error} Or give your own copy of {name} with --protocol.") from None


def _has_files_for(rule: ProtocolRule, rules: Rules, files: FileTable) -> bool:
    """Tell whether a protocol could list any of the files. A copy may have none of its split."""
    if rule.key or not rule.set:
        return True
    parse, where = PathParser(rules.patterns), [f"{f}={value}" for f, value in rule.set.items()]
    return any(not excludes(where, parse(p)) for p in files.values("path") if media_type(p))


def _original_rule(own: ProtocolRule, data: bytes, plan: Plan) -> ProtocolRule | None:
    """Return the recipe's rule that a user's protocol is a copy of, by its hash or its name."""
    sha256 = hashlib.sha256(data).hexdigest()
    for rule in plan.rules.protocols:
        # A user's test.txt is not the recipe's "*/test.txt" merely by its name.
        endings = () if "*" in rule.path else (f"/{rule.file_name}", f".{rule.file_name}")
        if rule.sha256 == sha256:
            return rule
        if f"/{own.path}".endswith(endings):
            if not (row := other_row(rule, data)):
                return rule
            if not own.columns and not plan.lenient:
                raise InputError(
                    f"{plan.outside.get(own.path, own.path)} has the name of the recipe's protocol "
                    f"but other rows, such as {row[:100]!r}. Give "
                    f"{describe_protocol(rule)} instead. If this is a list of your own, rename it."
                )
    return None
